"""What `hone train` computes. tests/peers holds it to PyTorch."""

import math
import re
import shlex
import subprocess

import numpy as np
import pytest
import tiny_models
from training_data import (
    GRADIENT_STEP,
    assert_close,
    chat_rows,
    difference,
    id_row,
    id_rows,
    labelled,
    random_ids,
    read_rows,
    tensors,
    write_rows,
)


@pytest.fixture
def model(tmp_path):
    return tiny_models.write_model(tmp_path / "model.gguf")


def train(hone, model, rows, *options, **keywords):
    data = write_rows(hone.folder / "data.jsonl", rows)
    return hone(
        "train", "-m", model, "-f", data, "-o", "out.gguf", "--overwrite", "--json", *options, **keywords
    )


def gradient(hone, model, rows, *options):
    """The loss of one step over all the rows, and its gradient at an adapter that has no zeros."""
    start = tiny_models.write_adapter(hone.folder / "start.gguf", model)
    (step,) = train(hone, model, rows, "--lora", start, "-b", 4096, *GRADIENT_STEP, *options).events("step")
    return step["loss"], difference(tensors(start), tensors(hone.folder / "out.gguf"))


def assert_same_as_each_row_alone(hone, model, rows):
    shares = np.array([labelled(row) for row in rows]) / sum(map(labelled, rows))
    losses, parts = zip(*(gradient(hone, model, [row]) for row in rows))
    loss, together = gradient(hone, model, rows, "-ub", 4096)
    assert loss == pytest.approx(shares @ losses, rel=1e-5)
    expected = {name: sum(share * part[name] for share, part in zip(shares, parts)) for name in together}
    assert_close(together, expected, 1e-4)


def test_only_rows_without_bos_have_their_first_tokens_computed_again(hone, model):
    def launches(first, precision):
        rows = [id_row([first, *random_ids(20, 0)])]
        return train(hone, model, rows, "--steps", 1, "--precision", precision).done["launches"]["cpu"]

    bos = tiny_models.END_OF_TEXT
    assert launches(bos, "int8") == launches(bos + 1, "f32") < launches(bos + 1, "int8")


def test_the_default_forward_is_int8_only_while_the_loss_is_known_to_be_high(hone, model):
    if "computes in int8" not in hone("devices").out:
        pytest.skip("this CPU has no int8")
    rows = [id_row(random_ids(20, 0))]

    def losses(*options):
        steps = train(hone, model, rows, "-c", 20, "-b", 20, "--val-split", 0, *options).events("step")
        return [step["loss"] for step in steps]

    still = ["--steps", 2, "--lr", 1e-30]
    default, int8 = losses(*still), losses(*still, "--precision", "int8")
    assert default[0] != default[1] == int8[0] == int8[1]

    losses("--steps", 100, "--lr", 0.02, "--targets", "all-linear,output")
    still += ["--lora", (hone.folder / "out.gguf").rename(hone.folder / "sure.gguf")]
    default, int8 = losses(*still), losses(*still, "--precision", "int8")
    assert int8[1] != default[1] == default[0] < 1


def test_passes_with_unequal_labels_give_the_gradient_of_one_pass(hone, model):
    rows = [id_row(random_ids(40, 0), 38), id_row(random_ids(33, 1), 1), id_row(random_ids(25, 2), 10, 15)]
    whole_loss, whole = gradient(hone, model, rows, "-ub", 4096)
    split_loss, split = gradient(hone, model, rows, "-c", 40, "-ub", 40)
    assert split_loss == pytest.approx(whole_loss, rel=1e-5)
    assert_close(split, whole, 1e-4)


def test_packed_rows_give_what_each_gives_alone(hone, model):
    assert_same_as_each_row_alone(hone, model, id_rows([31, 2, 17, 45]))


@pytest.mark.parametrize("family", ["llama", "gemma2"])  # whose window of 8 reaches into the prefix
def test_rows_that_begin_alike_give_what_each_gives_alone(hone, family):
    model = tiny_models.write_model(hone.folder / "model.gguf", family)
    system, table = random_ids(12, 0), random_ids(30, 1)
    rows = [
        id_row(system + random_ids(9, 2), 15),
        id_row(system + table + random_ids(5, 3), 43),
        id_row(system + table + random_ids(7, 4), 44, 47),
        id_row(system + table, 20),  # its labels begin inside what the others share
        id_row(system + table, 20),
    ]
    assert_same_as_each_row_alone(hone, model, rows)


def test_the_adapter_before_its_first_step_is_the_base_model(hone, model):
    train(hone, model, id_rows([20, 30]), "--steps", 0)
    done = hone("eval", "-m", model, "-f", "data.jsonl", "--lora", "out.gguf", "--json").done
    assert done["loss"] == done["base_loss"]


def test_each_epoch_meets_each_row_once_in_an_order_of_its_own(hone, model):
    lengths = list(range(20, 37))  # a step of 36 tokens holds one row, and its size says which

    def order(*options):
        result = train(
            hone, model, id_rows(lengths), "-c", 36, "-b", 36, "--epochs", 2, "--val-split", 0, *options
        )
        return [step["tokens"] for step in result.events("step")]

    shuffled = order()
    first, second = shuffled[: len(lengths)], shuffled[len(lengths) :]
    assert sorted(first) == sorted(second) == lengths
    assert lengths != first != second
    assert order() == shuffled != order("--seed", 1)
    assert order("--no-shuffle") == lengths * 2


def test_the_last_partial_step_of_an_epoch_is_taken(hone, model):
    result = train(hone, model, id_rows([16] * 5), "-c", 16, "-b", 32, "--epochs", 2)
    assert [step["tokens"] for step in result.events("step")] == [32, 32, 16] * 2


def test_the_thread_count_changes_no_bit(hone, model):
    def result(threads):
        train(hone, model, id_rows(range(20, 60, 4)), "--steps", 3, "-t", threads)
        return (hone.folder / "out.gguf").read_bytes()

    assert result(1) == result(3)


def test_a_batch_below_the_context_is_raised_and_says_so(hone, model):
    result = train(hone, model, id_rows([30, 30]), "-c", 64, "-b", 4, "-ub", 4, "--epochs", 1)
    assert "-b 4 is raised to 64" in result.err and "-ub 4 is raised to 64" in result.err
    assert [step["tokens"] for step in result.events("step")] == [60]


def test_a_text_shorter_than_the_context_trains_and_an_empty_one_is_refused(hone, model):
    (hone.folder / "short.txt").write_text("To be, or not to be")
    assert " --raw " in hone("train", "-m", model, "-f", "short.txt", "-c", 256, "--lr", 0.01).out
    _, *steps, _ = read_rows(hone.folder / "model-short-lora.metrics.jsonl")
    assert steps[-1]["loss"] < steps[0]["loss"]
    (hone.folder / "empty.txt").write_text("")
    assert "empty.txt" in hone.fails("train", "-m", model, "-f", "empty.txt")


def test_a_tied_matrix_is_saved_once(hone):
    model = tiny_models.write_model(hone.folder / "tied.gguf", tied=True)
    train(hone, model, id_rows([20]), "--full", *GRADIENT_STEP)
    before, after = tensors(model), tensors(hone.folder / "out.gguf")
    assert after.keys() == before.keys()
    assert all(change.any() for change in difference(before, after).values())


def test_activations_beyond_f16_train_at_the_default_precision(hone):
    large = np.random.default_rng(0).standard_normal((tiny_models.VOCABULARY, 64), np.float32) * 1e5
    changes = {"token_embd.weight": large}
    model = tiny_models.write_model(hone.folder / "gemma.gguf", "gemma3", tied=False, tensors=changes)
    plain, default = (
        train(hone, model, id_rows([30, 30]), "--steps", 2, "--precision", precision).events("step")[-1]
        for precision in ("f32", "auto")
    )
    assert default["loss"] == pytest.approx(plain["loss"], rel=0.01)
    assert 0 < default["gradient_norm"] < math.inf


@pytest.fixture
def poisoned(tmp_path, model):
    """A model for which the id 280 gives NaN, a good row, and a row with that id."""
    embedding = tensors(model)["token_embd.weight"].copy()
    embedding[280] = np.nan
    path = tiny_models.write_model(tmp_path / "poisoned.gguf", tensors={"token_embd.weight": embedding})
    return path, id_row(random_ids(16, 0)), id_row([280, *random_ids(15, 1)])


ROW_BY_ROW = shlex.split("-c 16 -b 16 --epochs 1 --no-shuffle --schedule constant --warmup 0 --lr 0.01")


@pytest.mark.parametrize("precision", ["f32", "auto"])
def test_a_step_that_is_not_finite_changes_nothing(hone, poisoned, precision):
    model, good, bad = poisoned
    train(hone, model, [good, good], *ROW_BY_ROW, "--precision", precision)
    expected = (hone.folder / "out.gguf").read_bytes()
    result = train(hone, model, [good, bad, bad, good], *ROW_BY_ROW, "--precision", precision)
    assert [step.get("skipped", False) for step in result.events("step")] == [False, True, True, False]
    assert "step 2 is skipped" in result.err
    assert (hone.folder / "out.gguf").read_bytes() == expected


def test_several_such_steps_stop_the_run_with_the_last_good_weights(hone, poisoned):
    model, good, bad = poisoned
    train(hone, model, [good], *ROW_BY_ROW)
    expected = (hone.folder / "out.gguf").rename(hone.folder / "expected.gguf").read_bytes()
    result = train(hone, model, [good, bad, bad, bad, good], *ROW_BY_ROW, status=1)
    assert "stopped at step 4" in result.err and "out.latest.gguf" in result.err
    assert (hone.folder / "out.latest.gguf").read_bytes() == expected
    assert not (hone.folder / "out.gguf").exists()


def test_a_run_with_no_finite_step_fails(hone, poisoned):
    model, _, bad = poisoned
    assert "NaN" in train(hone, model, [bad], *ROW_BY_ROW, status=1).err


def test_the_best_adapter_is_kept_beside_the_last(hone, model):
    # Learning one row by heart helps with a row that is partly the same, until it hurts.
    ids = random_ids(24, 0)
    write_rows(hone.folder / "valid.jsonl", [id_row(ids[:12] + random_ids(12, 1))])
    options = shlex.split("--val-file valid.jsonl --val-every 2 --steps 40 --lr 0.01 --precision f32")
    result = train(hone, model, [id_row(ids)], *options)
    losses = {step["step"]: step["val_loss"] for step in result.events("step") if "val_loss" in step}
    assert list(losses) == list(range(2, 41, 2))
    assert result.done["best_step"] == min(losses, key=losses.get) < 40

    def evaluate(adapter):
        return hone(
            "eval", "-m", model, "-f", "valid.jsonl", "--lora", adapter, "--precision", "f32", "--json"
        ).done

    assert evaluate("out.best.gguf")["loss"] == pytest.approx(min(losses.values()), rel=1e-5)
    assert evaluate("out.gguf")["loss"] == pytest.approx(result.done["val_loss"], rel=1e-5)
    assert evaluate("out.gguf")["base_loss"] == pytest.approx(result.done["first_val_loss"], rel=1e-5)


def test_a_large_validation_file_is_sampled(hone, model):
    write_rows(hone.folder / "valid.jsonl", id_rows([200] * 200))
    result = train(hone, model, id_rows([20]), "--val-file", "valid.jsonl", "--steps", 0)
    assert "fixed 163 of 200 sequences" in result.err  # 32,768 tokens


def test_events_go_to_standard_output_and_to_the_metrics(hone, model):
    result = train(hone, model, chat_rows(40), "--steps", 3)
    assert [line["event"] for line in result.lines] == ["step"] * 3 + ["done"]
    assert result.done["tokens_per_second"] > 0 and result.done["launches"]["cpu"] > 0
    start, *rest = read_rows(hone.folder / "out.metrics.jsonl")
    assert (start["event"], start["val_loss"], rest) == ("start", result.done["first_val_loss"], result.lines)


def test_a_model_and_a_file_are_enough_and_the_report_ends_with_a_command_that_works(hone):
    model = tiny_models.write_model(hone.folder / "it's a $model `x`.gguf")
    write_rows(hone.folder / "my chats.jsonl", chat_rows(60))
    result = hone("train", "-m", model.name, "-f", "my chats.jsonl")
    assert (hone.folder / "it's a $model `x`-my chats-lora.gguf").exists()
    for words in ("rank 16 and alpha 32", "AdamW at 0.0002, cosine", "tokens/s", "left"):
        assert words in result.err
    before, after = map(float, re.search(r"Validation loss: (\S+) before, (\S+) after", result.out).groups())
    assert after < before
    for words in ("Training loss", "\nprompt   number ", "\nexpected ", "\nbefore ", "\nafter "):
        assert words in result.out
    command = result.out.splitlines()[-1] + " -n 2"
    subprocess.run(["sh", "-c", command], cwd=hone.folder, env=hone.env, check=True, capture_output=True)


def test_the_result_keeps_the_template_that_it_was_trained_with(hone, model):
    template = tiny_models.CHATML.replace("{% for", "Hi.{% for")
    (hone.folder / "mine.jinja").write_text(template)
    train(hone, model, chat_rows(4), "--steps", 1, "--chat-template", "mine.jinja")
    assert tiny_models.read_gguf(hone.folder / "out.gguf")[0]["tokenizer.chat_template"] == template


def test_training_goes_on_from_an_adapter_with_its_rank_and_alpha(hone, model):
    start = tiny_models.write_adapter(hone.folder / "start.gguf", model, rank=3, alpha=5)
    result = train(hone, model, id_rows([20]), "--lora", start, "--rank", 8, "--lr", 0, "--steps", 1)
    assert "not used with --lora" in result.err
    keys, factors = tiny_models.read_gguf(hone.folder / "out.gguf")
    assert keys["adapter.lora.alpha"] == 5
    assert not any(change.any() for change in difference(tensors(start), factors).values())


def test_a_new_model_gets_a_higher_rate_once(hone):
    sizes = {"vocabulary": 8192}  # a million parameters: enough for the two rates to differ
    model = tiny_models.write_model(hone.folder / "new.gguf", keys={"hone.untrained": True}, **sizes)
    parameters = sum(tensor.size for tensor in tensors(model).values())

    def rate():
        return train(hone, model, id_rows([20]), "--steps", 1, "--full").events("step")[0]["lr"]

    assert "add --full" in train(hone, model, id_rows([20]), "--steps", 1).err
    assert rate() == 0.25 / 64
    (hone.folder / "out.gguf").replace(model)
    assert rate() == pytest.approx(2e-5 * 1e8 / parameters)


class TestMemory:
    @pytest.fixture
    def run(self, hone):
        model = tiny_models.write_model(hone.folder / "deep.gguf", layers=8, feed_forward=512)
        return lambda *options, **keywords: train(
            hone, model, id_rows([128] * 4), "--steps", 1, "-b", 512, "--rank", 2, *options, **keywords
        )

    def test_recomputing_changes_no_bit(self, hone, run):
        budget = run().done["forecast_bytes"] - 2_000_000
        expected = (hone.folder / "out.gguf").read_bytes()
        result = run("--memory", budget)
        assert "computed twice" in result.err and result.done["forecast_bytes"] <= budget
        assert (hone.folder / "out.gguf").read_bytes() == expected

    def test_the_forecast_is_within_a_tenth_of_the_peak(self, hone):
        if b"libasan" in hone.program.read_bytes():
            pytest.skip("the sanitizer has memory of its own")
        model = tiny_models.write_model(hone.folder / "wide.gguf", layers=6, feed_forward=4096)
        system = random_ids(100, 0)
        rows = [id_row(system + random_ids(100, i), 150) for i in range(1, 6)]
        done = train(hone, model, rows, "--steps", 1, "-b", 1024).done
        assert done["forecast_bytes"] == pytest.approx(done["peak_bytes"], rel=0.1)

    def test_the_peak_leaves_out_the_memory_of_the_program_that_started_hone(self, run):
        ballast = b"x" * (run().done["peak_bytes"] + 100_000_000)
        assert run().done["peak_bytes"] < len(ballast)

    def test_a_refusal_names_a_size_that_fits_in_smaller_passes(self, hone, run):
        refusal = run("--memory", "1M", status=1)
        assert "may use 1.0 MB" in refusal.err and not list(hone.folder.glob("out.*"))
        enough = re.search(r"--memory (\d+M)", refusal.err)[1]
        assert re.search(r"passes hold \d+ tokens, not 512", run("--memory", enough).err)
