"""Whole models on each GPU plugin, alone and beside other devices, give what the CPU gives."""

import pytest
from gpus import kernels_after_self_test, on
from same_results import assert_passes_the_quality_gate, assert_same_gradient, assert_same_text, write_job

EXACT = ("--precision", "f32")
BEFORE_CPU = [{"layers": 2}]
AFTER_CPU = [{"plugin": "cpu", "layers": 1}, {}]
TWO_GPUS = [{"layers": 1}, {"index": 1}]


@pytest.fixture
def cpu(hone):
    return on(hone, "cpu")


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("family", ["qwen2", "gemma3"])
def test_a_step_gives_the_cpus_gradient_and_launches_nothing_on_it(hone, cpu, card, family, full):
    gpu = on(hone, card)
    result = assert_same_gradient(cpu, gpu, write_job(hone.folder, family), full)
    assert set(result.done["launches"]) == {gpu.plugin}


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("card", ["sm_90", "gfx942"])
def test_a_step_through_the_vendors_products_gives_the_cpus_gradient(hone, cpu, card, full):
    gpu = on(hone, card, blas=1)
    assert_same_gradient(cpu, gpu, write_job(hone.folder), full)
    assert "vendor_product" in kernels_after_self_test(gpu)


@pytest.mark.parametrize(
    ("card", "settings"),
    [(card, {}) for card in ("sm_75", "sm_90", "gfx942", "gfx1030", "gfx1151", "gfx1201", "vulkan")]
    + [("sm_75", {"blas": 1}), ("sm_90", {"blas": 1})],
)
def test_a_quantised_base_in_bf16_passes_the_quality_gate(hone, cpu, card, settings):
    job = write_job(hone.folder, "qwen3", layers=1, width=256, feed_forward=256, heads=4, head_size=64)
    cpu("convert", "-m", "model.gguf", "-o", "small.gguf", "--type", "Q4_K_M")
    job[job.index("model.gguf")] = "small.gguf"
    gpu = on(hone, card, **settings)
    assert set(assert_passes_the_quality_gate(cpu, gpu, job).done["launches"]) == {gpu.plugin}


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_greedy_generation_gives_the_cpus_text(hone, cpu, card, family):
    write_job(hone.folder, family)
    assert "runs on the CPU" not in assert_same_text(cpu, on(hone, card), *EXACT).err


SPLITS = [
    ("sm_90", BEFORE_CPU),
    ("sm_90", AFTER_CPU),
    ("sm_90", TWO_GPUS),
    ("gfx1151", TWO_GPUS),
    ("vulkan", BEFORE_CPU),
    ("vulkan", AFTER_CPU),
]


def layers_by_device(result):
    return [line["layers"] for line in result.events("placement") if line["layers"]]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("card", "devices"), SPLITS)
def test_a_split_model_gives_one_devices_gradient(hone, cpu, card, devices, full):
    job = write_job(hone.folder, layers=3, tied=True)
    split = on(hone, card, devices, count=2, blas=1)
    assert sorted(layers_by_device(split(*job, "--dry-run"))) == [1, 2]
    assert split.plugin in assert_same_gradient(cpu, split, job, full).done["launches"]


@pytest.mark.parametrize(("card", "devices"), SPLITS)
def test_a_split_model_generates_one_devices_text(hone, cpu, card, devices):
    write_job(hone.folder, layers=3)
    assert_same_text(cpu, on(hone, card, devices, count=2), *EXACT)


def test_a_model_too_big_for_the_gpu_is_split_by_its_free_memory(hone, cpu):
    job = write_job(hone.folder, layers=4, width=256, feed_forward=512)
    result = assert_same_gradient(cpu, on(hone, "sm_90", memory=6 << 20), job)
    assert "of 4 layers do not fit" in result.err
    assert set(result.done["launches"]) == {"cpu", "cuda"}
