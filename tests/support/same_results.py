"""One job, run by `hone` on the CPU and by `run` somewhere else. Both must give the same."""

import numpy as np
import pytest
import tiny_models
from training_data import GRADIENT_STEP, assert_close, difference, id_rows, tensors, write_rows


def write_job(folder, family="llama", **sizes):
    """Writes model.gguf, its adapter start.gguf, and data. Returns the command that trains on them."""
    model = tiny_models.write_model(folder / "model.gguf", family, **sizes)
    tiny_models.write_adapter(folder / "start.gguf", model)
    write_rows(folder / "data.jsonl", id_rows([40, 9, 23, 31, 5]))
    return ["train", "-m", "model.gguf", "-f", "data.jsonl", "-o", "out.gguf", "--json"]


def gradient(hone, run, job, full=False, options=()):
    """The result of one step in several passes, and its gradient."""
    what, start = (["--full"], "model.gguf") if full else (["--lora", "start.gguf"], "start.gguf")
    result = run(*job, *what, "--overwrite", "-b", 4096, "-ub", 48, *GRADIENT_STEP, *options)
    return result, difference(tensors(hone.folder / start), tensors(hone.folder / "out.gguf"))


def loss_of(result):
    (step,) = result.events("step")
    return step["loss"]


def assert_same_gradient(hone, run, job, full=False):
    """Returns the result of `run`."""
    alone, expected = gradient(hone, hone, job, full)
    result, actual = gradient(hone, run, job, full)
    assert loss_of(result) == pytest.approx(loss_of(alone), rel=1e-6)
    assert_close(actual, expected, 1e-4)
    return result


def assert_passes_the_quality_gate(hone, run, job):
    """Of `run` in bf16, against f32. Returns its result."""
    exact, expected = gradient(hone, hone, job)
    result, actual = gradient(hone, run, job, options=("--precision", "bf16"))
    assert loss_of(result) == pytest.approx(loss_of(exact), rel=0.01)
    for name, tensor in expected.items():
        assert np.vdot(actual[name], tensor) > 0.99 * np.linalg.norm(actual[name]) * np.linalg.norm(tensor)
    return result


def assert_same_text(hone, run, *options):
    ask = ["run", "-m", "model.gguf", "--lora", "start.gguf", "-p", "Once", "--temp", 0, "-n", 24, *options]
    expected = hone(*ask).stdout
    assert len(expected) > 8
    result = run(*ask)
    assert result.stdout == expected
    return result
