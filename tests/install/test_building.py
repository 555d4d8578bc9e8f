"""What a user, an application's author and a plugin's author can do with only what is installed."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from same_results import assert_same_gradient, write_job

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def pkg_config(prefix):
    (own,) = prefix.rglob("hone.pc")

    def ask(*words):
        command = ["pkg-config", f"--define-variable=prefix={prefix}", *words]
        env = os.environ | {"PKG_CONFIG_PATH": str(own.parent)}
        return shlex.split(subprocess.check_output(command, env=env, text=True))

    return ask


def compile_c(*words, **keywords):
    subprocess.run(["cc", "-std=c11", "-Wall", "-Werror", *words], check=True, **keywords)


def test_the_program_trains_with_the_plugins_of_its_own_prefix(hone, pkg_config):
    (folder,) = pkg_config("--variable=plugindir", "hone")
    assert f"{folder}/hone-cpu.so" in hone("devices").out
    assert hone(*write_job(hone.folder), "--steps", 2).done["launches"]["cpu"] > 0


def test_each_header_compiles_alone(prefix, pkg_config):
    headers = sorted((prefix / "include" / "hone").iterdir())
    assert {"plugin.h", "llm.h"} <= {header.name for header in headers}
    for header in headers:
        source = f"#include <hone/{header.name}>".encode()
        compile_c("-fsyntax-only", *pkg_config("--cflags", "hone-llm"), "-xc", "-", input=source)


def test_the_example_program_links_and_starts(hone, pkg_config):
    (libraries,) = pkg_config("--variable=libdir", "hone")
    hone.program = hone.folder / "train"
    compile_c(EXAMPLES / "train.c", *pkg_config("--cflags", "--libs", "hone-llm"), "-o", hone.program)
    said = hone.fails("missing.gguf", "data.jsonl", "out.gguf", "Hello", env={"LD_LIBRARY_PATH": libraries})
    assert "missing.gguf" in said


@pytest.fixture
def with_example(hone, pkg_config):
    folder = hone.folder / "my-plugins"
    folder.mkdir()
    flags = ["-shared", "-fPIC", *pkg_config("--cflags", "hone"), "-lm"]
    compile_c(EXAMPLES / "plugin.c", *flags, "-o", folder / "example.so")
    config = {"plugin_dirs": ["my-plugins"], "devices": [{"plugin": "example"}]}
    (hone.folder / "example.json").write_text(json.dumps(config))
    return lambda *arguments: hone(*arguments, "--config", "example.json")


def test_the_example_plugin_trains_with_the_other_ops_on_the_cpu(hone, with_example):
    result = assert_same_gradient(hone, with_example, write_job(hone.folder))
    assert set(result.done["launches"]) == {"example", "cpu"}
    assert "example:0 has no kernel for linear, which runs on the CPU" in result.err


def test_hone_check_tests_the_example_plugin(with_example):
    done = with_example("check", "-o", "glu", "--json").done
    assert (done["passed"], done["failed"]) == (3, 0)  # forward, backward and accumulating, for SiLU in F32
