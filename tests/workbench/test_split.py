import numpy as np
import pytest
from tools import Loaded, Parts, assert_same, refusal, tfuse, weight_bytes

import tfuse as library

X = np.array([[1, -2, 3], [0.5, 0.25, -1]], "float32")


def test_hosts_that_call_each_other_take_turns(cluster, tmp_path):
    tfuse("edit", cluster, "--clear", "*", "device", "-o", tmp_path / "local")
    tfuse("split", cluster, "-o", tmp_path / "parts")
    parts, ids = Parts(tmp_path / "parts"), np.array([0, 3], "int32")
    wanted = Loaded(tmp_path / "local").call({"ids": ids})
    assert_same(parts.call({"ids": ids}), wanted)
    order = [step["part"] for step in parts.manifest["steps"]]
    assert [part for part in order if part != "ps_1"] == ["worker_0", "ps_0", "worker_0"]
    assert {part: weight_bytes(tmp_path / "parts" / part) for part in order} == {"ps_0": 60, "ps_1": 36, "worker_0": 0}
    assert parts.manifest["tensors"]["shifted"] == {"dtype": "int32", "shape": [None], "source": "shifted:0"}

    values = {"ids": ids}
    for step in parts.manifest["steps"]:
        model = library.load(tmp_path / "parts" / step["part"], signature=step["signature"])
        values |= model.run({key: values[key] for key in step["inputs"]})
    assert_same({"y": values[parts.manifest["outputs"]["y"]]}, wanted)


@pytest.mark.parametrize(
    ("key", "inputs", "pattern"),
    [
        ("serving_default", {"x": X}, "encoder/*"),
        ("words", {"words": np.array([b"cat", b"dog"], object)}, "head/*"),
        ("count", {"x": X}, "encoder/*"),
    ],
)
def test_a_pattern_parts_the_weights_and_state_stays_whole(network, tmp_path, key, inputs, pattern):
    tfuse("split", network, "--signature", key, "--part", f"chosen={pattern}", "-o", tmp_path / "parts")
    original, parts = Loaded(network), Parts(tmp_path / "parts")
    for _ in range(2):
        assert_same(parts.call(inputs), original.call(inputs, key))
    assert weight_bytes(tmp_path / "parts/chosen") and weight_bytes(tmp_path / "parts/rest")


def test_an_assertion_in_another_part_still_runs(network, tmp_path):
    tfuse("split", network, "--part", "encoder=encoder/*", "-o", tmp_path / "parts")
    with pytest.raises(Exception, match="assertion failed"):
        Parts(tmp_path / "parts").call({"x": X * 1000})


def test_what_cannot_be_parted_is_refused(network, cluster, tmp_path):
    for model, arguments, cause in [
        (network, [], "no node's device names a job"),
        (network, ["--part", "all=*"], "one part"),
        (network, ["--part", "../up=MatMul"], "a part's name"),
        (network, ["--part", "none=Conv2D"], "no node matches"),
        (cluster, ["--part", "a=loop/product", "--part", "b=Tanh"], "share a loop"),
    ]:
        assert cause in refusal("split", model, *arguments, "-o", tmp_path / "parts")
    assert not list(tmp_path.iterdir())
