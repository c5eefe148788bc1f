"""What these tests need from outside the project. Each mark skips a test that lacks it."""

import shutil

import pytest

from tests.processes import ROOT

HOVER = ROOT / "clients" / "godot" / "hover"
GODOT_RL_PYTHON = ROOT / ".venv-godot-rl" / "bin" / "python"

needs_godot = pytest.mark.skipif(not shutil.which("godot3-server"), reason=".ci/run installs Godot")
needs_godot_rl = pytest.mark.skipif(not GODOT_RL_PYTHON.exists(), reason=".ci/run installs godot-rl")
