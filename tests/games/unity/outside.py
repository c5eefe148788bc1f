"""What these tests need from outside the project. Each mark skips a test that lacks it."""

import pytest

from tests.games.unity.standin import ROOT

UNITY_FILES = ROOT.parent / "shared" / "unity"
MLAGENTS_BIN = ROOT / ".venv-mlagents" / "bin"
TRAINER_BIN = ROOT / ".venv-mlagents-learn" / "bin"
NEWEST_BIN = ROOT / ".venv-newest" / "bin"

needs_unity_files = pytest.mark.skipif(not UNITY_FILES.exists(), reason="Unity's own files are absent")
needs_mlagents = pytest.mark.skipif(not MLAGENTS_BIN.exists(), reason=".ci/run installs mlagents-envs")
needs_trainer = pytest.mark.skipif(not TRAINER_BIN.exists(), reason=".ci/run installs mlagents-learn")
needs_newest_python = pytest.mark.skipif(not NEWEST_BIN.exists(), reason=".ci/run installs the newest Python")
