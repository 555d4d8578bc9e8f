"""hone devices and hone check."""

import json
import os
import re
from pathlib import Path

import pytest

OPS_HEADER = Path(__file__).resolve().parents[2] / "core" / "include" / "hone" / "ops.h"


@pytest.fixture
def faulty(hone):
    """Makes the options that choose the test plugin, with one fault."""
    folder = hone.program.parents[1] / "tests" / "cpu" / "faulty"
    if not (folder / "hone-faulty.so").exists():
        pytest.skip("the test plugin was not built")

    def options(fault):
        config = {"plugin_dirs": [str(folder)], "devices": [{"plugin": "faulty", "fault": fault}]}
        (hone.folder / "faulty.json").write_text(json.dumps(config))
        return "--config", "faulty.json"

    return options


def test_devices_lists_the_cpu_and_says_why_a_file_is_skipped(hone):
    (hone.folder / "hone-junk.so").write_text("not a plugin")
    result = hone("devices", "--json", env={"HONE_PLUGIN_PATH": str(hone.folder)})
    (cpu,) = [line for line in result.events("device") if line["plugin"] == "cpu"]
    assert cpu["index"] == 0 and cpu["memory_bytes"] > 0
    assert any(line["path"].endswith("hone-junk.so") and line["problem"] for line in result.events("problem"))
    assert f"cpu:0  {cpu['name']}" in hone("devices").out


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there are no affinity masks here")
def test_the_cpu_keeps_to_its_affinity_mask_and_to_a_forced_instruction_set(hone):
    one = {min(os.sched_getaffinity(0))}
    result = hone(
        "devices", env={"HONE_CPU_ISA": "portable"}, preexec_fn=lambda: os.sched_setaffinity(0, one)
    )
    assert "portable, 1 thread\n" in result.out


def test_an_unknown_instruction_set_is_refused(hone):
    assert "HONE_CPU_ISA" in hone.fails("check", env={"HONE_CPU_ISA": "mmx"})


def test_the_cpu_passes_for_every_built_in_op(hone):
    result = hone("check", "--json", "--device", "cpu")
    cases = result.events("case")
    headings = re.findall(r'(?m)^// "([a-z_]+)"(?: and "([a-z_]+)")?', OPS_HEADER.read_text())
    assert result.done == {"event": "done", "passed": len(cases), "failed": 0, "lacking": 0}
    assert {case["op"] for case in cases} == {name for names in headings for name in names if name}
    assert {case["precision"] for case in cases} == {"f32", "bf16", "int8"}


def test_a_mistyped_op_names_the_nearest(hone):
    assert '"attention"' in hone.fails("check", "-o", "atention")


def test_what_a_device_lacks_is_named_and_is_no_failure(hone, faulty):
    assert re.search(
        r"glu +ok +3 of +3 passed.*lacks 9 more", hone("check", "-o", "glu", *faulty("none")).out
    )
    assert re.search(r"rope +absent", hone("check", "-o", "rope", *faulty("none")).out)


@pytest.mark.parametrize(
    ("fault", "failing", "worst"),
    [
        ("nan", ["forward", "backward", "backward with accumulation"], "output 0"),
        ("slope", ["backward", "backward with accumulation"], "gradient of input 1"),
        ("overwrites", ["backward with accumulation"], "gradient of input"),
    ],
)
def test_a_fault_fails_just_the_cases_that_it_touches(hone, faulty, fault, failing, worst):
    result = hone("check", "-o", "glu", "--json", *faulty(fault), status=1)
    failed = [case for case in result.events("case") if case["outcome"] == "failed"]
    assert [case["operands"] for case in failed] == [f"SiLU, {mode}" for mode in failing]
    assert all(case["worst"].startswith(worst) for case in failed)
    assert "FAILED" in hone("check", "-o", "glu", *faulty(fault), status=1).out
