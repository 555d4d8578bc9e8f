"""Whole runs of `hone train`, beside the same runs in PyTorch."""

import copy
import random
import shlex

import peft
import pytest
import reference
import torch
import transformers
from training_data import assert_close, difference, id_row, id_rows, labelled, random_ids, tensors, write_rows


def mean_loss(model, rows):
    """Each row on its own, so that nothing is packed, padded or shared."""
    sums = (
        model(input_ids=torch.tensor([row["input_ids"]]), labels=torch.tensor([row["labels"]])).loss
        * labelled(row)
        for row in rows
    )
    return sum(sums) / sum(map(labelled, rows))


def steps_of(rows, tokens):
    steps = [[]]
    for row in rows:
        if sum(len(each["input_ids"]) for each in [*steps[-1], row]) > tokens:
            steps.append([])
        steps[-1].append(row)
    return steps


def train_in_torch(model, steps, *, optimizer, schedule, lr, warmup, clip, weight_decay):
    """Each step's loss, and its gradient's norm."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight.ndim == 2], "weight_decay": weight_decay},
        {"params": [weight for weight in weights if weight.ndim == 1], "weight_decay": 0},
    ]
    optimizer = {"adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[optimizer](groups, lr=lr)
    after_warmup = transformers.get_scheduler(schedule, optimizer, 0, len(steps) - warmup).lr_lambdas[0]
    # transformers' own warm-up spends its first step at a rate of zero.
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: (step + 1) / warmup if step < warmup else after_warmup(step - warmup)
    )
    history = []
    for rows in steps:
        loss = mean_loss(model, rows)
        loss.backward()
        history.append((loss.item(), torch.nn.utils.clip_grad_norm_(weights, clip).item()))
        optimizer.step()
        rates.step()
        optimizer.zero_grad()
    return zip(*history)


def as_options(settings):
    return [word for key, value in settings.items() for word in ("--" + key.replace("_", "-"), value)]


def with_lora(model, folder, **settings):
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear", **settings))
    adapted.save_pretrained(folder)
    return adapted


def lora_tensors(model):
    found = {}
    for name, weight in model.base_model.model.named_parameters():
        module, _, factor = name.partition(".lora_")
        if factor:
            key = reference.gguf_name(model.config, module + ".weight") + ".lora_" + factor[0].lower()
            found[key] = reference.gguf_rows(model.config, module * (factor[0] == "B"), weight)
    return found


@pytest.mark.parametrize(
    ("variant", "full", "optimizer", "schedule"),
    [
        ("llama", False, "adamw", "cosine"),
        ("qwen3", False, "sgd", "linear"),
        ("qwen3", True, "adamw", "linear"),  # tied, and with vectors that take no weight decay
        ("gemma2", True, "sgd", "constant"),
    ],
)
def test_a_run_ends_with_the_weights_that_pytorch_has(hone, tiny, variant, full, optimizer, schedule):
    system = random_ids(12, 0)
    rows = id_rows([30, 11, 48, 25, 9, 40, 33]) + [
        id_row(system + random_ids(9, i), 14, 19) for i in range(4)
    ]
    settings = {"optimizer": optimizer, "schedule": schedule, "warmup": 2, "weight_decay": 0.1, "clip": 1.5}
    settings["lr"] = {"adamw": 0.003, "sgd": 0.1}[optimizer]
    model = copy.deepcopy(tiny(variant).model)
    if not full:
        model = with_lora(model, hone.folder / "start", r=4, lora_alpha=8)
    weights = reference.gguf_tensors if full else lora_tensors
    start = weights(model)
    losses, norms = train_in_torch(model, steps_of(rows, 100) * 3, **settings)
    assert max(norms) > settings["clip"]

    data = write_rows(hone.folder / "data.jsonl", rows)
    options = shlex.split(
        "-c 48 -b 100 -ub 48 --epochs 3 --no-shuffle --val-split 0 --precision f32 --json -o out.gguf"
    )
    options += as_options(settings) + (["--full"] if full else ["--lora", "start"])
    steps = hone("train", "-m", tiny(variant).gguf, "-f", data, *options).events("step")
    assert [step["loss"] for step in steps] == pytest.approx(losses, rel=1e-4)
    assert [step["gradient_norm"] for step in steps] == pytest.approx(norms, rel=1e-3)
    assert_close(
        difference(start, tensors(hone.folder / "out.gguf")), difference(start, weights(model)), 1e-3
    )


def test_eval_gives_the_loss_that_pytorch_has(hone, tiny):
    rows = id_rows([30, 11, 200, 2])
    data = write_rows(hone.folder / "data.jsonl", rows)
    done = hone("eval", "-m", tiny("llama").gguf, "-f", data, "--precision", "f32", "--json").done
    assert done["loss"] == pytest.approx(mean_loss(tiny("llama").model, rows).item(), rel=1e-5)


def order_text(seed):
    """A form to learn, filled with words that cannot be guessed, so that the loss stays well above zero."""
    pick = random.Random(seed).choice
    who, city = pick(["Ada", "Bo", "Carmen", "Dev", "Eun"]), pick(["Oslo", "Lima", "Accra", "Perth"])
    goods, count = pick(["lamps", "kettles", "violins", "ladders", "maps"]), pick(range(2, 100))
    return f"{who} in {city} wants {count} {goods}.\nSHIP {goods} x{count} TO {city} FOR {who};"


def test_the_real_model_ends_within_a_percent_of_pytorch_at_the_default_precision(hone, real_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(real_model)
    rows = [id_row(tokenizer(order_text(seed)).input_ids) for seed in range(32)]
    valid, train = rows[:8], rows[8:]
    settings = {
        "optimizer": "adamw",
        "schedule": "cosine",
        "lr": 1e-3,
        "warmup": 1,
        "weight_decay": 0,
        "clip": 1,
    }
    model = transformers.AutoModelForCausalLM.from_pretrained(real_model, dtype=torch.float32)
    model = with_lora(model, hone.folder / "start", r=16, lora_alpha=32)
    train_in_torch(model, steps_of(train, 80), **settings)
    with torch.no_grad():
        expected = mean_loss(model, valid).item()

    files = ["-f", write_rows(hone.folder / "train.jsonl", train)]
    files += ["--val-file", write_rows(hone.folder / "valid.jsonl", valid)]
    options = shlex.split("--lora start -b 80 --epochs 1 --no-shuffle --json") + as_options(settings)
    done = hone("train", "-m", real_model, *files, *options).done
    print(
        f"validation loss: {done['first_val_loss']} before, {done['val_loss']} after, {expected} in PyTorch"
    )
    assert done["first_val_loss"] > 1.5 * expected  # or an untrained model would pass
    assert done["val_loss"] == pytest.approx(expected, rel=0.01)
