"""Runs a corpus through the C API, in three ways: `check_corpus.py CORPUS LIBRARY [PATTERN]`.

Each case runs in a session. A GraphDef is also built op by op, which must accept each node and infer no wrong shape,
and run op by op eagerly. TF_UNIMPLEMENTED is counted; any other disagreement with TensorFlow fails the check.
"""

import re
import sys
from collections import Counter
from ctypes import c_size_t
from pathlib import Path

import tensorflow as tf
from c_client import Client, Output, StatusError, array
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2

UNIMPLEMENTED = 12
ONLY_IN_GRAPHS = re.compile(
    r"Switch|Merge$|Enter|Exit|NextIteration|Variable(V2)?$|HashTable(OfTensors)?$|TensorArray|Stack"
)


class NotApplicableError(Exception):
    pass


def graph_def(case):
    content, graph = case.model.read_bytes(), tf.compat.v1.GraphDef()
    return text_format.Parse(content, graph) if case.model.suffix == ".pbtxt" else graph.FromString(content)


def tensor_names(infos):
    """By the names that `tf.saved_model.load` gives the parts of sparse and ragged tensors."""
    names = {}
    for key, info in infos.items():
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                names[f"{key}_{part}"] = getattr(info.coo_sparse, f"{part}_tensor_name")
        parts = enumerate(info.composite_tensor.components)
        names |= tensor_names({f"{key}_component_{index}": part for index, part in parts}) | {key: info.name}
    return names


def in_session(client, case):
    inputs, outputs, defaults = {}, {}, {}
    if case.model.is_dir():
        graph, session, meta = client.load(case.model, case.spec.get("tags", ["serve"]))
        if "fetch" not in case.spec:
            signatures = tf.compat.v1.MetaGraphDef.FromString(meta).signature_def
            signature = signatures[case.spec.get("signature", "serving_default")]
            inputs, outputs = tensor_names(signature.inputs), tensor_names(signature.outputs)
            defaults = {key: tf.make_ndarray(value) for key, value in signature.defaults.items()}
    else:
        graph = client.import_graph(graph_def(case).SerializeToString())
        session = client.session(graph)

    def run(feeds, fetches):
        feeds = {inputs.get(name, name): value for name, value in (defaults | feeds).items()}
        fetches = [outputs.get(name, name) for name in fetches]
        computed = [name for name in fetches if name not in feeds]
        results = feeds | dict(zip(computed, client.run(graph, session, feeds, computed), strict=True))
        return [results[name] for name in fetches]

    return run


def nodes_in_order(client, case):
    """The nodes with their defaults, each after its inputs unless the graph has a loop, and the library."""
    if case.model.is_dir():
        raise NotApplicableError
    graph = client.import_graph(graph_def(case).SerializeToString())
    exported = tf.compat.v1.GraphDef.FromString(client.written("TF_GraphToGraphDef", graph))
    if exported.versions.producer < 22 or any(node.op.endswith("NextIteration") for node in exported.node):
        raise NotApplicableError
    return exported.node, [function.SerializeToString() for function in exported.library.function]


def built(client, case):
    (nodes, functions), graph = nodes_in_order(client, case), client.call("TF_NewGraph")
    for function in functions:
        function = client.checked("TF_FunctionImportFunctionDef", function, c_size_t(len(function)))
        client.checked("TF_GraphCopyFunction", graph, function, None)
    for node in nodes:
        description = client.call("TF_NewOperation", graph, node.op, node.name)
        inputs = [client.output(graph, name) for name in node.input if name[0] != "^"]
        for arg in op_def_pb2.OpDef.FromString(client.written("TF_GraphGetOpDef", graph, node.op)).input_arg:
            if arg.number_attr or arg.type_list_attr:
                count = (
                    node.attr[arg.number_attr].i if arg.number_attr else len(node.attr[arg.type_list_attr].list.type)
                )
                client.call("TF_AddInputList", description, array(Output, inputs[:count]), count)
                del inputs[:count]
            else:
                client.call("TF_AddInput", description, inputs.pop(0))
        for name in (name[1:] for name in node.input if name[0] == "^"):
            client.call("TF_AddControlInput", description, client.output(graph, name).operation)
        for key, value in node.attr.items():
            value = value.SerializeToString()
            client.checked("TF_SetAttrValueProto", description, key, value, c_size_t(len(value)))
        client.checked("TF_FinishOperation", description)
    session = client.session(graph)

    def run(feeds, fetches):
        results = client.run(graph, session, feeds, fetches)
        if all(fits(client.shape(graph, name), value.shape) for name, value in feeds.items()):
            for name, result in zip(fetches, results, strict=True):
                shape = client.shape(graph, name)
                assert fits(shape, result.shape), f"{name} has the shape {result.shape}, not {shape} as inferred"
        return results

    return run


def fits(inferred, shape):
    return inferred is None or tf.TensorShape([None if n < 0 else n for n in inferred]).is_compatible_with(shape)


def eagerly(client, case):
    (nodes, functions), context = nodes_in_order(client, case), client.context()
    if any(ONLY_IN_GRAPHS.search(node.op) or {"seed", "seed2"} <= set(node.attr) for node in nodes):
        raise NotApplicableError
    for function in functions:
        client.checked("TFE_ContextAddFunctionDef", context, function, c_size_t(len(function)))
    by_name = {node.name: node for node in nodes}

    def key(name):
        node, _, index = name.partition(":")
        return node, int(index or 0)

    def run(feeds, fetches):
        if any(by_name[key(name)[0]].op != "Placeholder" for name in feeds):
            raise NotApplicableError
        known = {
            key(name)[0]: [client.handle(it, by_name[key(name)[0]].attr["dtype"].type)] for name, it in feeds.items()
        }
        needed = {key(name)[0] for name in fetches}
        for node in reversed(nodes):
            needed |= {key(name.lstrip("^"))[0] for name in node.input if node.name in needed}
        for node in (node for node in nodes if node.name in needed and node.name not in known):
            inputs = [known[key(name)[0]][key(name)[1]] for name in node.input if name[0] != "^"]
            attrs = {name: value.SerializeToString() for name, value in node.attr.items()}
            if "shared_name" in attrs and not node.attr["shared_name"].s:
                attrs["shared_name"] = tf.compat.v1.AttrValue(s=node.name.encode()).SerializeToString()
            known[node.name] = client.execute(context, node.op, inputs, attrs.items())
        return [client.resolve(known[key(name)[0]][key(name)[1]]) for name in fetches]

    return run


def judge(client, case, way, mismatch):
    runs = list(case.runs())
    fetches = next((list(expected) for _, expected in runs if expected), case.spec.get("fetch"))
    try:
        run = way(client, case)
    except StatusError:
        if all(expected is None for _, expected in runs):
            return
        raise
    for index, (inputs, expected) in enumerate(runs):
        try:
            results = dict(zip(fetches, run(inputs, fetches), strict=True))
        except StatusError:
            if expected is None:
                continue
            raise
        assert expected is not None, f"run {index} is answered, where TensorFlow refuses"
        for name, wanted in expected.items():
            why = mismatch(results[name], wanted, case.spec.get("tolerance"))
            assert why is None, f"run {index}: {name}: {why}"


def main(corpus, library, pattern=""):
    sys.path.insert(0, corpus)
    import cases

    client, counts = Client(library), Counter()
    for case in (case for case in cases.find(Path(corpus)) if re.search(pattern, case.name)):
        for way in (in_session, built, eagerly):
            try:
                judge(client, case, way, cases.mismatch)
                verdict = "agree"
            except NotApplicableError:
                continue
            except (StatusError, AssertionError) as error:
                verdict = "unimplemented" if getattr(error, "code", None) == UNIMPLEMENTED else "FAILED"
                print(f"{verdict}: {case.name} {way.__name__}: {' '.join(str(error).split())[:300]}", flush=True)
            counts[way.__name__, verdict] += 1
    print(*(f"{way} {verdict} {count}" for (way, verdict), count in sorted(counts.items())), sep=", ")
    return int(not counts or any(verdict == "FAILED" for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
