"""What these tests need from outside the project. Each mark skips a test that lacks it."""

import shutil

import pytest

from tests.processes import ROOT

HOVER = ROOT / "clients" / "godot" / "hover"
GODOT_4 = ROOT / ".venv-godot4" / "bin" / "godot4"
GODOT_RL_PYTHON = ROOT / ".venv-godot-rl" / "bin" / "python"

needs_godot3 = pytest.mark.skipif(not shutil.which("godot3-server"), reason=".ci/run installs Godot 3")
needs_godot4 = pytest.mark.skipif(not GODOT_4.exists(), reason=".ci/run installs Godot 4")
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason=".ci/run installs xvfb")
needs_godot_rl = pytest.mark.skipif(not GODOT_RL_PYTHON.exists(), reason=".ci/run installs godot-rl")
