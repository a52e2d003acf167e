import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tools import ROOT

import tfuse
from tfuse.diff._search import Node, first_to_part


def diff(*arguments, status, package=None):
    environment = os.environ | ({"PYTHONPATH": str(package)} if package else {})
    command = [sys.executable, "-m", "tfuse.diff", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def with_wrong_rule(tmp_path):
    """The package, built with a rule that takes the sigmoid to be odd. The whole workspace shares its dependencies."""
    build = ["cargo", "build", "--locked", "--workspace", "--lib", "--features", "tfuse-opt/wrong-rule"]
    subprocess.run(build, cwd=ROOT, check=True)
    shutil.copytree(Path(tfuse.__file__).parent, tmp_path / "package/tfuse", ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(ROOT / "target/debug/lib_native.so", tmp_path / "package/tfuse/_native.abi3.so")
    return tmp_path / "package"


def test_a_wrong_rule_is_traced_to_the_node_that_it_broke(with_wrong_rule, tmp_path):
    module = tf.Module()
    module.layers = [
        tf.Variable(np.random.default_rng(seed).normal(size=[4, 4]).astype("float32")) for seed in range(9)
    ]

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")], autograph=False)
    def serve(x):
        for depth, weights in enumerate(module.layers):
            x = tf.sigmoid(-(x @ weights) if depth in (3, 6) else x @ weights, name=f"gate_{depth}")
        return {"y": x, "rows": tf.shape(x)[0]}

    tf.saved_model.save(module, tmp_path / "model", serve)
    assert "output 'y': agrees" in diff(tmp_path / "model", status=0)
    report = diff(tmp_path / "model", status=1, package=with_wrong_rule)
    assert "output 'rows': agrees" in report and "first node at which they part: 'gate_3' (Sigmoid)" in report


def test_given_inputs_reach_both_and_bad_ones_are_named(network):
    assert "output 'y': agrees" in diff(network, "--signature", "words", "--input", 'words=["bee", "?"]', status=0)
    assert "input 'x'" in diff(network, "--input", "x=[[1], [2, 3]]", status=2)


def test_the_search_looks_behind_a_node_that_hides_a_fault():
    inputs = [[], [0], [1], [2], [3], [1, 4]]
    nodes = [Node(str(position), "Op", ["tensor"], own) for position, own in enumerate(inputs)]
    assert first_to_part(nodes, 5, lambda position: position in (1, 5)) == 1
