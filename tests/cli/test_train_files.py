"""Checkpoints, resuming, and the files of earlier runs."""

import os
import random
import resource
import signal
import time

import pytest
import tiny_models
from training_data import id_rows, read_rows, write_rows

STEPS = 24
COMMAND = f"train -m model.gguf -f data.jsonl -o out.gguf --json --steps {STEPS} -b 96 --lr 0.01".split()
VALIDATED = [*COMMAND, "--val-split", "0.2", "--val-every", "5"]


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    tiny_models.write_model(tmp_path / "model.gguf")
    write_rows(tmp_path / "data.jsonl", id_rows(range(20, 45)))


def files(hone):
    return {path.name: path.read_bytes() for path in hone.folder.glob("out*")}


def outcome(hone):
    """What a finished run left, without what depends on time. Its files are then removed."""
    steps = [line for line in read_rows(hone.folder / "out.metrics.jsonl") if line["event"] == "step"]
    found = files(hone) | {"out.metrics.jsonl": [(step["step"], step["loss"]) for step in steps]}
    for name in found:
        (hone.folder / name).unlink()
    return found


def stop(hone, *command, by=signal.SIGINT):
    """Stops a run after one step. Its output is a full pipe, so it waits there for the signal."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    for size in (4096, 1):
        try:
            while os.write(writer, b"\n" * size):
                pass
        except BlockingIOError:
            pass
    os.set_blocking(writer, True)
    metrics = hone.folder / "out.metrics.jsonl"

    def steps_done():
        return metrics.read_text().count('"event":"step"') if metrics.exists() else 0

    wanted = steps_done() + 1
    with hone.start(*command, stdout=writer) as process, open(reader, "rb") as output:
        os.close(writer)
        while steps_done() < wanted and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(by)
        process.send_signal(by)  # as timeout(1) does
        output.read()
        return process.wait(), process.stderr.read().decode()


@pytest.mark.parametrize("options", [[], ["--full"], ["--optimizer", "sgd"]])
def test_a_run_in_bursts_gives_the_same_bits(hone, options):
    hone(*VALIDATED, *options)
    expected = outcome(hone)
    assert expected.keys() == {"out.gguf", "out.best.gguf", "out.metrics.jsonl"}
    for burst in range(6):  # past a validation
        by = (signal.SIGINT, signal.SIGTERM)[burst % 2]
        status, message = stop(hone, *VALIDATED, *options, *["--resume"][:burst], by=by)
        assert status == 1 and f"after step {burst + 1} of {STEPS}" in message and "--resume" in message
    assert hone(*VALIDATED, *options, "--resume").events("step")[0]["step"] == 7
    assert outcome(hone) == expected


def test_kills_at_random_moments_lose_at_most_the_steps_since_the_checkpoint(hone):
    command = [*VALIDATED, "--save-every", "1", "--resume"]
    began = time.monotonic()
    hone(*command)
    step_seconds = (time.monotonic() - began) / STEPS
    expected = outcome(hone)
    chance, reached = random.Random(0), 0
    while reached < STEPS - 8:
        with hone.start(*command) as process:
            lines = [process.stdout.readline(), process.stdout.readline()]
            time.sleep(chance.uniform(0, step_seconds))
            process.kill()
            lines += process.stdout.readlines()
        steps = [int(line.split(b'"step":')[1].split(b",")[0]) for line in lines if b'"step":' in line]
        assert steps[0] >= reached  # at worst the last one again, if its checkpoint was not yet whole
        reached = steps[-1]
    hone(*command)
    found = outcome(hone)
    assert {name: found[name] for name in expected} == expected


def test_a_full_disk_damages_nothing(hone):
    hone(*COMMAND)
    expected = outcome(hone)["out.gguf"]
    (hone.folder / "out.gguf").write_bytes(b"an earlier result")
    stop(hone, *COMMAND)
    before = files(hone)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(expected) // 2,) * 2)

    for options in (["--save-every", 1], []):  # it fills at a checkpoint, and at the result
        assert "cannot write out." in hone.fails(*COMMAND, "--resume", *options, preexec_fn=limit)
        assert files(hone) | {"out.metrics.jsonl": None} == before | {"out.metrics.jsonl": None}
    hone(*COMMAND, "--resume")
    assert files(hone)["out.gguf"] == expected


def test_a_rerun_does_not_replace_an_unfinished_run_unless_told_to(hone):
    stop(hone, *COMMAND)
    before = files(hone)
    message = hone.fails(*COMMAND)
    assert "unfinished" in message and "--resume" in message and files(hone) == before
    assert len(hone(*COMMAND, "--overwrite").events("step")) == STEPS
    assert files(hone).keys() == {"out.gguf", "out.best.gguf", "out.metrics.jsonl"}


def test_resuming_refuses_changed_settings_data_and_model(hone):
    stop(hone, *COMMAND)
    before = files(hone)
    assert "--lr was 0.01 and has changed to 0.02" in hone.fails(*COMMAND, "--resume", "--lr", 0.02)
    for option, value in {"--seed": 5, "-b": 128, "--rank": 4, "--steps": 99, "--schedule": "linear"}.items():
        assert f"{option} was" in hone.fails(*COMMAND, "--resume", option, value)
    write_rows(hone.folder / "data.jsonl", id_rows(range(20, 45), seed=1))
    assert "training data's checksum was" in hone.fails(*COMMAND, "--resume")
    tiny_models.write_model(hone.folder / "model.gguf", seed=1)
    assert "model's checksum was" in hone.fails(*COMMAND, "--resume")
    assert files(hone) == before


def test_a_damaged_checkpoint_is_refused(hone):
    stop(hone, *COMMAND)
    path = hone.folder / "out.checkpoint"
    whole = path.read_bytes()

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    for damaged in (b"", whole[:20], whole[:-1], whole + b"\0", *map(flipped, (0, 15, 40, len(whole) // 2))):
        path.write_bytes(damaged)
        assert "out.checkpoint is damaged" in hone.fails(*COMMAND, "--resume")
    path.write_bytes(whole[:8] + b"\2" + whole[9:])
    assert "version 2" in hone.fails(*COMMAND, "--resume")


def test_resuming_a_finished_run_does_nothing(hone):
    done = hone(*COMMAND).done
    before = files(hone)
    again = hone(*COMMAND, "--resume")
    assert again.lines == [done] and "finished already" in again.err and files(hone) == before


def test_resuming_a_finished_run_with_other_settings_does_not_start_it_anew(hone):
    hone(*COMMAND)
    before = files(hone)
    assert "give it with --lora" in hone.fails(*COMMAND, "--resume", "--seed", 1)
    assert files(hone) == before


def test_a_finished_run_is_set_aside_and_not_lost(hone):
    hone(*COMMAND)
    first = files(hone)
    assert "kept as out.old-1.gguf" in hone(*COMMAND, "--seed", 1).err
    hone(*COMMAND, "--seed", 2)
    found = files(hone)
    assert {name: found[name.replace("out", "out.old-1")] for name in first} == first
    assert len({found[f"out{old}.gguf"] for old in ("", ".old-1", ".old-2")}) == 3


def test_two_runs_cannot_share_an_output(hone):
    with hone.start(*COMMAND, "--steps", 10**9) as first:
        first.stdout.readline()
        try:
            assert "another run is training into out.gguf" in hone.fails(*COMMAND)
        finally:
            first.kill()


@pytest.mark.parametrize("output", ["model.gguf", "data.jsonl", "start.gguf", "link.gguf", "valid.gguf"])
def test_an_output_that_is_an_input_is_refused(hone, output):
    tiny_models.write_adapter(hone.folder / "start.gguf", hone.folder / "model.gguf")
    (hone.folder / "link.gguf").symlink_to("model.gguf")
    write_rows(hone.folder / "valid.metrics.jsonl", id_rows([20]))
    options = ["--lora", "start.gguf", "--val-file", "valid.metrics.jsonl", "--overwrite"]
    assert "input" in hone.fails(*COMMAND, *options, "-o", output)


@pytest.mark.parametrize("output", ["missing/out.gguf", ".", "x" * 300])
def test_an_output_that_cannot_be_written_is_refused_before_the_data_is_read(hone, output):
    (hone.folder / "data.jsonl").unlink()
    assert "cannot write" in hone.fails(*COMMAND, "-o", output)


@pytest.mark.parametrize("options", [["--targets", "q,v"], ["--resume", "--overwrite"]])
def test_a_wrong_option_is_refused_before_the_data_is_read(hone, options):
    (hone.folder / "data.jsonl").unlink()
    assert options[0] in hone.fails(*COMMAND, *options)
