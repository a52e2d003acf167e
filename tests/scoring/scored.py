"""`tfuse score`, and what it writes."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

BINARY = os.environ.get("TFUSE_BINARY", Path(__file__).parents[2] / "target/debug/tfuse")


def read(path):
    """Each column's values. CSV's are text."""
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    with path.open(newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            rows = [json.loads(line) for line in file]
            return {name: [row[name] for row in rows] for name in (rows[0] if rows else [])}
        header, *rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
    return {name: [row[position] for row in rows] for position, name in enumerate(header)}


class Command:
    """Runs in one folder. An input is a path, or the contents of a file of the given `name`."""

    def __init__(self, folder):
        self.folder, self.said = folder, ""

    def run(self, model, data, *flags, name="in.csv", output="out.jsonl"):
        if not isinstance(data, Path):
            (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        words = [BINARY, "score", model, data if isinstance(data, Path) else name, *flags, "--output", output]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=120)
        self.said = done.stderr
        assert "panicked" not in done.stderr and not list(self.folder.glob(".tmp*"))
        return done.returncode, self.folder / output

    def __call__(self, *arguments, **options):
        status, output = self.run(*arguments, **options)
        assert status == 0, self.said
        return read(output)

    def refusal(self, *arguments, **options):
        status, output = self.run(*arguments, output="refused.csv", **options)
        assert (status, output.exists()) == (1, False), self.said
        return self.said
