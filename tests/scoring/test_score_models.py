"""How columns meet inputs, and rows meet calls."""

import json

import pytest
import tensorflow as tf

ROWS = "x\n" + "".join(f"{x}\n" for x in range(6))


def test_several_columns_fill_a_vector(score, vector_model):
    data = "id,a,b,c\n9,1,2,3\n"
    assert score(vector_model, data, "--map", "x=c,b,a") == {"y": [123]}
    assert score(vector_model, data, "--keep", "id") == {"id": ["9"], "y": [321]}
    assert "'x' takes the 3 columns from 'a' to 'c'" in score.said
    assert score(vector_model, "Export\n\n" + data, "--keep", "id")["y"] == [321]


def test_an_unclear_mapping_shows_both_sides(score, vector_model, table_model):
    lines = [line.split() for line in score.refusal(vector_model, "id,a,b,c\n9,1,2,3\n").splitlines()]
    assert ["x:", "float32[3]", "id"] in lines and ["c"] in lines
    assert score(table_model, "p,q,word\n1,2,a\n", "--map=x=p,n=q") == {"y": [121]}
    assert "--map names 'z'" in score.refusal(table_model, "x,n,word\n", "--map=z=x")
    assert "no column 'id'" in score.refusal(table_model, "x,n,word\n", "--keep=id")
    assert "two columns named 'y'" in score.refusal(table_model, "x,n,word,y\n", "--keep=y")


def test_a_feature_with_no_column_is_noted_or_refused(score, example_model):
    assert score(example_model, "years\n1\n", "--map=x=years")["y"] == [8]
    assert "no column for 'n', 'tags'" in score.said
    assert "no column for 'x'" in score.refusal(example_model, "n,tags\n1,a\n")


def test_a_sequence_example_takes_a_list_of_steps(score, save):
    def function(examples):
        steps = {"path": tf.io.FixedLenSequenceFeature([2], "float32")}
        return {"end": tf.reduce_sum(tf.io.parse_sequence_example(examples, None, steps)[1]["path"], 1)}

    data = '{"path": [[1, 2], [3, 4]]}\n{"path": [[5, 6]]}'
    assert score(save(function, examples=("string", [None])), data, name="in.jsonl") == {"end": [[4, 6], [5, 6]]}


def test_rows_of_different_lengths_are_never_padded(score, save):
    model = save(lambda x: {"mean": tf.reduce_mean(x, 1), "twice": 2 * x}, x=("float32", [None, None]))
    rows = [[1, 3], [5], [2, 4], [6, 6, 9]]
    result = score(model, "\n".join(json.dumps({"x": row}) for row in rows), name="in.jsonl", output="o.parquet")
    assert result == {"mean": [2, 5, 3, 7], "twice": [[2 * x for x in row] for row in rows]}


@pytest.mark.parametrize("shape", [[], [1], [4], None])
def test_any_first_dimension_takes_any_number_of_rows(score, save, shape):
    assert score(save(lambda x: {"y": x + 1}, x=("int32", shape)), ROWS) == {"y": [1, 2, 3, 4, 5, 6]}


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x - tf.reduce_mean(x),
        tf.cumsum,
        lambda x: x / tf.cast(tf.size(x), "float32"),
        lambda x: tf.argsort(x),
        lambda x: x + tf.random.uniform(tf.shape(x)),
        tf.reduce_sum,
    ],
)
def test_rows_that_are_not_independent_need_a_batch_size(score, save, mix):
    message = score.refusal(save(lambda x: {"y": mix(x)}, x=("float32", [None])), ROWS)
    assert "not independent" in message and "--batch-size" in message


def test_a_dependence_that_shows_late_is_found(score, save):
    model = save(lambda x: {"y": x / tf.maximum(tf.reduce_max(x), 1)}, x=("float32", [None]))
    assert "not independent" in score.refusal(model, "x\n" + "0.5\n" * 9000 + "4\n" + "0.5\n" * 100)


def test_a_batch_size_fixes_the_batches(score, centring_model):
    assert score(centring_model, ROWS, "--batch-size=4") == {"y": [-1.5, -0.5, 0.5, 1.5, -0.5, 0.5]}
    data = "x\n" + "".join(f"{x}\n" for x in range(6000))
    assert score(centring_model, data, "--batch-size=3") == {"y": [-1, 0, 1] * 2000}


def test_a_model_with_state_sees_its_rows_in_order(score, save):
    module = tf.Module()
    module.total = tf.Variable(0)
    model = save(lambda x: {"y": module.total.assign_add(x)}, module, x=("int32", []))
    assert "--batch-size" in score.refusal(model, ROWS)
    assert score(model, "x\n" + "1\n" * 5000, "--batch-size=1") == {"y": list(range(1, 5001))}


@pytest.mark.parametrize("flags", [[], ["--batch-size=4"]])
def test_a_row_that_the_model_refuses_fails_alone(score, save, flags):
    model = save(lambda i: {"y": tf.gather([10, 20, 30], i)}, i=("int32", [None]))
    data = "i\n0\n1\n7\n2\n-9\n0\n"
    assert "in.csv, row 3 (line 4): " in score.refusal(model, data, *flags) and "index 7" in score.said
    assert score(model, data, "--on-error=skip", *flags) == {"y": [10, 20, 30, 10]}


def test_files_are_read_only_when_asked(score, save, tmp_path):
    model = save(lambda image: {"size": tf.strings.length(image), "same": tf.identity(image)}, image=("string", [None]))
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.png").write_bytes(b"\x89PNG")
    assert score(model, "image\na.png\n", name="set/in.csv")["size"] == [5]
    assert "name it in --binary" in score.refusal(model, "path\na.png\n", "--read-files=path", name="set/in.csv")
    flags = ["--read-files=path", "--binary=same", "--keep=path"]
    result = score(model, "path\na.png\n", *flags, name="set/in.csv", output="o.parquet")
    assert result == {"path": ["a.png"], "same": [b"\x89PNG"], "size": [4]}
    assert "row 1 (line 2), column 'path': cannot read 'b.png'" in score.refusal(model, "path\nb.png\n", *flags)


def test_a_graphdef_that_decodes_one_sound_takes_a_row_at_a_time(score, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.reduce_sum(tf.audio.decode_wav(tf.compat.v1.placeholder("string", name="wav")).audio, name="sum")
    tf.io.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
    for length in (1, 3):
        (tmp_path / f"{length}.wav").write_bytes(tf.audio.encode_wav([[0.5]] * length, 8000).numpy())
    data = "id,wav\na,3.wav\nb,1.wav\n"
    assert score("graph.pb", data, "--read-files=wav", "--fetch=sum") == {"sum": [1.5, 0.5]}
