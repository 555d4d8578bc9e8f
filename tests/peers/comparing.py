"""The same results from hone, from PyTorch and from llama.cpp, in forms that can be compared."""

import copy
import subprocess

import numpy as np
import peft
import reference
import tiny_models
import torch
from training_data import id_rows, labelled, write_rows

TOLERANCE = 1e-3
RATE = 256  # large, so that a step is not lost in the rounding of its weight
TEXT = "The quick brown fox jumps over them all."
IDS = reference.build_tokenizer()(TEXT).input_ids
ROWS = id_rows([23, 11, 37])


def distance(actual, expected):
    assert actual.shape == expected.shape and np.linalg.norm(expected) > 0
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_all_close(actual, expected):
    assert sorted(actual) == sorted(expected)
    distances = {name: distance(actual[name], expected[name]) for name in expected}
    assert all(value < TOLERANCE for value in distances.values()), distances


# ---- PyTorch ----


def adapt(model, targets="all-linear", seed=1, **settings):
    """A copy of the model with an adapter that has no zeros in it."""
    torch.manual_seed(seed)
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": targets} | settings)
    adapted = peft.get_peft_model(copy.deepcopy(model), config)
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.normal_(std=0.05)
    return adapted


def torch_logits(model, ids=IDS):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


def torch_backward(model, rows=ROWS):
    """The mean loss of rows that are each computed alone. It leaves the gradients in the model."""
    count = sum(map(labelled, rows))
    total = 0.0
    for row in rows:
        logits = model(torch.tensor([row["input_ids"]])).logits[0, :-1]
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(row["labels"][1:]), reduction="sum")
        (loss / count).backward()
        total += loss.item()
    return total / count


def gguf_factors(adapted, of=lambda parameter: parameter):
    """The adapter's tensors, or something of each, as llama.cpp's converter names and arranges them."""
    factors = {}
    for name, parameter in adapted.named_parameters():
        module, is_factor, factor = name.removeprefix("base_model.model.").partition(".lora_")
        if is_factor:
            value, letter = of(parameter), factor.removeprefix("embedding_")[0].lower()
            value = value.T if factor.startswith("embedding_A") else value
            matrix = (
                "output.weight"
                if module == "lm_head"
                else reference.gguf_name(adapted.config, f"{module}.weight")
            )
            factors[f"{matrix}.lora_{letter}"] = reference.gguf_rows(
                adapted.config, module * (letter == "b"), value
            )
    return factors


def write_gguf_adapter(adapted, path):
    keys = {
        "general.architecture": reference.architecture_of(adapted.config),
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": float(adapted.peft_config["default"].lora_alpha),
    }
    return tiny_models.write_gguf(path, keys, gguf_factors(adapted))


# ---- hone ----


def hone_logits(hone, model, *adapters_and_scales, ids=IDS):
    """The logits of a packed pass, and those of passes through the KV cache."""
    probe = hone.program.parents[1] / "tests" / "model" / "logits"
    command = [probe, model, *map(str, adapters_and_scales)]
    process = subprocess.run(
        command, input=np.int32(ids).tobytes(), capture_output=True, env=hone.env, check=False
    )
    assert process.returncode == 0, process.stderr.decode()
    return np.frombuffer(process.stdout, np.float32).reshape(2, len(ids), -1)


def assert_logits(hone, expected, model, *adapters_and_scales, ids=IDS):
    packed, cached = hone_logits(hone, model, *adapters_and_scales, ids=ids)
    assert_all_close({"packed": packed, "cached": cached}, {"packed": expected, "cached": expected})


def hone_step(hone, model, *options, rows=ROWS, rate=RATE):
    """One plain step of SGD over all the rows, packed into one pass. Its loss, and the file that it wrote."""
    data, output = write_rows(hone.folder / "rows.jsonl", rows), hone.folder / "stepped.gguf"
    plain = "--steps 1 --optimizer sgd --schedule constant --warmup 0 --clip 0 --weight-decay 0 --val-split 0"
    whole = "-b 512 -ub 512 --precision f32 --json"
    result = hone(
        "train", "-m", model, "-f", data, "-o", output, "--lr", rate, *f"{plain} {whole}".split(), *options
    )
    (step,) = result.events("step")
    assert len(result.done["launches"]) == 1, "part of the step left its device"
    return step["loss"], output


def assert_step(hone, loss, before, gradients, model, *options, rows=ROWS):
    """hone's step from the tensors `before` has this loss, and moves every one along these gradients."""
    own_loss, output = hone_step(hone, model, *options, rows=rows)
    after = tiny_models.read_gguf(output)[1]
    assert abs(own_loss - loss) < TOLERANCE * loss
    moved = {name: (before[name] - after[name]) / RATE for name in after if not name.startswith("rope_")}
    assert_all_close(moved, gradients)


def assert_adapter_step(hone, adapted, model, adapter, rows=ROWS):
    loss = torch_backward(adapted, rows)
    gradients = gguf_factors(adapted, lambda parameter: parameter.grad)
    assert_step(hone, loss, gguf_factors(adapted), gradients, model, "--lora", adapter, rows=rows)


# ---- llama.cpp ----


def llama_logits(llama, folder, model, *options, text=TEXT):
    """The logits after the text's last token."""
    exact = "-t 1 -c 256 -ctk f32 -ctv f32 -fa off --no-warmup --save-logits"
    llama("debug", "-m", model, "-p", text, "--logits-output-dir", folder, *exact.split(), *options)
    return np.fromfile(folder / f"llamacpp-{model.stem}.bin", np.float32)
