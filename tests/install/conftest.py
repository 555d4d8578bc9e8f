"""hone as `meson install` leaves it, in a prefix that has been moved."""

import runpy
import subprocess
from pathlib import Path

import pytest

_cli = runpy.run_path(str(Path(__file__).resolve().parents[1] / "cli" / "conftest.py"))
Hone = _cli["Hone"]


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install = [
        "meson",
        "install",
        "-C",
        Hone.program.parents[1],
        "--no-rebuild",
        "--quiet",
        "--destdir",
        folder,
    ]
    subprocess.run(install, check=True)
    (program,) = folder.rglob("bin/hone")
    return program.parents[1].rename(folder / "moved")


@pytest.fixture
def hone(prefix, tmp_path):
    installed = Hone(tmp_path)
    installed.program = prefix / "bin" / "hone"
    return installed
