"""The wheel that ./test built, installed as a user would: in a new environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

CLASSIFY = """
import json, numpy, tfuse
image = numpy.array(json.load(open("digits/seven.json"))["image"], "float32")
print(tfuse.load("digits/model").run({"image": image})["probabilities"].argmax(), tfuse.__file__)
"""


def test_the_wheel_brings_the_package_and_the_command(tmp_path):
    def output(*words):
        return subprocess.run(words, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    [wheel], programs = (ROOT / "target/wheel").glob("*.whl"), tmp_path / "venv/bin"
    shutil.copytree(ROOT / "examples/digits", tmp_path / "digits")
    output(sys.executable, "-m", "venv", "--without-pip", "venv")
    output(sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", wheel)

    digit, package = output(programs / "python", "-c", CLASSIFY).split()
    assert digit == "7" and Path(package).is_relative_to(tmp_path)
    printed = output(programs / "tfuse", "run", "digits/model", "--input", "digits/seven.json")
    [probabilities] = json.loads(printed)["probabilities"]
    assert probabilities.index(max(probabilities)) == 7
