"""Time training in PyTorch + PEFT on random weights of one of `hone bench`'s shapes.

A step is forward, backward and AdamW, with the loss on every token and LoRA on every linear layer. The
first form writes the model. The others print one JSON line: the speed of training on that model, or on one
made in the device's memory, or the bandwidth of that memory.

    torch_peer.py FOLDER --write SHAPE
    torch_peer.py FOLDER [--tokens N] [--rank N] [--dtype float32]
    torch_peer.py --shape SHAPE --device cuda [--sequences N] [--compile]
    torch_peer.py --bandwidth --device cuda
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

# family, width, feed-forward width, layers, heads, KV heads, head size, vocabulary, tied head
SHAPES = {
    "tiny-llama": ("llama", 96, 160, 2, 6, 2, 16, 50304, False),
    "one-head-17m": ("llama", 256, 1024, 1, 1, 1, 256, 32000, False),
    "smollm2-135m": ("llama", 576, 1536, 30, 9, 3, 64, 49152, True),
    "qwen2.5-0.5b": ("qwen2", 896, 4864, 24, 14, 2, 64, 151936, True),
    "qwen3-0.6b": ("qwen3", 1024, 3072, 28, 16, 8, 128, 151936, True),
    "llama3.2-1b": ("llama", 2048, 8192, 16, 32, 8, 64, 128256, True),
    "qwen3-1.7b": ("qwen3", 2048, 6144, 28, 16, 8, 128, 151936, True),
}


def make_model(shape: str, dtype: Any) -> Any:
    family, width, feed_forward, layers, heads, kv_heads, head_size, vocabulary, tied = SHAPES[shape]
    config = transformers.AutoConfig.for_model(
        family,
        hidden_size=width,
        intermediate_size=feed_forward,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        head_dim=head_size,
        vocab_size=vocabulary,
        tie_word_embeddings=tied,
        max_position_embeddings=8192,
    )
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)


def load_model(options: argparse.Namespace) -> Any:
    dtype = getattr(torch, options.dtype)
    if options.shape:
        with torch.device(options.device):
            model = make_model(options.shape, dtype)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(options.folder, dtype=dtype)
    if options.rank:
        lora = peft.LoraConfig(r=options.rank, lora_alpha=2 * options.rank, target_modules="all-linear")
        model = peft.get_peft_model(model, lora, autocast_adapter_dtype=False)
    return model.to(options.device).train()


def step_seconds(options: argparse.Namespace, model: Any, pass_sequences: int) -> list[float]:
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4, fused=True)
    optimizer.zero_grad()  # of an attempt that ran out of memory
    forward = torch.compile(model) if options.compile else model
    seconds = []
    for _ in range(options.warmup + options.steps):
        size = (options.sequences, options.tokens)
        batch = torch.randint(model.config.vocab_size, size, device=options.device)
        start = time.perf_counter()
        for tokens in batch.split(pass_sequences):
            loss = forward(input_ids=tokens, labels=tokens, use_cache=False).loss
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # waits for the device
        seconds.append(time.perf_counter() - start)
    return seconds[options.warmup :]


def time_training(options: argparse.Namespace) -> dict[str, float]:
    """A step is split into as few passes as the GPU's memory allows."""
    model = load_model(options)
    pass_sequences = options.pass_sequences or options.sequences
    while True:
        try:
            seconds = statistics.median(step_seconds(options, model, pass_sequences))
        except torch.OutOfMemoryError:
            pass_sequences //= 2
            if not pass_sequences:
                raise
        else:
            speed = options.sequences * options.tokens / seconds
            return {"tokens_per_second": speed, "pass_sequences": pass_sequences}


def time_copying(device: str) -> dict[str, float]:
    """Counts the bytes read and the bytes written, of buffers far larger than any cache."""
    source, copy = torch.zeros((2, 1 << 28), device=device)
    seconds = []
    for _ in range(8):
        start = time.perf_counter()
        copy.copy_(source)[0].item()
        seconds.append(time.perf_counter() - start)
    return {"bytes_per_second": 2 * source.nbytes / min(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("folder", type=Path, nargs="?")
    subject.add_argument("--shape", choices=SHAPES, metavar="SHAPE")
    subject.add_argument("--bandwidth", action="store_true")
    parser.add_argument("--write", choices=SHAPES, metavar="SHAPE")
    parser.add_argument("--device", default="cpu", help="PyTorch calls AMD's GPUs cuda too")
    parser.add_argument("--dtype", default="bfloat16", choices=["bfloat16", "float32"])
    parser.add_argument("--tokens", type=int, default=512, help="in a sequence")
    parser.add_argument("--sequences", type=int, default=1, help="in a step")
    parser.add_argument("--pass-sequences", type=int, help="at most")
    parser.add_argument("--rank", type=int, default=16, help="0 trains every weight")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--warmup", type=int, default=2)
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    if options.write:
        make_model(options.write, torch.float32).save_pretrained(options.folder)
    else:
        print(json.dumps(time_copying(options.device) if options.bandwidth else time_training(options)))


if __name__ == "__main__":
    main()
