"""Draws the speed-ups in a file from `compare.py --json` as an SVG bar chart."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()

    rows = [row for row in json.loads(args.results.read_text())["rows"] if row["speedup"]]
    models = list(dict.fromkeys(row["model"] for row in rows))
    counts = sorted({row["threads"] for row in rows})
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfuse"})
    figure, axes = plt.subplots(figsize=(7, 0.4 * len(models) + 1), layout="constrained")
    height = 0.8 / len(counts)
    for position, threads in enumerate(counts):
        own = [row for row in rows if row["threads"] == threads]
        places = [models.index(row["model"]) + (position + 0.5) * height - 0.4 for row in own]
        label = f"{threads} thread{'s' * (threads > 1)}"
        axes.bar_label(axes.barh(places, [row["speedup"] for row in own], height, label=label), fmt="%.2f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.invert_yaxis()
    axes.set_xlabel("Speed-up over the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(args.chart, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
