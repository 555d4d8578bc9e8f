"""What was trained is by default asked as it was in training, whichever way it has been saved."""

import pytest
from tiny_models import CHATML, read_gguf, write_model
from training_data import chat_rows, write_rows

TEMPLATE = "{{ mood | default('calm') | tojson }}" + CHATML
KEY = "tokenizer.chat_template"


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_model(tmp_path / "model.gguf", keys={KEY: TEMPLATE, KEY + ".tool_use": CHATML})
    write_rows(tmp_path / "data.jsonl", chat_rows(4))


def train(hone, *options):
    hone("train", "-m", "model.gguf", "-f", "data.jsonl", "--steps", 1, "--lr", 0, "--json", *options)


def ask(hone, *options):
    done = hone("run", *options, "-p", "hi", "-n", 4, "--temp", 0, "--precision", "f32", "--json").done
    return done["prompt_tokens"], done["ids"]


@pytest.mark.parametrize(
    "options",
    [
        ["--raw"],
        ["--template-var", "mood=False"],
        ["--template-var", "mood=x", "--template-var", 'mood=say "%}"\n\\é'],
        ["--template-var", 'mood={"a": {"b": [1.0, null]}}'],
    ],
)
def test_variables_and_raw_prompts_become_the_results_defaults(hone, options):
    train(hone, *options, "-o", "lora.gguf")
    train(hone, *options, "--full", "-o", "full.gguf")
    train(hone, "--lora", "lora.gguf", "-o", "more.gguf")
    hone("convert", "-m", "model.gguf", "--lora", "lora.gguf", "-o", "peft")
    hone("merge", "-m", "model.gguf", "--lora", "lora.gguf", "--type", "F32", "-o", "merged.gguf")
    expected = ask(hone, "-m", "model.gguf", *options)
    assert expected != ask(hone, "-m", "model.gguf")
    for adapter in ("lora.gguf", "more.gguf", "peft"):
        assert ask(hone, "-m", "model.gguf", "--lora", adapter) == expected
    for model in ("full.gguf", "merged.gguf"):
        assert ask(hone, "-m", model) == expected


def test_a_raw_adapter_is_still_evaluated_on_messages_through_the_models_template(hone):
    train(hone, "--raw", "-o", "lora.gguf")
    turns = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]
    write_rows(hone.folder / "chat.jsonl", [{"messages": turns}])
    evaluate = ["eval", "-m", "model.gguf", "-f", "chat.jsonl", "--json"]
    assert hone(*evaluate, "--lora", "lora.gguf").done["base_loss"] == hone(*evaluate).done["loss"]


def test_a_variable_that_is_given_overrides_the_trained_one(hone):
    train(hone, "--template-var", "mood=cheerful", "-o", "lora.gguf")
    given = ["-m", "model.gguf", "--template-var", "mood=sad"]
    assert ask(hone, *given, "--lora", "lora.gguf") == ask(hone, *given)


def test_raw_training_on_plain_text_keeps_the_models_templates(hone):
    (hone.folder / "text.txt").write_text("Once upon a time. " * 9)
    hone("train", "-m", "model.gguf", "-f", "text.txt", "--raw", "--full", "--steps", 1, "-o", "full.gguf")
    assert {KEY, KEY + ".tool_use"} <= read_gguf(hone.folder / "full.gguf")[0].keys()


def test_a_model_trained_with_another_template_loses_the_old_ones_variant(hone):
    train(hone, "--full", "--chat-template", "zephyr", "-o", "full.gguf")
    assert KEY + ".tool_use" not in read_gguf(hone.folder / "full.gguf")[0]
