"""hone bench."""

import time

import pytest
from tiny_models import write_model


def test_it_times_training_prompts_and_generation(hone):
    model = write_model(hone.folder / "m.gguf")
    start = time.monotonic()
    result = hone("bench", "-m", model, "-c", 32, "-b", 64, "-n", 5, "--depth", 70, "--steps", 2, "--json")
    seconds = time.monotonic() - start
    rounds = [(line["event"], line["tokens"], line["rounds"]) for line in result.lines]
    assert rounds == [("train", 64, 2), ("prompt", 32, 2), ("generate", 5, 2)]
    assert sum(2 * line["tokens"] / line["tokens_per_second"] for line in result.lines) < seconds
    assert all(line["best_tokens_per_second"] >= line["tokens_per_second"] for line in result.lines)
    assert [path.name for path in hone.folder.iterdir()] == ["m.gguf"]


def test_full_training_of_a_made_up_model_holds_its_weights_four_times(hone):
    options = "bench", "--shape", "tiny-qwen2", "--test", "train", "--full", "-c", 8, "--steps", 1
    (line,) = hone(*options, "--json").lines
    assert line["peak_bytes"] > 4 * 4 * 50304 * 96 < line["forecast_bytes"]
    assert "--memory" in hone.fails(*options, "--memory", "20M")


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("", 2, "either -m MODEL or --shape NAME"),
        ("-m m.gguf --type F16", 2, "--type goes with --shape"),
        ("--shape qwen3", 1, "qwen3-0.6b"),
        ("--shape tiny-llama --type Q9", 1, "Q4_K_M"),
    ],
)
def test_a_wrong_choice_of_model_lists_the_right_ones(hone, options, status, words):
    assert words in hone.fails("bench", *options.split(), status=status)
