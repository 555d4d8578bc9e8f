"""The environment in which hone runs on lavapipe, Mesa's Vulkan driver for the CPU.

$HONE_LAVAPIPE names the folder that use_lavapipe, in scripts/setup.sh, has installed it in.
"""

import os
from pathlib import Path

import pytest


def installed(build):
    """The folder with the driver and the validation layer. Outside CI, a test is skipped without it."""
    folder = os.environ.get("HONE_LAVAPIPE")
    if not folder or not (build / "plugins/vulkan/hone-vulkan.so").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("lavapipe or the Vulkan plugin is missing")
    return Path(folder)


def environment(build, lanes=8):
    """`lanes` is the size of a subgroup."""
    (driver,) = installed(build).glob("share/vulkan/icd.d/lvp_icd*.json")
    return {
        "VK_ICD_FILENAMES": str(driver),
        "LP_NATIVE_VECTOR_WIDTH": str(32 * lanes),
        # Compiling takes most of the time, so it is done quickly, and all tests share what was compiled.
        "GALLIVM_PERF": "nopt",
        "MESA_SHADER_CACHE_DIR": str(build / f"lavapipe-cache-{lanes}"),
        # The driver leaks, and is unloaded before its leaks can be told from others.
        "LSAN_OPTIONS": "detect_leaks=0",
    }
