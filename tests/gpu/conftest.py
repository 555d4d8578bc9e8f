"""Fixtures for tests of the GPU plugins, which need no GPU: see tests/support/gpus.py."""

import runpy
from pathlib import Path

import pytest

# The fixtures of the command-line tests serve here too. This also puts tests/support on the path.
_cli = runpy.run_path(str(Path(__file__).resolve().parents[1] / "cli" / "conftest.py"))
hone, module_hone = _cli["hone"], _cli["module_hone"]


@pytest.fixture(params=["sm_90", "gfx1151", "vulkan"])
def card(request):
    """A card of each plugin, for gpus.on."""
    return request.param
