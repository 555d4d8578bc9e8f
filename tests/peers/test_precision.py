"""The quality gate: the default precision gives the gradients and losses that --precision f32 does."""

import functools
import json
import shlex
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
import tiny_models
from gpus import on
from training_data import id_row, random_ids, write_rows

LEAST_COSINE = 0.99
TYPES = ["Q4_K_M", "Q8_0", "BF16"]
# The rate is large, so that a step is not lost in the rounding of its weight.
ONE_STEP = shlex.split("--optimizer sgd --lr 100 --clip 0 --weight-decay 0 --steps 1 --val-split 0")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "home.jsonl"
CHATS = [json.loads(line) for line in EXAMPLES.read_text().splitlines()]
PROSE = " ".join(topics["objects"].split() + topics["execmodel"].split() + topics["naming"].split())
TEXTS = [{"text": PROSE[start : start + 600]} for start in range(0, 12000, 600)]
HELD_OUT = {"chat": CHATS[-40:], "text": TEXTS[-8:]}


@pytest.fixture(scope="module")
def model_of(module_hone, real_model):
    @functools.cache
    def convert(weight_type):
        path = module_hone.folder / f"{weight_type}.gguf"
        module_hone("convert", "-m", real_model, "-o", path, "--type", weight_type)
        return path

    return convert


@pytest.fixture(scope="module")
def trained(module_hone, model_of):
    """An adapter that has learned both kinds of row, so that its gradients are small and uneven."""
    chats = write_rows(module_hone.folder / "chats.jsonl", CHATS[:80])
    texts = write_rows(module_hone.folder / "texts.jsonl", TEXTS[:10])
    options = shlex.split("-o trained.gguf --epochs 1 --lr 1e-3 -b 256 --val-split 0")
    module_hone("train", "-m", model_of("Q8_0"), "-f", chats, "-f", texts, *options)
    return module_hone.folder / "trained.gguf"


def gradient(hone, model, data, adapter, precision, isa="auto"):
    options = ["--precision", precision, *(["--lora", adapter] if adapter else []), *ONE_STEP, "-b", 256]
    hone(
        "train", "-m", model, "-f", data, "-o", "out.gguf", "--overwrite", *options, env={"HONE_CPU_ISA": isa}
    )
    after = tiny_models.read_gguf(hone.folder / "out.gguf")[1]
    if adapter:
        before = tiny_models.read_gguf(adapter)[1]
        parts = [before[name] - after[name] for name in sorted(after)]
    else:  # B starts at zero, which leaves A without a gradient
        parts = [-after[name] for name in sorted(after) if name.endswith("lora_b")]
    return np.concatenate([part.ravel() for part in parts]).astype(float)


def cosine_of(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))


def assert_gate(hone, model, rows, adapter=None, precision="int8"):
    """int8 is what the default comes to while the loss is high. A first step is taken as if it were low."""
    data = write_rows(hone.folder / "rows.jsonl", rows)
    exact = gradient(hone, model, data, adapter, "f32")
    # AVX2 rounds activations more coarsely than the other instruction sets do.
    has_avx2 = hone("devices", env={"HONE_CPU_ISA": "avx2"}, status=None).out.count(", avx2,")
    for isa in ["auto", "avx2"] if has_avx2 else ["auto"]:
        cosine = cosine_of(gradient(hone, model, data, adapter, precision, isa), exact)
        print(f"{isa}: cosine {cosine:.4f}")
        assert cosine >= LEAST_COSINE, isa


@pytest.mark.parametrize("kind", HELD_OUT)
@pytest.mark.parametrize("weight_type", TYPES)
def test_a_fresh_adapters_gradient_points_where_f32s_does(hone, model_of, weight_type, kind):
    assert_gate(hone, model_of(weight_type), HELD_OUT[kind])


@pytest.mark.parametrize("kind", HELD_OUT)
@pytest.mark.parametrize("weight_type", TYPES)
def test_a_trained_adapters_gradient_points_where_f32s_does(hone, model_of, trained, weight_type, kind):
    assert_gate(hone, model_of(weight_type), HELD_OUT[kind], trained, "auto" if kind == "chat" else "int8")


@pytest.mark.parametrize("row", [-3, -1])
def test_a_row_whose_first_token_is_a_poor_sink_passes_alone(hone, model_of, trained, row):
    """These begin in the middle of a word. Rounding that token, even to bf16, gives a cosine of 0.97 or 0.98."""
    assert_gate(hone, model_of("Q4_K_M"), [TEXTS[row]], trained)


def test_a_gpus_default_precision_points_where_the_cpus_f32_does(hone, model_of, trained):
    step = model_of("Q4_K_M"), write_rows(hone.folder / "rows.jsonl", CHATS[-1:]), trained
    fast = gradient(on(hone, "sm_90", blas=1), *step, "auto")
    assert cosine_of(fast, gradient(hone, *step, "f32")) >= LEAST_COSINE


@pytest.mark.parametrize("variant", ["llama-wide", "gemma2"])
def test_the_gradient_on_random_weights_points_where_f32s_does(hone, tiny, variant):
    assert_gate(hone, tiny(variant).gguf, [id_row(random_ids(60, seed)) for seed in range(4)])


@pytest.mark.parametrize("weight_type", TYPES)
def test_the_loss_is_within_half_a_percent_of_f32s(hone, model_of, trained, weight_type):
    chats, texts = (write_rows(hone.folder / f"{kind}.jsonl", rows) for kind, rows in HELD_OUT.items())
    command = ["eval", "-m", model_of(weight_type), "-f", chats, "-f", texts, "--lora", trained, "--json"]
    exact, fast = (hone(*command, "--precision", precision).done for precision in ("f32", "auto"))
    for loss in ("base_loss", "loss"):
        print(f"{loss}: {fast[loss] / exact[loss] - 1:+.2%}")
        assert fast[loss] == pytest.approx(exact[loss], rel=0.005)
