"""LongRoPE's factors follow each sequence's length. Models with one set of factors are the reference."""

import numpy as np
import pytest
from tiny_models import VOCABULARY, write_model
from training_data import id_row, labelled, random_ids, write_rows

ORIGINAL = 32
SHORT, LONG = np.linspace(1, 2, 16, dtype=np.float32), np.linspace(3, 20, 16, dtype=np.float32)
EXACT = ["--precision", "f32", "--json"]


@pytest.fixture(autouse=True)
def models(tmp_path):
    # This head writes letters only, so that an answer's beginning can be given back as a prompt.
    head = {"output.weight": np.zeros((VOCABULARY, 64), np.float32)}
    head["output.weight"][ord("A") : ord("Z") + 1] = np.random.default_rng(1).standard_normal((26, 64))
    both = head | {"rope_factors_short.weight": SHORT, "rope_factors_long.weight": LONG}
    write_model(tmp_path / "both", keys={".rope.scaling.original_context_length": ORIGINAL}, tensors=both)
    write_model(tmp_path / "short", tensors=head | {"rope_freqs.weight": SHORT})
    write_model(tmp_path / "long", tensors=head | {"rope_freqs.weight": LONG})


def test_short_and_long_rows_that_begin_alike_each_take_their_own_factors(hone):
    def loss(model, *rows):
        data = write_rows(hone.folder / "data.jsonl", rows)
        return hone("eval", "-m", model, "-f", data, *EXACT).done["loss"] * sum(map(labelled, rows))

    ids = random_ids(ORIGINAL + 1, 0)
    short, long = id_row(ids[:-1], 20), id_row(ids, 20)
    assert loss("both", short, long) == pytest.approx(loss("short", short) + loss("long", long), rel=1e-5)


def test_an_answer_takes_the_long_factors_once_it_passes_the_original_context(hone):
    def answer(model, prompt, count):
        return hone("run", "-m", model, "--raw", "-p", prompt, "-n", count, "--temp", 0, *EXACT).done["ids"]

    prompt = "Once upon a time"
    early = answer("short", prompt, ORIGINAL + 1 - len(prompt))
    late = answer("long", prompt + bytes(early).decode(), 16)
    assert answer("both", prompt, len(early) + 16) == early + late
    assert early != answer("long", prompt, len(early))
    assert late != answer("short", prompt + bytes(early).decode(), 16)
