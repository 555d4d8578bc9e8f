"""A plan is captured once and replayed. When that fails, nothing changes but for one line."""

import json
import subprocess

import numpy as np
import pytest
import tiny_models
from gpus import kernels, logged, on
from training_data import assert_same_bits, id_rows, tensors, write_rows

NOTICE = "could not capture a plan"
BACKWARD, OPTIMIZER = "hone_norm_backward_0", "hone_optimizer_step_0"  # of different plans
EAGER = [{"graph_capture": False}]

# tests/standin/streams.c has the rules of each.
RUNTIMES = {
    "CUDA": ("sm_90", {"blas": 1}),
    "ROCm 6.1": ("gfx1151", {"version": 60100000}),
    "ROCm 7.0": ("gfx1151", {"version": 70000000, "blas": 1}),
    "ROCm 7.14": ("gfx1151", {"version": 71400000, "blas": 1}),
}


@pytest.fixture(params=RUNTIMES)
def runtime(hone, request):
    """Makes a GPU, as gpus.on does."""
    card, own = RUNTIMES[request.param]
    return lambda devices=({},), **settings: on(hone, card, devices, **own, **settings)


@pytest.fixture(autouse=True)
def job(hone):
    sizes = {"layers": 1, "width": 32, "feed_forward": 32, "heads": 1}
    tiny_models.write_adapter(
        hone.folder / "start.gguf", tiny_models.write_model(hone.folder / "model.gguf", **sizes)
    )
    write_rows(hone.folder / "data.jsonl", id_rows([8] * 6))


def train(gpu, *options, steps=4, **keywords):
    """By the third step every plan is captured."""
    files = ("-m", "model.gguf", "--lora", "start.gguf", "-f", "data.jsonl", "-o", "out.gguf")
    plain = ("-b", 8, "--steps", steps, "--lr", 0.01, "--val-split", 0, "--json")
    return gpu("train", *files, *plain, *(options or ["--overwrite"]), **keywords)


def trained(gpu):
    return tensors(gpu.folder / "out.gguf")


def run_directly_in_last_step(gpu):
    work = logged(gpu, "ran", "replayed")
    ends = [i for i, line in enumerate(work) if line.endswith(OPTIMIZER)]
    return {line.split()[1] for line in work[ends[-2] + 1 :] if line.startswith("ran")}


def test_each_plan_is_captured_once_and_gives_the_bits_of_an_eager_run(runtime):
    eager, short, long = runtime(EAGER), runtime(), runtime()
    train(eager, steps=6)
    expected = trained(eager)
    assert NOTICE not in train(long, steps=6).err
    assert_same_bits(trained(long), expected)
    assert kernels(long) == kernels(eager) and not run_directly_in_last_step(long)
    train(short)
    assert logged(long, "capture") == logged(short, "capture")
    assert (
        logged(long, "capture").count("capture end") == 4
    )  # to the loss, back from it, the norm, the update


@pytest.mark.parametrize(("devices", "env"), [(EAGER, {}), ([{}], {"HONE_GRAPH_CAPTURE": "0"})])
@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
def test_capture_can_be_turned_off(hone, card, devices, env):
    gpu = on(hone, card, devices)
    train(gpu, env=env)
    assert logged(gpu, "ran") and not logged(gpu, "capture", "graph")


@pytest.mark.parametrize("keys", [{}, {"graph_capture": True}])
def test_on_rocm_7_2_whose_replays_go_wrong_capture_must_be_asked_for(hone, keys):
    gpu = on(hone, "gfx1151", [keys], version=70226015)
    train(gpu)
    assert bool(logged(gpu, "graph")) == bool(keys)


def test_a_failure_at_any_call_of_a_capture_costs_one_line_and_only_that_plans_graph(runtime):
    eager, calm = runtime(EAGER), runtime()
    quiet = train(eager).err.splitlines()
    expected = trained(eager)
    train(calm)
    calls = logged(calm, "capture")
    assert {call.split()[1] for call in calls} == {"begin", "launch", "end", "instantiate"}
    for number, call in enumerate(calls, 1):
        gpu = runtime(failing_capture_call=number)
        said = train(gpu).err.splitlines()
        assert logged(gpu, "capture")[number - 1] == f"{call} fails"
        assert_same_bits(trained(gpu), expected)
        assert kernels(gpu) == kernels(eager), number
        assert len(said) == len(quiet) + 1 and sum(NOTICE in line for line in said) == 1, said
        direct = run_directly_in_last_step(gpu)
        assert direct and not {BACKWARD, OPTIMIZER} <= direct, number


@pytest.mark.parametrize("how", [{}, {"replay_loses_device": 1}])
@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
def test_a_replay_that_fails_is_not_run_again_and_the_checkpoint_resumes(hone, card, how):
    calm = on(hone, card)
    train(calm)
    expected, replays = trained(calm), len(logged(calm, "graph"))
    (hone.folder / "out.gguf").unlink()
    gpu = on(hone, card, failing_replay=replays, **how)  # the optimizer's last step
    message = train(gpu, "--overwrite", "--save-every", 2, status=1).err
    assert logged(gpu)[-1] == "failure after running in part"
    assert "--resume" in message and not (hone.folder / "out.gguf").exists()
    assert [step["step"] for step in train(calm, "--resume").events("step")] == [3, 4]
    assert_same_bits(trained(calm), expected)


def attend(device):
    """What decode.c computes, and what it says."""
    command = [device.program.parents[1] / "tests" / "gpu" / "decode", json.dumps(device.config)]
    process = subprocess.run(command, env=device.env, capture_output=True, timeout=120, check=False)
    assert process.returncode == 0, process.stderr.decode()
    return np.frombuffer(process.stdout, np.float32).reshape(3, -1), process.stderr.decode()


def test_bf16_attention_for_one_token_of_three_long_sequences_is_captured_or_falls_back(hone, runtime):
    expected, _ = attend(on(hone, "cpu"))
    gpu = runtime()
    replayed, said = attend(gpu)
    assert said == "" and len(logged(gpu, "graph")) == 2
    assert all(np.linalg.norm(replayed - expected, axis=1) < 0.02 * np.linalg.norm(expected, axis=1))
    failing = runtime(failing_capture_call=logged(gpu, "capture").index("capture end") + 1)
    direct, said = attend(failing)
    assert said.count("\n") == 1 and NOTICE in said and not logged(failing, "graph")
    assert direct.tobytes() == replayed.tobytes()
