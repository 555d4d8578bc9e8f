"""`hone eval`, and the example program."""

import math
import subprocess

import numpy as np
import pytest
import tiny_models
from training_data import chat_rows, id_rows, labelled, write_rows


@pytest.fixture(scope="module")
def tuned(module_hone):
    """The options that name a model and an adapter which has learned chat_rows."""
    model = tiny_models.write_model(module_hone.folder / "model.gguf")
    data, adapter = (
        write_rows(module_hone.folder / "chats.jsonl", chat_rows(8)),
        module_hone.folder / "a.gguf",
    )
    module_hone("train", "-m", model, "-f", data, "-o", adapter, "--steps", 200, "--lr", 0.003)
    return "-m", model, "--lora", adapter


def test_a_model_that_knows_nothing_is_as_perplexed_as_its_vocabulary_is_large(hone):
    zeros = {"output.weight": np.zeros((tiny_models.VOCABULARY, 64), np.float32)}
    model = tiny_models.write_model(hone.folder / "model.gguf", tensors=zeros)
    rows = id_rows([30, 7, 90])
    done = hone("eval", "-m", model, "-f", write_rows(hone.folder / "data.jsonl", rows), "--json").done
    assert done["loss"] == pytest.approx(math.log(tiny_models.VOCABULARY), rel=1e-5)
    assert done["perplexity"] == pytest.approx(tiny_models.VOCABULARY, rel=1e-4)
    assert done["labelled_tokens"] == sum(map(labelled, rows)) and "base_loss" not in done


def test_the_base_loss_is_that_of_the_model_alone(hone, tuned):
    data = write_rows(hone.folder / "data.jsonl", chat_rows(8))
    both = hone("eval", *tuned, "-f", data, "--json").done
    assert both["loss"] < both["base_loss"] == hone("eval", *tuned[:2], "-f", data, "--json").done["loss"]


def test_exact_matches_are_counted_in_the_order_of_the_file(hone, tuned):
    rows = chat_rows(8) * 17  # more than are answered at once
    rows[2] = rows[2] | {"completion": "ye"}
    rows[3] = rows[3] | {"completion": " no\n"}
    data = write_rows(hone.folder / "data.jsonl", [*rows, {"text": "no prompt here"}])
    result = hone("eval", *tuned, "-f", data, "--generate", "--json")
    answers = result.events("answer")
    assert [answer["line"] for answer in answers] == list(range(1, 137))
    assert [answer["text"] for answer in answers] == ["yes", "no"] * 68
    assert (result.done["prompts"], result.done["exact_matches"], result.done["base_exact_matches"]) == (
        136,
        135,
        0,
    )


def test_the_table_shows_base_and_tuned(hone, tuned):
    *_, base, after = hone(
        "eval", *tuned, "-f", write_rows(hone.folder / "data.jsonl", chat_rows(8)), "--generate"
    ).out.splitlines()
    assert base.startswith("base") and base.endswith("0 of 8 (0.0%)")
    assert after.startswith("tuned") and after.endswith("8 of 8 (100.0%)")


def test_generating_needs_prompts(hone, tuned):
    data = write_rows(hone.folder / "data.jsonl", [{"text": "no prompt here"}])
    assert "--generate needs rows with a prompt" in hone.fails("eval", *tuned, "-f", data, "--generate")


def test_self_extend_changes_the_loss_only_past_its_window(hone, tuned):
    data = write_rows(hone.folder / "data.jsonl", id_rows([60, 45]))

    def loss(*options):
        return hone("eval", *tuned, "-f", data, "--precision", "f32", "--json", *options).done["loss"]

    assert loss("-gan", 4, "-gaw", 64) == pytest.approx(loss(), rel=1e-5)
    assert loss("-gan", 4, "-gaw", 8) != pytest.approx(loss(), rel=1e-4)


@pytest.mark.parametrize("seconds", [0, 3600])
def test_the_example_trains_cancels_saves_and_answers(hone, tuned, seconds):
    example = hone.program.parents[1] / "examples" / "train"
    data = write_rows(hone.folder / "data.jsonl", chat_rows(8))
    command = [example, tuned[1], data, "adapter.gguf", "number 1 is b", str(seconds)]
    out = subprocess.run(command, cwd=hone.folder, env=hone.env, check=True, capture_output=True).stdout
    assert b"step 1: loss" in out and (b"step 2: loss" in out) == (seconds > 0) and b"answer: " in out
    done = hone("eval", *tuned[:2], "--lora", "adapter.gguf", "-f", data, "--json").done
    assert done["loss"] < done["base_loss"]
