"""The files that the C programs read."""

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import function_pb2

v1 = tf.compat.v1

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
X = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"

GRAPHS = {
    # Its nodes are out of order, lack default attributes, and record a shape that cannot be inferred.
    "small": f"""
        node {{ name: 'sum' op: 'AddV2' input: ['negated', 'scope/two:0', '^first'] {FLOAT}
                attr {{ key: '_class' value {{ list {{ s: 'loc:@negated' }} }} }} }}
        node {{ name: 'first' op: 'NoOp' device: '/cpu:0' }}
        node {{ name: 'negated' op: 'LeakyRelu' input: 'x' {FLOAT}
                attr {{ key: '_output_shapes'
                        value {{ list {{ shape {{ dim {{ size: -1 }} dim {{ size: 2 }} }} }} }} }} }}
        {X}
        node {{ name: 'scope/two' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
                attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: 2 }} }} }} }}
        versions {{ producer: 1000 }}""",
    "cycle": f"node {{ name: 'a' op: 'Neg' input: 'b' {FLOAT} }} node {{ name: 'b' op: 'Neg' input: 'a' {FLOAT} }}",
    "unknown_op": f"{X} node {{ name: 'a' op: 'Frobnicate' }}",
    "unknown_input": f"node {{ name: 'a' op: 'Neg' input: 'b' {FLOAT} }}",
    "twins": X + X,
    "no_attribute": f"{X} node {{ name: 'a' op: 'Neg' input: 'x' }}",
    "wrong_dtype": f"{X} node {{ name: 'a' op: 'LogicalNot' input: 'x' }}",
    "wrong_output": f"{X} node {{ name: 'a' op: 'Neg' input: 'x:1' {FLOAT} }}",
    "too_new": X + "versions { producer: 100000 min_consumer: 100000 }",
}

FUNCTION = f"""
    signature {{ name: 'Twofold' input_arg {{ name: 'a' type: DT_FLOAT }} input_arg {{ name: 'b' type: DT_FLOAT }}
                 output_arg {{ name: 'y' type: DT_FLOAT }} }}
    node_def {{ name: 'sum' op: 'AddV2' input: ['a', 'b'] {FLOAT} }}
    ret {{ key: 'y' value: 'sum:z:0' }}"""


def vocabulary_table(path):
    line, number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(path, "string", line, "int64", number), -1)


def module(folder):
    model = tf.Module()
    model.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="weights")
    model.bias = tf.Variable([0.5, -0.5], name="bias")
    model.table = vocabulary_table(str(folder / "vocabulary.txt"))
    serve = tf.function(lambda x: {"y": x @ model.weights + model.bias}, autograph=False)
    look_up = tf.function(lambda words: {"ids": model.table[words]}, autograph=False)
    signatures = {
        "serving_default": serve.get_concrete_function(tf.TensorSpec([None, 2], name="x")),
        "look_up": look_up.get_concrete_function(tf.TensorSpec([None], "string", name="words")),
    }
    tf.saved_model.save(model, folder / "module", signatures)


def regression(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [None], name="x")
        slope = v1.Variable([1.0], name="slope", use_resource=False)
        offset = v1.Variable(0.0, name="offset", use_resource=True)
        y = tf.add(slope * x, offset, name="y")
        v1.train.GradientDescentOptimizer(0.125).minimize(tf.reduce_mean((y - (3 * x + 2)) ** 2), name="train")
        v1.variables_initializer([slope, offset], name="init")
        saver = v1.train.Saver()
        session.run([slope.assign([7.0]), offset.assign(8.0)])
        saver.save(session, str(folder / "saved"), write_meta_graph=False, write_state=False)
        session.run([slope.assign([-1.0]), offset.assign(0.5)])
        builder = v1.saved_model.Builder(str(folder / "regression"))
        builder.add_meta_graph_and_variables(session, ["serve"], saver=saver)
        builder.save()


def tables(folder):
    ops = tf.raw_ops
    with tf.Graph().as_default() as graph:
        words = v1.placeholder("string", [None], name="words")
        fixed = ops.HashTableV2(key_dtype="string", value_dtype="int64")
        path = tf.constant(str(folder / "vocabulary.txt"), name="path")
        ops.InitializeTableFromTextFileV2(table_handle=fixed, filename=path, key_index=-2, value_index=-1, name="init")
        ops.LookupTableFindV2(table_handle=fixed, keys=words, default_value=tf.constant(-1, "int64"), name="ids")
        mutable = ops.MutableHashTableV2(key_dtype="string", value_dtype="int32")
        ops.LookupTableInsertV2(table_handle=mutable, keys=words, values=tf.strings.length(words), name="insert")
        ops.LookupTableFindV2(table_handle=mutable, keys=["fig", "plum"], default_value=0, name="counts")
    (folder / "tables.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_all(folder):
    (folder / "vocabulary.txt").write_text("apple\nbanana\ncherry\n")
    for name, text in GRAPHS.items():
        (folder / f"{name}.pb").write_bytes(text_format.Parse(text, v1.GraphDef()).SerializeToString())
    (folder / "function.pb").write_bytes(text_format.Parse(FUNCTION, function_pb2.FunctionDef()).SerializeToString())
    for write in (module, regression, tables):
        write(folder)
    (folder / "corrupt").mkdir()
    (folder / "corrupt/saved_model.pb").write_bytes((folder / "module/saved_model.pb").read_bytes()[:1000])
