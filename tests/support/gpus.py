"""hone on a GPU that is not there: a card of the stand-in drivers in tests/standin, or "vulkan" on lavapipe."""

import copy
import json
import os
import tempfile
from pathlib import Path

import lavapipe
import pytest

DRIVERS = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so.7"}


def plugin_of(card):
    return {"sm_": "cuda", "gfx": "hip"}.get(card[:3], card)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _is_left_out(build, card):
    """Whether the card is a supported one that this build's options leave out."""
    options = json.loads((build / "meson-info" / "intro-buildoptions.json").read_text())
    chosen = {
        name for option in options if option["name"].endswith("_architectures") for name in option["value"]
    }
    if card.startswith("gfx"):
        return card not in chosen | {"gfx803"}
    # Turing has code of its own, and the PTX of any later card serves all the others.
    return "75" not in chosen if card == "sm_75" else not any(name.isdigit() for name in chosen - {"75"})


def _standin_environment(build, card, settings):
    folder = build / "tests" / "standin"
    if not (folder / DRIVERS[plugin_of(card)]).exists() or _is_left_out(build, card):
        unavailable(f"the {plugin_of(card)} plugin or its stand-in driver is not built for {card}")
    settings = {"card": card} | settings
    return {"LD_LIBRARY_PATH": str(folder)} | {f"STANDIN_{k.upper()}": str(v) for k, v in settings.items()}


def on(hone, card, devices=({},), **settings):
    """A copy of `hone` whose commands run on that card, or "cpu".

    `devices` are entries of the config, which are of the card's plugin unless they name another.
    `settings` are the stand-in's variables, in lower case and without their prefix.
    """
    other, build = copy.copy(hone), hone.program.parents[1]
    other.plugin = plugin_of(card)
    home = Path(tempfile.mkdtemp(prefix=f".{card}-", dir=hone.folder))
    other.log = home / "log"
    other.env = hone.env | {"XDG_CONFIG_HOME": str(home)}
    own_keys = {"plugin": other.plugin}
    if card == "vulkan":
        other.env |= lavapipe.environment(build)
    elif card != "cpu":
        other.env |= _standin_environment(build, card, settings | {"log": other.log})
        own_keys["vendor_gemm"] = "blas" in settings
    other.config = {"devices": [entry if "plugin" in entry else own_keys | entry for entry in devices]}
    (home / "hone").mkdir()
    (home / "hone" / "hone.json").write_text(json.dumps(other.config))
    return other


def logged(gpu, *words):
    """The stand-in's lines from the last command that begin with one of the words, or all of them."""
    return [line for line in gpu.log.read_text().splitlines() if not words or line.split()[0] in words]


def kernels(gpu):
    """The names of those that the last command ran, in order."""
    return [line.split()[1] for line in logged(gpu, "ran", "replayed")]


def kernels_after_self_test(gpu):
    """The set of those that the last command ran once the device was open. It takes another command."""
    names = kernels(gpu)
    gpu("check", "-o", "sgd")
    return set(names[len(kernels(gpu)) - 1 :])
