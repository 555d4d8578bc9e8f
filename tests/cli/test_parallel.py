"""One model on several devices, and one run on several ranks. Both must give what one device does."""

import json
import os
import shutil
import signal
import subprocess

import pytest
import tiny_models
from same_results import assert_same_gradient, assert_same_text, write_job
from training_data import assert_close, difference, id_rows, tensors, write_rows

LAYERS = 4


@pytest.fixture
def job(hone):
    return write_job(hone.folder, layers=LAYERS)


def on_devices(hone, *devices):
    plugins = hone.program.parents[1] / "tests" / "support"
    config = {"plugin_dirs": [str(plugins)], "devices": list(devices)}
    (hone.folder / "devices.json").write_text(json.dumps(config))
    return lambda *arguments: hone(*arguments, "--config", "devices.json")


def gpu(index=0, **keys):
    return {"plugin": "pretend", "index": index, **keys}


SPLITS = [[gpu()], [gpu(layers=1)], [{"plugin": "cpu", "layers": 1}, gpu(), gpu(1)]]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("devices", SPLITS)
def test_a_split_model_gives_one_devices_gradient(hone, job, devices, full):
    assert_same_gradient(hone, on_devices(hone, *devices), job, full)


@pytest.mark.parametrize("devices", SPLITS)
def test_a_split_model_generates_the_same_text(hone, job, devices):
    assert_same_text(hone, on_devices(hone, *devices))


def layers(result):
    return [line["layers"] for line in result.events("placement")]


def test_a_dry_run_shows_the_placement_and_writes_nothing(hone, job):
    run = on_devices(hone, gpu())
    result = run(*job, "--dry-run", "-ngl", 3)
    assert layers(result) == [3, 1]
    assert all(line["memory_bytes"] > 0 for line in result.lines)
    assert not list(hone.folder.glob("out*"))
    assert layers(run("devices", "-m", "model.gguf", "-ngl", 1, "--json")) == [1, 3]


def test_gpus_share_layers_by_their_free_memory(hone, job):
    assert layers(on_devices(hone, gpu(free=3e7), gpu(1, free=1.1e7))(*job, "--dry-run")) == [3, 1, 0]


def test_layers_that_fit_no_gpu_go_to_the_cpu_and_the_user_is_told(hone, job):
    seen = set()
    for free in range(100_000, 3_000_000, 200_000):
        result = on_devices(hone, gpu(free=free))(*job, "--dry-run")
        on_gpu, on_cpu = layers(result)
        assert on_gpu + on_cpu == LAYERS
        assert (f"{on_cpu} of {LAYERS} layers do not fit" in result.err) == (on_cpu > 0)
        seen.add(on_gpu)
    assert seen > {0, LAYERS}


def test_a_gpu_takes_larger_passes_than_a_cpu_where_they_fit_with_room_to_spare(hone, job):
    def passes(run, *options):
        return run("inspect", "-m", "model.gguf", "-c", 64, "-b", 4096, "--json", *options).lines[-1]

    on_gpu = on_devices(hone, gpu())
    roomy = passes(on_gpu)
    tight = passes(on_gpu, "--memory", roomy["memory_bytes"])
    assert passes(hone)["pass_tokens"] == 1024
    assert (roomy["pass_tokens"], tight["pass_tokens"], tight["recomputed_blocks"]) == (4096, 2048, 0)


def test_a_gpu_that_others_use_recomputes_and_gives_the_same_bits(hone, job):
    def train(**keys):
        run = on_devices(hone, gpu(layers=LAYERS, **keys))
        need = run(*job, "--dry-run").events("placement")[0]["memory_bytes"]
        run(*job, "--steps", 2, "--overwrite")
        return need, (hone.folder / "out.gguf").read_bytes()

    need, expected = train()
    less, actual = train(free=need)
    assert less < need
    assert actual == expected


def test_each_gpus_forecast_counts_its_optimizer_moments(hone, job):
    def needs(optimizer):
        result = on_devices(hone, gpu(layers=2), gpu(1))(
            *job, "--dry-run", "--full", "--optimizer", optimizer
        )
        return [line["memory_bytes"] for line in result.events("placement")[:2]]

    weights = sum(tensor.size for tensor in tensors(hone.folder / "model.gguf").values())
    moments = [adamw - sgd for adamw, sgd in zip(needs("adamw"), needs("sgd"), strict=True)]
    assert min(moments) > 0
    assert sum(moments) == pytest.approx(8 * weights, rel=0.01)


SHORT_RUN = ["--steps", 6, "-b", 48, "--save-every", 2, "--overwrite"]


@pytest.mark.parametrize("lose", ["0", "3", "100", "200", "260", "260 0 30", "380"])
def test_a_run_whose_device_is_lost_goes_on_to_the_same_bits(hone, job, lose):
    def train(**keys):
        result = on_devices(hone, gpu(**keys))(*job, *SHORT_RUN)
        metrics = map(json.loads, (hone.folder / "out.metrics.jsonl").read_text().splitlines())
        losses = [line["loss"] for line in metrics if line["event"] == "step"]
        return result.err.count("Opening the device again"), losses, (hone.folder / "out.gguf").read_bytes()

    _, losses, adapter = train()
    assert train(lose=lose) == (len(lose.split()), losses, adapter)


def test_a_device_that_is_lost_again_and_again_ends_the_run_with_a_checkpoint(hone, job):
    on_devices(hone, gpu())(*job, *SHORT_RUN)
    expected = (hone.folder / "out.gguf").read_bytes()
    on_devices(hone, gpu(lose="260 0 0 0"))
    message = hone.fails(*job, *SHORT_RUN, "--config", "devices.json")
    assert "the device was lost. Add --resume to the same command to go on from out.checkpoint" in message
    resumed = on_devices(hone, gpu())(*job, *SHORT_RUN[:-1], "--resume")
    assert resumed.events("step")[0]["step"] == 3
    assert (hone.folder / "out.gguf").read_bytes() == expected


def test_a_run_from_a_gpu_resumes_on_the_cpu_in_smaller_passes(hone, job):
    write_rows(hone.folder / "data.jsonl", id_rows([40] * 60))
    large = [*job, "--steps", 4, "-b", 2048, "--save-every", 1]
    on_devices(hone, gpu(lose="400 0 0 0"))
    hone.fails(*large, "--config", "devices.json")
    assert hone(*large, "--resume").events("step")[0]["step"] > 1


def test_under_a_launcher_hone_does_not_train_copies_into_one_file(hone, job, tmp_path):
    for name in ("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"):
        # A copy of the libraries, with the CPU's plugin alone beside them.
        build, lib = hone.program.parents[1], tmp_path / name
        shutil.copytree(
            build / "plugins" / "cpu",
            lib / "hone" / "plugins-1",
            ignore=lambda _, all: set(all) - {"hone-cpu.so"},
        )
        shutil.copy(build / "core" / "libhone.so.0", lib)
        message = hone.fails(*job, env={name: "2", "LD_LIBRARY_PATH": str(lib)})
        assert 'need hone\'s "mpi" plugin' in message
        assert not list(hone.folder.glob("out*"))


class Ranks:
    """Runs the program under mpirun, as `hone` runs it alone."""

    def __init__(self, hone, count):
        if not (hone.program.parents[1] / "plugins" / "mpi").is_dir():
            pytest.skip("the MPI plugin is not built")
        self.hone, self.count = hone, count
        self.mpirun = type(hone)(hone.folder)
        self.mpirun.program = "mpirun"
        # Ranks meet in shared memory. Open MPI does not free all that it allocates.
        self.mpirun.env |= {
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
        }
        self.mpirun.env["ASAN_OPTIONS"] += ":detect_leaks=0"
        self.launch = ["--allow-run-as-root", "--oversubscribe", "-n", count, hone.program]

    def __call__(self, *arguments, **keywords):
        return self.mpirun(*self.launch, *arguments, **keywords)


@pytest.mark.parametrize(("count", "rows", "full"), [(2, 5, False), (3, 5, True), (3, 2, False)])
def test_ranks_give_one_ranks_gradient_with_unequal_and_empty_shares(hone, job, count, rows, full):
    write_rows(hone.folder / "data.jsonl", id_rows([40, 9, 23, 31, 5][:rows]))
    assert_same_gradient(hone, Ranks(hone, count), job, full)


def test_ranks_sum_gradients_that_are_in_a_devices_own_memory(hone, job):
    on_devices(hone, {"plugin": "pretend", "layers": 2})
    assert_same_gradient(hone, lambda *arguments: Ranks(hone, 2)(*arguments, "--config", "devices.json"), job)


@pytest.mark.parametrize(
    ("option", "words"), [("-m", "model's checksum"), ("-f", "training data's checksum")]
)
def test_ranks_with_different_files_refuse_to_start(hone, job, option, words):
    tiny_models.write_model(hone.folder / "other-m", layers=LAYERS, seed=7)
    write_rows(hone.folder / "other-f", id_rows([40, 9, 23, 31, 5], seed=7))
    other = list(job)
    other[job.index(option) + 1] = "other" + option
    result = Ranks(hone, 1)(*job, ":", "-n", 1, hone.program, *other, status=1)
    assert f"the ranks differ in the {words}" in result.err
    assert not list(hone.folder.glob("out*"))


def test_ranks_that_split_the_layers_differently_refuse_to_start(hone, job):
    on_devices(hone, gpu())
    split = [*job, "--config", "devices.json", "-ngl"]
    result = Ranks(hone, 1)(*split, 1, ":", "-n", 1, hone.program, *split, 3, status=1, timeout=30)
    assert "the ranks differ in how many layers" in result.err


def signal_a_rank(ranks, arguments, number):
    """Signals the last rank a few steps into a run that is far from its end, and waits for the job."""
    with ranks.mpirun.start(*ranks.launch, *arguments) as process:
        try:
            for _ in range(6):
                assert b'"step"' in process.stdout.readline()
            children = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
            os.kill(int(children[-1]), number)
            message = process.communicate(timeout=20)[1].decode()
        finally:
            process.terminate()
    assert process.returncode != 0
    assert not (ranks.hone.folder / "out.gguf").exists()
    return message


@pytest.mark.parametrize(("number", "count"), [(signal.SIGKILL, 1), (signal.SIGTERM, 3)])
def test_a_run_that_loses_a_rank_ends_and_resumes_with_another_count(hone, job, number, count):
    run = [
        *job,
        "--steps",
        400,
        "--save-every",
        4,
        "--precision",
        "f32",
        "--lr",
        1e-5,
        "--lora",
        "start.gguf",
    ]
    hone(*run)
    start = tensors(hone.folder / "start.gguf")
    expected = difference(start, tensors(hone.folder / "out.gguf"))
    for path in hone.folder.glob("out*"):
        path.unlink()
    message = signal_a_rank(Ranks(hone, 2), run, number)
    assert ("add --resume" in message) == (number == signal.SIGTERM)
    steps = Ranks(hone, count)(*run, "--resume").events("step")
    assert steps[0]["step"] > 4 and steps[-1]["step"] == 400
    assert_close(difference(start, tensors(hone.folder / "out.gguf")), expected, 1e-3)


def test_a_failure_of_the_leading_rank_alone_ends_the_job(hone, job):
    ranks = Ranks(hone, 2)
    with ranks.mpirun.start(*ranks.launch, *job, "--steps", 100_000, "--save-every", 50) as process:
        try:
            assert b'"step"' in process.stdout.readline()
            (hone.folder / "folder").mkdir()
            (hone.folder / "link").symlink_to("folder")
            (hone.folder / "link").rename(hone.folder / "out.checkpoint")
            message = process.communicate(timeout=20)[1].decode()
        finally:
            process.terminate()
    assert process.returncode == 1 and "not a folder" in message
