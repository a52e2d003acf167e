import os
import subprocess
from pathlib import Path

import c_models
import pytest
from c_build import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the library is installed, under both names. TFUSE_C_LIBRARY names a build to take."""
    library, prefix = os.environ.get("TFUSE_C_LIBRARY"), tmp_path_factory.mktemp("prefix")
    if not library:
        # This choice shares every dependency with the Rust tests, and leaves the static runtime's own build in place.
        choice = ["--workspace", "--exclude", "tfuse-static", "--lib", "--tests"]
        subprocess.run(["cargo", "build", "--locked", *choice], cwd=ROOT, check=True)
        library = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug/libtfuse_c.so"
    install = [ROOT / "crates/tfuse-c/install", "--prefix", prefix, "--as-tensorflow", "--library", library]
    subprocess.run(install, check=True)
    return prefix


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    c_models.write_all(folder)
    return folder
