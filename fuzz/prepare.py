"""Writes the models that the fuzz targets call, and each target's seeds: prepare.py FOLDER [CORPUS]."""

import hashlib
import sys
from pathlib import Path

import fixtures
import seeds


def main(folder: Path, corpus: Path | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fixtures.save(folder)
    for target, made in seeds.by_target(folder, corpus).items():
        (folder / "seeds" / target).mkdir(parents=True, exist_ok=True)
        for seed in made:
            (folder / "seeds" / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
