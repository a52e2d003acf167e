"""Compares a series of calls to one loaded model, whose state carries over, with a TensorFlow session's."""

import tensorflow as tf
from harness import CONFIG, assert_close

import tfuse

v1 = tf.compat.v1


class Pair:
    """A TensorFlow 1 SavedModel in a session and in tfuse. `build` returns each signature's inputs and outputs."""

    def __init__(self, folder, build):
        self.folder = str(folder / "model")
        with tf.Graph().as_default() as graph:
            self.signatures = build()
            with v1.Session(config=CONFIG) as session:
                session.run(v1.global_variables_initializer())
                builder = v1.saved_model.Builder(self.folder)
                builder.add_meta_graph_and_variables(
                    session,
                    ["serve"],
                    {key: signature_def(*ports) for key, ports in self.signatures.items()},
                    graph.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
                    main_op=v1.tables_initializer(),
                )
                builder.save()
        self.session = v1.Session(graph=tf.Graph(), config=CONFIG)

    def load(self):
        with self.session.graph.as_default():
            v1.saved_model.load(self.session, ["serve"], self.folder)
        self.model = tfuse.load(self.folder, signature=next(iter(self.signatures)))
        return self

    def call(self, key, **inputs):
        """Both give the same answers, or both refuse, in which case this returns tfuse's message."""
        ports, outputs = self.signatures[key]
        try:
            want = self.session.run(
                {name: tensor.name for name, tensor in outputs.items()},
                {ports[name].name: value for name, value in inputs.items()},
            )
        except tf.errors.OpError:
            try:
                self.model.run(inputs, signature=key)
            except tfuse.Error as error:
                return str(error)
            raise AssertionError("only TensorFlow refused") from None
        got = self.model.run(inputs, signature=key)
        for name in want:
            assert_close(got[name], want[name], label=name)
        return got


def signature_def(inputs, outputs):
    infos = [{key: v1.saved_model.build_tensor_info(t) for key, t in ports.items()} for ports in (inputs, outputs)]
    return v1.saved_model.build_signature_def(*infos, method_name="call")


def after(effect, read):
    with tf.control_dependencies([effect]):
        return tf.identity(read())
