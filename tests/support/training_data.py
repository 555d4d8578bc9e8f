"""Rows to train the tiny models on, and what training did with them."""

import json
import shlex
from pathlib import Path

import numpy as np
import tiny_models

NO_LOSS = -100
# One step of this moves each weight by minus its gradient.
GRADIENT_STEP = shlex.split("--optimizer sgd --lr 1 --clip 0 --steps 1 --val-split 0 --precision f32")


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Path(path)


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def id_row(ids, first_label=1, last_label=None):
    """A row whose labels are ids[first_label:last_label]."""
    labelled = range(len(ids))[first_label:last_label]
    return {"input_ids": ids, "labels": [ids[i] if i in labelled else NO_LOSS for i in range(len(ids))]}


def random_ids(count, seed):
    return np.random.default_rng(seed).integers(256, size=count).tolist()


def id_rows(lengths, seed=0):
    """Rows of random ids, of which the first third have no label."""
    return [id_row(random_ids(length, [seed, i]), max(1, length // 3)) for i, length in enumerate(lengths)]


def labelled(row):
    return sum(label != NO_LOSS for label in row["labels"])


def chat_rows(count):
    """Questions that a tiny model can learn to answer: by the last word."""
    return [
        {"prompt": f"number {i} is {'ab'[i % 2]}", "completion": ("yes", "no")[i % 2]} for i in range(count)
    ]


def tensors(path):
    return tiny_models.read_gguf(path)[1]


def assert_close(actual, expected, tolerance):
    """Each tensor, relative to its own norm, which must not be zero."""
    assert actual.keys() == expected.keys()
    for name in expected:
        assert np.linalg.norm(actual[name] - expected[name]) < tolerance * np.linalg.norm(expected[name]), (
            name
        )


def assert_same_bits(actual, expected):
    assert actual.keys() == expected.keys()
    assert [name for name in expected if actual[name].tobytes() != expected[name].tobytes()] == []


def difference(before, after):
    return {name: before[name] - after[name] for name in before}
