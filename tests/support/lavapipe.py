"""The environment in which hone runs on lavapipe, Mesa's Vulkan driver for the CPU.

$HONE_LAVAPIPE names the folder that use_lavapipe, in scripts/setup.sh, has installed it in.
"""

import json
import os
from pathlib import Path

import pytest

VALIDATION, PRETEND = "VK_LAYER_KHRONOS_validation", "VK_LAYER_HONE_pretend"


def installed(build):
    """The folder with the driver and the validation layer. Outside CI, a test is skipped without it."""
    folder = os.environ.get("HONE_LAVAPIPE")
    if not folder or not (build / "plugins/vulkan/hone-vulkan.so").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("lavapipe or the Vulkan plugin is missing")
    return Path(folder)


def _validation_folder(build):
    """The package's own manifest would need its folder on LD_LIBRARY_PATH, with all the other libraries."""
    manifest = json.loads(
        (installed(build) / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").read_text()
    )
    manifest["layer"]["library_path"] = str(installed(build) / "lib" / manifest["layer"]["library_path"])
    folder = build / "tests/vulkan/validation"
    folder.mkdir(exist_ok=True)
    (folder / "layer.json").write_text(json.dumps(manifest))
    return folder


def environment(build, lanes=8, layers=()):
    """`lanes` is the size of a subgroup. `layers` are in order from hone down to the driver."""
    (driver,) = installed(build).glob("share/vulkan/icd.d/lvp_icd*.json")
    folders = [_validation_folder(build) if name == VALIDATION else build / "tests/vulkan" for name in layers]
    return {
        "VK_ICD_FILENAMES": str(driver),
        "LP_NATIVE_VECTOR_WIDTH": str(32 * lanes),
        # Compiling takes most of the time, so all tests share what was compiled.
        "MESA_SHADER_CACHE_DIR": str(build / f"lavapipe-cache-{lanes}"),
        "VK_INSTANCE_LAYERS": ":".join(layers),
        "VK_LAYER_PATH": ":".join(map(str, folders)),
    }
