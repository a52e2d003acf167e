import os

import pytest
import tensorflow as tf
from browser import VIEWS, chromium, opened, show
from tools import tfuse, v1

pytestmark = pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs Chromium; see ./test --full")


@pytest.fixture(scope="module")
def context():
    with chromium() as context:
        yield context


def explain(tmp_path, model, *arguments):
    if isinstance(model, tf.Graph):
        (tmp_path / "graph.pb").write_bytes(model.as_graph_def().SerializeToString())
        model = tmp_path / "graph.pb"
    tfuse("explain", model, *arguments, "--seconds", 0, "-o", tmp_path / "report.html")
    return tmp_path / "report.html"


def choose(page, name):
    page.get_by_role("searchbox").fill(name)
    page.locator("aside").get_by_role("link", name=name, exact=True).first.click()


def test_a_node_is_marked_in_every_view(context, network, tmp_path):
    with opened(context, explain(tmp_path, network, "--batch-size", 64)) as page:
        choose(page, "head/softmax")
        for view in VIEWS:
            assert show(page, view).locator(".marked").count() > 0 or view == "Memory", view
        assert "ms measured" in page.locator("aside").inner_text() and "estimated" in page.locator("aside").inner_text()
        assert "Softmax" in show(page, "IR").locator(".marked").first.inner_text()
        assert "softmax" in show(page, "Rules").locator(".marked .code").first.inner_text()
        assert "mov" in show(page, "Kernels").locator(".code").inner_text()
        assert show(page, "Memory").locator(".buffer").count() > 0


def test_a_host_op_says_why(context, network, tmp_path):
    with opened(context, explain(tmp_path, network, "--signature", "words")) as page:
        page.locator(".unit.host").first.click()
        assert "not one of the core ops" in page.locator("aside").inner_text()


def test_names_stay_text(context, tmp_path):
    name = "</script><img src=x onerror=console.error(1)><!--<script>/* data */ \u2028&amp;"
    with tf.Graph().as_default() as graph:
        tf.tanh(v1.placeholder("float32", [None], "x"), name="y")
    definition = graph.as_graph_def()
    definition.node[1].name = name
    (tmp_path / "odd.pb").write_bytes(definition.SerializeToString())
    with opened(context, explain(tmp_path, tmp_path / "odd.pb")) as page:
        page.locator(".unit.cluster").click()
        assert name in page.locator("aside a").all_text_contents()
        assert [show(page, view).locator("img").count() for view in VIEWS] == [0] * len(VIEWS)


def test_a_model_that_cannot_be_called_is_still_shown(context, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.reduce_sum(v1.placeholder("float32", None, "x"), name="y")
    with opened(context, explain(tmp_path, graph)) as page:
        assert "nothing was measured" in page.locator("#summary").inner_text()
        assert all(show(page, view).is_visible() for view in VIEWS)


def test_five_thousand_nodes_draw_only_what_is_in_sight(context, tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder("float32", [None, 8], "x")
        for depth in range(1700):
            x = tf.add(tf.sin(tf.tanh(x)), x, name=f"sum_{depth}")
    with opened(context, explain(tmp_path, graph)) as page:
        choose(page, "sum_1650")
        for view in ["Graph", "Steps", "IR"]:
            assert show(page, view).locator(".marked:not(.edge)").first.is_visible()
        assert page.locator("*").count() < 2000
