"""Every kernel is right on every kind of card."""

import pytest
from gpus import logged, on


def assert_passes(gpu, *options):
    result = gpu("check", "--json", *options, timeout=900, status=None)
    assert result.status in (0, 1), result.err
    assert [case for case in result.events("case") if case["outcome"] != "passed"] == []
    assert result.done["passed"] > 0
    assert all(line.startswith(("config: ", "device: ")) for line in result.err.splitlines()), result.err
    return logged(gpu)


@pytest.mark.parametrize("op", ["embed", "norm", "rope", "glu", "sum_squares", "adamw", "sgd"])
@pytest.mark.parametrize("card", ["sm_90", "gfx1151"])
def test_elementwise_ops_are_right(hone, card, op):
    assert_passes(on(hone, card), "-o", op)
