"""hone convert and hone merge."""

import json
import resource
import signal

import numpy as np
import pytest
import tiny_models
from tiny_models import read_gguf, write_adapter, write_model


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.gguf", tied=True)


@pytest.fixture
def adapter(tmp_path, model):
    return write_adapter(tmp_path / "adapter.gguf", model)


def update(adapter, name):
    keys, factors = read_gguf(adapter)
    a, b = factors[f"{name}.lora_a"], factors[f"{name}.lora_b"]
    return keys["adapter.lora.alpha"] / len(a) * b @ a


def merge(hone, *arguments):
    done = hone("merge", *arguments, "-o", "merged.gguf", "--json").done
    return done, *read_gguf(hone.folder / "merged.gguf")


@pytest.mark.parametrize("through_folder", [False, True])
def test_a_merge_adds_each_adapter_at_its_scale(hone, tmp_path, model, adapter, through_folder):
    other = write_adapter(tmp_path / "other.gguf", model, seed=2, rank=3, alpha=5)
    if through_folder:
        hone("convert", "-m", model, "-o", "folder")
    base = "folder" if through_folder else model
    done, _, merged = merge(hone, "-m", base, "--lora", adapter, "--lora-scaled", other, -0.5)
    weights = read_gguf(model)[1]
    assert merged.keys() == weights.keys()
    for name, weight in weights.items():
        if name.startswith("blk.") and weight.ndim == 2:
            weight = weight + update(adapter, name) - 0.5 * update(other, name)
        np.testing.assert_allclose(merged[name], weight, atol=1e-6, err_msg=name)
    assert done["drift"] < 1e-6 and done["base_drift"] > 1e-2 and done["agreement"] == 1


@pytest.mark.parametrize("base_type", ["Q4_0", "Q8_0", "BF16"])
def test_a_default_merge_keeps_an_update_that_the_base_type_would_round_away(hone, model, adapter, base_type):
    hone("convert", "-m", model, "-o", "base.gguf", "--type", base_type)
    hone("convert", "-m", "base.gguf", "-o", "exact.gguf", "--type", "F32")
    name, scale = "blk.1.ffn_up.weight", 0.005
    _, _, merged = merge(hone, "-m", "base.gguf", "--lora-scaled", adapter, scale)
    change, wanted = (
        merged[name] - read_gguf(hone.folder / "exact.gguf")[1][name],
        scale * update(adapter, name),
    )
    assert np.vdot(change, wanted) / np.vdot(wanted, wanted) == pytest.approx(1, abs=0.02)
    assert merged["token_embd.weight"] == read_gguf(hone.folder / "base.gguf")[1]["token_embd.weight"]


def test_a_merge_that_rounds_the_update_away_says_so(hone, model, adapter):
    hone("convert", "-m", model, "-o", "base.gguf", "--type", "Q4_0")
    arguments = "-m", "base.gguf", "--lora-scaled", adapter, 0.05, "-o", "merged.gguf", "--json"
    result = hone("merge", *arguments, "--type", "q4_0")
    assert result.done["drift"] > result.done["base_drift"] / 2 and "without --type" in result.err
    assert "without --type" not in hone("merge", *arguments, "--type", "F16").err


def test_an_update_to_one_of_two_tied_matrices_unties_them(hone, tmp_path, model):
    random = np.random.default_rng(0)
    shapes = {"output.weight.lora_a": (4, 64), "output.weight.lora_b": (tiny_models.VOCABULARY, 4)}
    factors = {name: random.standard_normal(shape, "f4") / 8 for name, shape in shapes.items()}
    adapter = write_adapter(tmp_path / "head.gguf", model, tensors=factors)
    done, _, merged = merge(hone, "-m", model, "--lora", adapter)
    embedding = read_gguf(model)[1]["token_embd.weight"]
    np.testing.assert_array_equal(merged["token_embd.weight"], embedding)
    np.testing.assert_allclose(
        merged["output.weight"], embedding + update(adapter, "output.weight"), atol=1e-6
    )
    assert done["drift"] < 1e-6
    hone("merge", "-m", model, "--lora", adapter, "-o", "folder")
    assert json.loads((tmp_path / "folder/config.json").read_text())["tie_word_embeddings"] is False


def test_a_merge_carries_the_template_of_training(hone, tmp_path, model, adapter):
    key, own = "tokenizer.chat_template", "{{ messages[0]['content'] }}"
    first = write_adapter(tmp_path / "first.gguf", model, keys={key: own})
    second = write_adapter(tmp_path / "second.gguf", model, keys={key: own + "!"})
    assert merge(hone, "-m", model, "--lora", adapter)[1][key] == tiny_models.CHATML
    assert merge(hone, "-m", model, "--lora", adapter, "--lora", first)[1][key] == own
    both = "-m", model, "--lora", first, "--lora", second
    assert "--chat-template" in hone.fails("merge", *both, "-o", "merged.gguf")
    assert "<|im_start|>" in merge(hone, *both, "--chat-template", "chatml")[1][key]


def test_an_adapter_survives_the_way_through_peft(hone, model, adapter):
    hone("convert", "-m", model, "--lora", adapter, "-o", "peft")
    hone("convert", "-m", model, "--lora", "peft", "-o", "back.gguf")
    assert {path.name for path in (hone.folder / "peft").iterdir()} >= {"adapter_config.json"}
    before, after = read_gguf(adapter)[1], read_gguf(hone.folder / "back.gguf")[1]
    assert before.keys() == after.keys()
    assert all(np.array_equal(before[name], after[name]) for name in before)


def test_quantising_gives_the_same_bytes_on_any_number_of_threads(hone, tmp_path):
    model = write_model(tmp_path / "model.gguf", width=256, layers=1)
    for threads in (1, 3):
        hone("convert", "-m", model, "-o", f"{threads}.gguf", "--type", "Q4_K_M", "-t", threads)
    assert (tmp_path / "1.gguf").read_bytes() == (tmp_path / "3.gguf").read_bytes()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("convert -o model.gguf", "also an input"),
        ("merge --lora adapter.gguf -o link.gguf", "also an input"),
        ("convert --lora adapter.gguf -o model.gguf", "also an input"),
        ("convert -o .", "new or empty folder"),
        ("convert --lora adapter.gguf -o .", "new or empty folder"),
        ("convert -o missing/out.gguf", "cannot write missing/out.gguf"),
        ("convert -o out.gguf --type Q9", "Q4_K_M"),
        ("convert -o out --type Q8_0", "ends in .gguf"),
        ("merge --lora-scaled adapter.gguf 1e6 -o out.gguf --type F16", "too large for F16"),
        ("merge --lora-scaled adapter.gguf 1e6 -o out --type F16", "too large for F16"),
    ],
)
def test_a_refused_export_changes_nothing(hone, tmp_path, model, adapter, arguments, words):
    (tmp_path / "link.gguf").symlink_to(adapter)
    before = contents(tmp_path)
    assert words in hone.fails(*arguments.split(), "-m", model)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("output", ["earlier.gguf", "folder"])
def test_a_full_disk_changes_nothing(hone, tmp_path, model, output):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    (tmp_path / "earlier.gguf").write_text("an earlier result")
    before = contents(tmp_path)
    assert "cannot write" in hone.fails("convert", "-m", model, "-o", output, preexec_fn=limit_file_size)
    assert contents(tmp_path) == before


def test_a_merge_without_an_adapter_is_wrong_usage(hone, model):
    assert "--lora" in hone.fails("merge", "-m", model, "-o", "out.gguf", status=2)
