"""Other trainers, each in an environment of its own that is made on first use. They need Linux."""

import compileall
import io
import os
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commands import SCRIPTS

HOME = SCRIPTS.parent / ".venv-peers"
# Ray asks cloud metadata addresses, and mlagents-learn listens on every interface.
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_TORCH = ["torch", "--constraint", str(SCRIPTS.parent / "constraints.txt")]
RELEASE = "621deb4"

Version = dict[str, str]  # of Sideline, as the variables under which it runs


def release() -> Version:
    """The variables under which this Python runs that release of Sideline, on the same libraries."""
    folder = HOME / RELEASE
    if not (folder / "installed").exists():
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=SCRIPTS.parent)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        (folder / "installed").touch()
    parts = [folder / "server", folder / "clients/python"]
    for part in parts:  # as pip would have
        compileall.compile_dir(part, quiet=1)
    return {"PYTHONPATH": os.pathsep.join(map(str, parts))}


def versions() -> tuple[Version, Version]:
    """This one, and the release."""
    return {}, release()


def beside_release(ours: str, theirs: str) -> str:
    return f"{ours}<br>{RELEASE}: {theirs}"


def stable_baselines() -> Path:
    return _environment("sb3", _TORCH, ["stable-baselines3==2.9.2"]) / "python"


def stable_baselines_contrib() -> dict[str, str]:
    """The variables under which this Python, with its games, has Stable-Baselines3 and sb3-contrib."""
    folder = HOME / "sb3-contrib"
    if not (folder / "installed").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run(
            [*pip, "stable-baselines3==2.9.2", "sb3-contrib~=2.9.0"], check=True, stdout=sys.stderr
        )
        (folder / "installed").touch()
    return {"PYTHONPATH": str(folder)}


def rllib() -> Path:
    """The last Ray whose policy server works, with libraries of its time."""
    packages = ["ray[rllib]==2.38.0", "numpy<2", "pyarrow==17.0.0"]
    return _environment("rllib", _TORCH, packages) / "python"


def mlagents_learn() -> Path:
    subprocess.run([SCRIPTS / "install_mlagents_learn.sh"], check=True, stdout=sys.stderr)
    return SCRIPTS.parent / ".venv-mlagents-learn" / "bin" / "mlagents-learn"


def _environment(name: str, *installs: Sequence[str]) -> Path:
    """The folder of its programs."""
    folder = HOME / name
    if not (folder / "installed").exists():
        print(f"Installing a peer into {folder}. This takes a few minutes, once.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True, stdout=sys.stderr)
        for packages in installs:
            pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, *packages], check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder / "bin"
