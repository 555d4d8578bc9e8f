"""What the user is told when a driver, a card or its memory will not do."""

import ctypes.util
import re
from pathlib import Path

import pytest
from gpus import DRIVERS, kernels, on, unavailable
from same_results import assert_same_gradient, write_job

SMALL_CHECK = ("check", "-o", "sgd")
both_vendors = pytest.mark.parametrize("card", ["sm_90", "gfx1151"])


def hide(gpu, *libraries):
    """Files of these names, which cannot be loaded, come before the real ones."""
    folder = gpu.folder / "hidden"
    folder.mkdir()
    for name in libraries:
        (folder / name).touch()
    gpu.env["LD_LIBRARY_PATH"] = f"{folder}:{gpu.env['LD_LIBRARY_PATH']}"


def error_of(message):
    (line,) = [line for line in message.splitlines() if line.startswith("error: ")]
    return line


@both_vendors
def test_every_card_is_listed(hone, card):
    gpu = on(hone, card, count=3, memory=5 << 30)
    found = [line for line in gpu("devices", "--json").events("device") if line["plugin"] == gpu.plugin]
    assert [(line["index"], line["name"], line["memory_bytes"]) for line in found] == [
        (index, f"Stand-in {card}", 5 << 30) for index in range(3)
    ]


@pytest.mark.parametrize(("card", "precision"), [("sm_75", "bf16"), ("gfx1151", "bf16"), ("gfx1030", "f32")])
def test_a_card_with_matrix_units_uses_them_by_default(hone, card, precision):
    gpu = on(hone, card)
    found = [line for line in gpu("devices", "--json").events("device") if line["plugin"] == gpu.plugin]
    assert [line["precision"] for line in found] == [precision]


@pytest.mark.parametrize(("card", "chosen"), [("sm_90", "cuda:0"), ("gfx942", "hip:0"), ("gfx1151", "cpu:0")])
def test_a_gpu_is_the_default_unless_it_is_integrated(hone, card, chosen):
    assert (
        f"device: {chosen}" in on(hone, card, [{"plugin": "auto"}], blas=1)(*SMALL_CHECK).err.splitlines()[1]
    )


@pytest.mark.parametrize(
    ("card", "settings", "words"),
    [
        ("sm_90", {"version": 11080}, ["CUDA 11.8 is too old", "install NVIDIA's driver"]),
        ("gfx1151", {"version": 50400000}, ["HIP 5.4 is too old", "ROCm 5.7 or later"]),
        ("sm_90", {"count": 0}, ["CUDA finds no GPU"]),
        ("gfx1151", {"count": 0}, ["HIP finds no GPU"]),
        ("sm_61", {}, ["compute capability 6.1", "vulkan"]),
        ("gfx803", {}, ["amd_architectures", "vulkan"]),
    ],
)
def test_a_driver_or_card_that_will_not_do_is_an_error_with_its_cure(hone, card, settings, words):
    error = error_of(on(hone, card, **settings).fails(*SMALL_CHECK))
    assert all(word in error for word in words), error


@both_vendors
def test_an_index_past_the_last_card_is_an_error(hone, card):
    assert "finds 2 GPUs, numbered from 0" in on(hone, card, [{"index": 2}], count=2).fails(*SMALL_CHECK)


@both_vendors
def test_a_missing_driver_is_an_error_only_where_its_device_is_asked_for(hone, card):
    gpu = on(hone, card)
    hide(gpu, "libcuda.so.1", *(f"libamdhip64.so.{version}" for version in (5, 6, 7)))
    if Path("/opt/rocm").exists():
        pytest.skip("the plugin would find the real runtime")
    words = f"{DRIVERS[gpu.plugin]} cannot be loaded; install"
    assert words in error_of(gpu.fails(*SMALL_CHECK))
    assert words in gpu("devices").out
    gpu(*SMALL_CHECK, "--device", "cpu")


def test_the_real_hip_runtime_with_no_card_says_so(hone):
    gpu = on(hone, "gfx1151")
    if Path("/dev/kfd").exists():
        pytest.skip("there is an AMD GPU here")
    if not ctypes.util.find_library("amdhip64"):
        unavailable("libamdhip64 is not installed")
    # It does not free all that it allocates.
    env = {"LD_LIBRARY_PATH": "", "ASAN_OPTIONS": gpu.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    assert "HIP finds no GPU" in error_of(gpu.fails(*SMALL_CHECK, env=env))


@pytest.mark.parametrize(
    "card", ["sm_75", "sm_86", "sm_90", "sm_120", "sm_130", "gfx90a", "gfx1100", "gfx1103", "gfx1150"]
)
def test_the_image_has_code_for_each_supported_card(hone, card):
    assert on(hone, card)(*SMALL_CHECK, "--json").done["passed"]


@both_vendors
def test_a_model_that_does_not_fit_is_refused_with_the_figures_and_nothing_is_written(hone, card):
    job = write_job(hone.folder, width=256, feed_forward=1024)
    error = error_of(on(hone, card, [{"layers": 2}], memory=3 << 20).fails(*job))
    assert re.search(r"needs [\d.]+ MB of memory, and .* [\d.]+ MB", error), error
    assert "-ngl" in error and "--memory" not in error
    assert not (hone.folder / "out.gguf").exists()


@both_vendors
def test_running_out_of_memory_says_how_much_there_is_and_what_to_do(hone, card):
    error = error_of(on(hone, card, memory=300_000).fails("check", "-o", "adamw"))
    assert "the GPU is out of memory" in error and "is free" in error and "layers" in error, error


@pytest.mark.parametrize("trouble", ["missing", "does not start", "no memory"])
def test_without_the_vendors_library_our_own_kernels_multiply(hone, trouble):
    settings = {"does not start": {"blas": 0}, "no memory": {"blas": 1, "memory": 16 << 20}}
    # ROCm 6 asks for a library that is not among the stand-ins.
    gpu = on(hone, "gfx1151", **settings.get(trouble, {"blas": 1, "version": 60400000}))
    result = assert_same_gradient(on(hone, "cpu"), gpu, write_job(hone.folder, layers=1))
    assert ("hone's own kernels will multiply" in result.err) == (trouble != "missing")
    assert "vendor_product" not in kernels(gpu)


@pytest.mark.parametrize(
    ("card", "version", "used"),
    [("gfx1151", 60241134, False), ("gfx1151", 60443482, True), ("gfx942", 60241134, True)],
)
def test_a_radeon_is_kept_from_the_hipblaslt_that_may_crash_on_it(hone, card, version, used):
    gpu = on(hone, card, blas=1, version=version)
    standins = Path(gpu.env["LD_LIBRARY_PATH"])
    (hone.folder / "libhipblaslt.so.0").symlink_to(standins / "libhipblaslt.so.1")
    gpu(*SMALL_CHECK, env={"LD_LIBRARY_PATH": f"{standins}:{hone.folder}"})
    assert ("vendor_product" in kernels(gpu)) == used
