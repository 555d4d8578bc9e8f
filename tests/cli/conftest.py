"""Fixtures for tests that drive the program as a user would. $HONE names it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "support"))


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return self.stdout.decode()

    @property
    def err(self):
        return self.stderr.decode()

    @property
    def lines(self):
        """Standard output as JSON Lines, which have no NaN."""
        return [json.loads(line, parse_constant=pytest.fail) for line in self.stdout.splitlines()]

    def events(self, name):
        return [line for line in self.lines if line.get("event") == name]

    @property
    def done(self):
        (line,) = self.events("done")
        return line


class Hone:
    """Runs the program in a folder of its own, away from the user's config and caches."""

    program = Path(os.environ.get("HONE", ROOT / "build" / "cli" / "hone")).resolve()

    def __init__(self, folder):
        self.folder = folder
        self.env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        for name in ("CONFIG", "CACHE", "DATA", "STATE"):
            self.env[f"XDG_{name}_HOME"] = str(folder / f".{name.lower()}")
        # A sanitizer's report must not pass for an expected failure.
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            self.env[name] = self.env.get(name, "") + ":halt_on_error=1:exitcode=99"

    def start(self, *arguments, env=None, **popen):
        """A running process. Its streams are pipes, unless they are given."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [self.program, *(a if isinstance(a, bytes) else str(a) for a in arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), **pipes | popen)

    def __call__(self, *arguments, status=0, input=b"", timeout=120, **popen):
        """Runs to the end, which must come with this status unless that is None."""
        with self.start(*arguments, **popen) as process:
            try:
                streams = process.communicate(input.encode() if isinstance(input, str) else input, timeout)
            finally:
                process.kill()
        result = Result(process.returncode, *(stream or b"" for stream in streams))
        assert status in (None, result.status), result.stderr.decode(errors="replace")
        return result

    def fails(self, *arguments, status=1, **keywords):
        """What a run that must fail says."""
        return self(*arguments, status=status, **keywords).err


@pytest.fixture
def hone(tmp_path):
    return Hone(tmp_path)


@pytest.fixture(scope="module")
def module_hone(tmp_path_factory):
    """For fixtures that run the program once for a whole file of tests."""
    return Hone(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def shared():
    """The optional folder of public data beside the checkout."""
    if not (ROOT.parent / "shared").is_dir():
        pytest.skip("there is no ../shared")
    return ROOT.parent / "shared"
