#!/usr/bin/env python3
"""A whole fine-tune with hone's defaults, and then the same one in transformers + PEFT.

DATA is a folder with train.jsonl, valid.jsonl and test.jsonl, of rows with "messages" that end in an answer.
Each side answers the test rows, trains with a validation before and after, saves, and answers them again.
The peer is given the rank, rate, schedule and number of steps that hone chose, and runs in bf16.
Run it with a Python that has torch, transformers and peft, on a quiet machine.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ANSWERS_AT_ONCE = 25
NO_LOSS = -100

Record = dict[str, Any]
Row = tuple[list[int], list[int]]  # the prompt's ids, and the answer's with its end token


def json_lines(text: str) -> list[Record]:
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def output_of(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    return subprocess.run(
        words, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ).stdout


def run_hone(args: argparse.Namespace, work: Path) -> tuple[Record, Record]:
    """Its result, and the settings that it chose."""

    def hone(command: str, *options: object) -> Record:
        model = args.hone_model or args.model
        text = output_of(
            args.hone, command, "-m", model, "--json", "-ngl", 0, *options, XDG_CACHE_HOME=str(work)
        )
        return json_lines(text)[-1]

    began = time.perf_counter()
    data, adapter = args.data, work / "hone.gguf"
    trained = hone("train", "-f", data / "train.jsonl", "--val-file", data / "valid.jsonl", "-o", adapter)
    training = time.perf_counter() - began
    tested = hone("eval", "-f", data / "test.jsonl", "--lora", adapter, "--generate")
    result = {
        "before": tested["base_exact_matches"] / tested["prompts"],
        "after": tested["exact_matches"] / tested["prompts"],
        "val_loss": trained["val_loss"],
        "training_seconds": training,
        "seconds": time.perf_counter() - began,
    }
    return result, json_lines((work / "hone.metrics.jsonl").read_text())[0]


def read_rows(path: Path, tokenizer: Any) -> list[Row]:
    rows = []
    for record in json_lines(path.read_text()):
        *turns, answer = record["messages"]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        ids = tokenizer([prompt, answer["content"]], add_special_tokens=False).input_ids
        rows.append((ids[0], [*ids[1], tokenizer.eos_token_id]))
    return rows


def length(row: Row) -> int:
    return len(row[0]) + len(row[1])


def by_length(rows: list[Row], size: int) -> list[list[Row]]:
    """Batches of rows of like length, which need little padding."""
    ordered = sorted(rows, key=length)
    return [ordered[first : first + size] for first in range(0, len(rows), size)]


def training_batches(rows: list[Row], settings: Record) -> Iterator[list[Row]]:
    """As many steps as hone took over the same epochs, grouped by length as Trainer's group_by_length does."""
    epochs, steps = round(settings["epochs"]), settings["steps"]
    shuffler = random.Random(0)
    for epoch in range(epochs):
        count = steps * (epoch + 1) // epochs - steps * epoch // epochs
        shuffled = shuffler.sample(rows, len(rows))
        pool = 50 * math.ceil(len(rows) / count)
        ordered = [
            row for at in range(0, len(rows), pool) for row in sorted(shuffled[at : at + pool], key=length)
        ]
        batches = [ordered[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count)]
        yield from shuffler.sample(batches, count)


def run_peer(args: argparse.Namespace, settings: Record) -> Record:
    """Runs in a process of its own, so that its imports are timed and take nothing from hone."""
    import peft.helpers
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.bfloat16)
    train, valid, test = (
        read_rows(args.data / f"{name}.jsonl", tokenizer) for name in ("train", "valid", "test")
    )
    end = tokenizer.eos_token_id

    def padded(sequences: list[list[int]], value: int, side: str = "right") -> Any:
        tensors = [torch.tensor(sequence) for sequence in sequences]
        return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side)

    def loss_of(batch: list[Row]) -> Any:
        # Causal attention needs no mask for padding on the right. Logits start at the first label.
        ids = padded([prompt + answer[:-1] for prompt, answer in batch], end)
        targets = padded([[NO_LOSS] * (len(prompt) - 1) + answer for prompt, answer in batch], NO_LOSS)
        kept = ids.shape[1] - min(len(prompt) - 1 for prompt, _ in batch)
        logits = model(input_ids=ids, use_cache=False, logits_to_keep=kept).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets[:, -kept:].flatten())

    def validation_loss() -> float:
        parts = [(loss_of(batch).item(), sum(len(row[1]) for row in batch)) for batch in by_length(valid, 8)]
        return float(sum(loss * count for loss, count in parts) / sum(count for _, count in parts))

    def accuracy() -> float:
        matches = 0
        for batch in by_length(test, ANSWERS_AT_ONCE):
            ids = padded([prompt for prompt, _ in batch], end, "left")
            mask = padded([[1] * len(prompt) for prompt, _ in batch], 0, "left")
            limit = max(len(answer) for _, answer in batch) + 8
            out = model.generate(
                input_ids=ids, attention_mask=mask, max_new_tokens=limit, do_sample=False, pad_token_id=end
            )
            texts = tokenizer.batch_decode(out[:, ids.shape[1] :], skip_special_tokens=True)
            for text, (_, answer) in zip(texts, batch, strict=True):
                matches += text.strip() == tokenizer.decode(answer[:-1]).strip()
        return matches / len(test)

    with torch.no_grad():
        before = accuracy()
        began = time.perf_counter()
        validation_loss()
    lora = peft.LoraConfig(r=settings["rank"], lora_alpha=settings["alpha"], target_modules="all-linear")
    model = peft.get_peft_model(model, lora)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(
        weights, lr=settings["lr"], weight_decay=settings["weight_decay"], fused=True
    )
    schedule = transformers.get_cosine_schedule_with_warmup(optimizer, settings["warmup"], settings["steps"])
    for batch in training_batches(train, settings):
        with torch.autocast("cpu", torch.bfloat16), peft.helpers.disable_input_dtype_casting(model):
            loss = loss_of(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, settings["clip"])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
    # Merging into bf16 weights would round away a part of what was learned, so the adapter stays beside them.
    for weight in weights:
        weight.data = weight.data.bfloat16()
    with torch.no_grad():
        val_loss = validation_loss()
        training = time.perf_counter() - began
        return {"before": before, "after": accuracy(), "val_loss": val_loss, "training_seconds": training}


def print_table(results: dict[str, Record]) -> None:
    print("| | exact before | exact after | validation loss | training | whole run |\n|" + " --- |" * 6)
    for name, result in results.items():
        print(
            f"| {name} | {result['before']:.0%} | {result['after']:.0%} | {result['val_loss']:.4f} "
            f"| {result['training_seconds']:.0f} s | {result['seconds']:.0f} s |"
        )
    hone, peer = results.values()
    print(f"\nhone took {hone['seconds'] / peer['seconds']:.2f} of the peer's time.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a Hugging Face model folder")
    parser.add_argument("data", type=Path)
    parser.add_argument("--hone-model", help="what hone trains in its place, such as a quantised GGUF of it")
    parser.add_argument("--hone", default=ROOT / "build" / "cli" / "hone", help="the program")
    parser.add_argument("--peer", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        print(json.dumps(run_peer(args, args.peer)))
        return

    with tempfile.TemporaryDirectory() as work:
        hone, settings = run_hone(args, Path(work))
    began = time.perf_counter()
    peer = json_lines(
        output_of(sys.executable, __file__, args.model, args.data, "--peer", json.dumps(settings))
    )[-1]
    print_table({"hone": hone, "transformers + PEFT": peer | {"seconds": time.perf_counter() - began}})


if __name__ == "__main__":
    main()
