"""Time training in PyTorch + PEFT on random weights of one of `hone bench`'s shapes.

A step is forward, backward and AdamW on one sequence, with the loss on every token and LoRA on every
linear layer. The first form writes the model; the second times it and prints one JSON line.

    torch_peer.py FOLDER --write SHAPE
    torch_peer.py FOLDER [--tokens N] [--rank N] [--dtype float32]
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import peft
import torch
import transformers

# family, width, feed-forward width, layers, heads, KV heads, head size, vocabulary, tied head
SHAPES = {
    "one-head-17m": ("llama", 256, 1024, 1, 1, 1, 256, 32000, False),
    "smollm2-135m": ("llama", 576, 1536, 30, 9, 3, 64, 49152, True),
    "qwen2.5-0.5b": ("qwen2", 896, 4864, 24, 14, 2, 64, 151936, True),
    "qwen3-0.6b": ("qwen3", 1024, 3072, 28, 16, 8, 128, 151936, True),
    "llama3.2-1b": ("llama", 2048, 8192, 16, 32, 8, 64, 128256, True),
    "qwen3-1.7b": ("qwen3", 2048, 6144, 28, 16, 8, 128, 151936, True),
}


def write_model(shape: str, folder: Path) -> None:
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
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)


def step_seconds(options: argparse.Namespace) -> list[float]:
    dtype = getattr(torch, options.dtype)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.folder, dtype=dtype)
    if options.rank:
        lora = peft.LoraConfig(r=options.rank, lora_alpha=2 * options.rank, target_modules="all-linear")
        model = peft.get_peft_model(model, lora, autocast_adapter_dtype=False)
    model.train()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4, fused=True)
    seconds = []
    for _ in range(options.warmup + options.steps):
        tokens = torch.randint(model.config.vocab_size, (1, options.tokens))
        start = time.perf_counter()
        model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
    return seconds[options.warmup :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", choices=SHAPES, metavar="SHAPE")
    parser.add_argument("--dtype", default="bfloat16", choices=["bfloat16", "float32"])
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--rank", type=int, default=16, help="0 trains every weight")
    parser.add_argument("--warmup", type=int, default=2)
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    if options.write:
        write_model(options.write, options.folder)
    else:
        print(json.dumps({"tokens_per_second": options.tokens / statistics.median(step_seconds(options))}))


if __name__ == "__main__":
    main()
