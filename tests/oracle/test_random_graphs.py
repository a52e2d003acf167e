"""A quick slice of what `tools/random_graphs.py` checks."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(seed, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    from random_graphs import check

    report = check(seed)
    assert report is None, report
