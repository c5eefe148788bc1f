"""Other trainers, each in an environment of its own that is made on first use. They need Linux."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commands import SCRIPTS

HOME = SCRIPTS.parent / ".venv-peers"
# Ray asks cloud metadata addresses, and mlagents-learn listens on every interface.
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_TORCH = ["torch", "--constraint", str(SCRIPTS.parent / "constraints.txt")]


def stable_baselines() -> Path:
    return (
        _environment("sb3", [sys.executable, "-m", "venv"], _TORCH, ["stable-baselines3==2.9.2"]) / "python"
    )


def rllib() -> Path:
    """The last Ray whose policy server works, with libraries of its time."""
    packages = ["ray[rllib]==2.38.0", "numpy<2", "pyarrow==17.0.0"]
    return _environment("rllib", [sys.executable, "-m", "venv"], _TORCH, packages) / "python"


def mlagents_learn() -> Path:
    """It needs Python 3.10, which micromamba fetches."""
    packages = ["python=3.10.12", "pip", "pytorch-cpu<2.9", "numpy=1.23.5", "setuptools<80"]
    create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge", *packages, "--prefix"]
    return _environment("mlagents", create, ["mlagents==1.1.0"]) / "mlagents-learn"


def _environment(name: str, create: Sequence[str], *installs: Sequence[str]) -> Path:
    """The folder of its programs."""
    folder = HOME / name
    if not (folder / "installed").exists():
        print(f"Installing a peer into {folder}. This takes a few minutes, once.", file=sys.stderr)
        subprocess.run([*create, folder], check=True, stdout=sys.stderr)
        for packages in installs:
            pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, *packages], check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder / "bin"
