"""`hone check` passes, with no case lacking, on each path that a CUDA or HIP card can take."""

import pytest
from gpus import kernels, kernels_after_self_test, on
from same_results import assert_passes_the_quality_gate, write_job

PRODUCTS = ["linear", "head_loss"]
ATTENTION = ["attention", "cached_attention"]


def kernels_of_a_clean_check(gpu, *options):
    result = gpu("check", "--json", *options, timeout=900, status=None)
    assert result.status in (0, 1), result.err
    assert [case for case in result.events("case") if case["outcome"] != "passed"] == []
    assert result.done["passed"] > 0
    assert all(line.startswith(("config: ", "device: ")) for line in result.err.splitlines()), result.err
    return kernels_after_self_test(gpu)


@pytest.mark.parametrize("precision", ["f32", "bf16", "int8"])
@pytest.mark.parametrize("card", ["sm_90", "gfx942"])
def test_every_op_is_right_with_warps_of_32_and_64(hone, card, precision):
    ran = kernels_of_a_clean_check(on(hone, card), "--precision", precision)
    assert ({"hone_multiply_tiled_0", "hone_units_attention_dkv_256"} <= ran) == (precision != "f32")


@pytest.mark.parametrize("op", PRODUCTS + ATTENTION)
@pytest.mark.parametrize("card", ["sm_75", "gfx1030", "gfx1151", "gfx1201"])
def test_products_are_right_with_the_other_matrix_units_and_with_none(hone, card, op):
    ran = kernels_of_a_clean_check(on(hone, card), "-o", op, "--precision", "bf16")
    assert any("_tiled" in name or "_units" in name for name in ran) == (card != "gfx1030")


@pytest.mark.parametrize("op", PRODUCTS)
@pytest.mark.parametrize(("card", "precision"), [("sm_90", "bf16"), ("gfx1151", "bf16"), ("sm_90", "f32")])
def test_products_are_right_through_the_vendors_library(hone, card, precision, op):
    ran = kernels_of_a_clean_check(on(hone, card, blas=1), "-o", op, "--precision", precision)
    assert "vendor_product" in ran


@pytest.mark.parametrize("card", ["sm_75"])  # where it has no bf16
def test_products_that_the_vendors_library_declines_are_left_to_our_kernels(hone, card):
    gpu = on(hone, card, blas=1)
    assert "vendor_product" not in kernels_of_a_clean_check(gpu, "-o", "head_loss", "--precision", "bf16")


@pytest.mark.parametrize(
    ("card", "settings", "what", "kernel"),
    [
        *[
            (card, {"wrong_matrix_units": 1}, "its matrix units", "hone_multiply_tiled_0")
            for card in ("sm_75", "sm_90", "gfx942", "gfx1151", "gfx1201")
        ],
        ("sm_90", {"blas": 1, "wrong_blas": 1}, "the vendor's matrix product", "vendor_product"),
    ],
)
def test_a_path_that_computes_wrongly_steps_aside_with_a_message(hone, card, settings, what, kernel):
    job = write_job(hone.folder, layers=1)
    gpu = on(hone, card, **settings)
    result = assert_passes_the_quality_gate(on(hone, "cpu"), gpu, job)
    assert [line for line in result.err.splitlines() if "self-test" in line] == [
        f"the GPU will do without {what}: a self-test gave wrong results"
    ]
    assert kernel in kernels(gpu) and kernel not in kernels_after_self_test(gpu)
