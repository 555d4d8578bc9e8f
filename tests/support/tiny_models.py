"""Tiny GGUF models and adapters with random weights, written and read with numpy alone.

In their vocabulary, byte b has id b. Then come MERGES and CONTROLS, and unused tokens up to VOCABULARY.
"""

import struct
from pathlib import Path

import numpy as np

FAMILIES = ("llama", "qwen2", "qwen3", "gemma2", "gemma3", "phi3", "smollm3")
MERGES = ["Ġ t", "h e", "Ġt he", "i n"]
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
END_OF_TEXT, IM_START, IM_END = range(256 + len(MERGES), 256 + len(MERGES) + len(CONTROLS))
VOCABULARY = 288
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

ALIGNMENT = 32
STRING, ARRAY = 8, 9
VALUE_CODES = {
    0: "u1",
    1: "i1",
    2: "u2",
    3: "i2",
    4: "u4",
    5: "i4",
    6: "f4",
    7: "?",
    10: "u8",
    11: "i8",
    12: "f8",
}
VALUE_TYPES = {number: np.dtype(code) for number, code in VALUE_CODES.items()}
TENSOR_TYPES = {0: np.dtype("f4"), 1: np.dtype("f2"), 26: np.dtype("i4")}


def _number_of(dtype, types):
    return next(number for number, known in types.items() if known == dtype)


def _string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value):
    """A Python int is written as a u32, a float as an f32, and a list of ints as i32s."""
    if isinstance(value, str):
        return struct.pack("<I", STRING) + _string(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return struct.pack("<IIQ", ARRAY, STRING, len(value)) + b"".join(map(_string, value))
    array = np.asarray(value)
    if not isinstance(value, (np.ndarray, np.generic)):
        array = array.astype({"b": "?", "f": "f4", "i": "i4" if array.ndim else "u4"}[array.dtype.kind])
    number = _number_of(array.dtype, VALUE_TYPES)
    head = struct.pack("<IIQ", ARRAY, number, len(array)) if array.ndim else struct.pack("<I", number)
    return head + array.tobytes()


def _padded(data):
    return data + bytes(-len(data) % ALIGNMENT)


def write_gguf(path, keys, tensors):
    """Tensors are float32, float16 or int32 arrays. A key or tensor that is None is left out."""
    keys = {key: value for key, value in keys.items() if value is not None}
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    head += b"".join(_string(key) + _value(value) for key, value in keys.items())
    data = bytearray()
    for name, tensor in tensors.items():
        head += _string(name) + struct.pack(f"<I{tensor.ndim}Q", tensor.ndim, *reversed(tensor.shape))
        head += struct.pack("<IQ", _number_of(tensor.dtype, TENSOR_TYPES), len(data))
        data += _padded(tensor.tobytes())
    Path(path).write_bytes(_padded(head) + data)
    return Path(path)


class _Reader:
    def __init__(self, path):
        self.data, self.at = Path(path).read_bytes(), 0

    def numbers(self, dtype, count):
        array = np.frombuffer(self.data, dtype, count, self.at)
        self.at += array.nbytes
        return array

    def number(self, dtype):
        return self.numbers(dtype, 1).item()

    def value(self, number):
        if number == STRING:
            return self.numbers("u1", self.number("u8")).tobytes().decode()
        if number == ARRAY:
            inner, count = self.number("u4"), self.number("u8")
            return [self.value(inner) for _ in range(count)]
        return self.number(VALUE_TYPES[number])


def read_gguf(path):
    """The keys and the tensors, each as a dict. A tensor of another type than numpy has is its type's number."""
    reader = _Reader(path)
    assert reader.numbers("u1", 4).tobytes() == b"GGUF" and reader.number("u4") == 3
    tensor_count, key_count = reader.numbers("u8", 2)
    keys = {reader.value(STRING): reader.value(reader.number("u4")) for _ in range(key_count)}
    places = {}
    for _ in range(tensor_count):
        name = reader.value(STRING)
        shape = reader.numbers("u8", reader.number("u4")).tolist()[::-1]
        places[name] = shape, reader.number("u4"), reader.number("u8")
    start = reader.at + -reader.at % keys.get("general.alignment", ALIGNMENT)
    tensors = {}
    for name, (shape, number, offset) in places.items():
        reader.at = start + offset
        known = TENSOR_TYPES.get(number)
        tensors[name] = number if known is None else reader.numbers(known, np.prod(shape)).reshape(shape)
    return keys, tensors


def tokens():
    """The tokens before the controls, spelled as byte-level BPE spells bytes."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    letters = [chr(byte if byte in printable else 256 + others.index(byte)) for byte in range(256)]
    return letters + [merge.replace(" ", "") for merge in MERGES]


def tokenizer_keys(vocabulary=VOCABULARY):
    unused = [f"[PAD{number}]" for number in range(IM_END + 1, vocabulary)]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": tokens() + CONTROLS + unused,
        "tokenizer.ggml.token_type": [1] * END_OF_TEXT + [3] * len(CONTROLS) + [5] * len(unused),
        "tokenizer.ggml.merges": MERGES,
        "tokenizer.ggml.bos_token_id": END_OF_TEXT,
        "tokenizer.ggml.eos_token_id": IM_END,
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": CHATML,
    }


def _layer_shapes(family, width, feed_forward, queries, keys, head_size):
    shapes = {"attn_norm": (width,), "attn_output": (width, queries)}
    shapes |= {"ffn_norm": (width,), "ffn_down": (width, feed_forward)}
    if family == "phi3":
        shapes |= {"attn_qkv": (queries + 2 * keys, width), "ffn_up": (2 * feed_forward, width)}
    else:
        shapes |= {"attn_q": (queries, width), "attn_k": (keys, width), "attn_v": (keys, width)}
        shapes |= {"ffn_gate": (feed_forward, width), "ffn_up": (feed_forward, width)}
    if family in ("qwen3", "gemma3"):
        shapes |= {"attn_q_norm": (head_size,), "attn_k_norm": (head_size,)}
    if family in ("gemma2", "gemma3"):
        shapes |= {"post_attention_norm": (width,), "post_ffw_norm": (width,)}
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    if family == "qwen2":
        shapes |= {"attn_q.bias": (queries,), "attn_k.bias": (keys,), "attn_v.bias": (keys,)}
    return shapes


def _draw(random, name, shape):
    noise = random.standard_normal(shape, np.float32)
    if len(shape) == 2:
        return noise / np.float32(np.sqrt(shape[1]))
    return noise / 10 + np.float32(name.endswith("norm.weight"))


def write_model(
    path,
    family="llama",
    *,
    seed=0,
    layers=2,
    width=64,
    feed_forward=96,
    heads=2,
    kv_heads=1,
    head_size=32,
    vocabulary=VOCABULARY,
    context=512,
    tied=None,
    keys=None,
    tensors=None,
):
    """Writes an F32 model and returns its path. Only Gemma is tied by default.

    `keys` and `tensors` add or replace entries, and remove those that are None. A key that begins with a dot
    gets the family's name before it.
    """
    gemma = family.startswith("gemma")
    own_keys = {
        "general.architecture": family,
        ".context_length": context,
        ".embedding_length": width,
        ".feed_forward_length": feed_forward,
        ".block_count": layers,
        ".attention.head_count": heads,
        ".attention.head_count_kv": kv_heads,
        ".attention.key_length": head_size,
        ".attention.value_length": head_size,
        ".attention.layer_norm_rms_epsilon": 1e-5,
        ".attention.sliding_window": 8 if gemma else None,
        ".rope.dimension_count": head_size,
        ".rope.freq_base": 10000.0,
    }
    own_keys |= tokenizer_keys(vocabulary) | (keys or {})
    shapes = {"token_embd.weight": (vocabulary, width), "output_norm.weight": (width,)}
    if not (gemma if tied is None else tied):
        shapes["output.weight"] = (vocabulary, width)
    layer = _layer_shapes(family, width, feed_forward, heads * head_size, kv_heads * head_size, head_size)
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    random = np.random.default_rng(seed)
    own_tensors = {name: _draw(random, name, shape) for name, shape in shapes.items()}
    named_keys = {family * key.startswith(".") + key: value for key, value in own_keys.items()}
    return write_gguf(path, named_keys, own_tensors | (tensors or {}))


def write_adapter(path, model, *, seed=1, rank=4, alpha=8.0, keys=None, tensors=None):
    """Writes an adapter, with no zeros in it, for each matrix in the layers of an unquantised GGUF model."""
    model_keys, weights = read_gguf(model)
    random = np.random.default_rng(seed)
    factors = {}
    for name, weight in weights.items():
        if name.startswith("blk.") and weight.ndim == 2:
            factors[f"{name}.lora_a"] = _draw(random, name, (rank, weight.shape[1]))
            factors[f"{name}.lora_b"] = _draw(random, name, (weight.shape[0], rank)) / 8
    own_keys = {
        "general.architecture": model_keys["general.architecture"],
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": float(alpha),
    }
    return write_gguf(path, own_keys | (keys or {}), factors | (tensors or {}))
