"""The project's own virtual environment, made on first use and updated when its requirements change."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
CONSTRAINTS = ROOT / "constraints.txt"


def prepare(extra: str = "") -> None:
    """Install the project into .venv, with one of its extras if named."""
    requirements = CONSTRAINTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(requirements).hexdigest()
    stamp = VENV / f"installed-{extra or 'base'}"
    if stamp.exists() and stamp.read_text(encoding="utf-8") == digest:
        return
    print(f"Installing Sideline into {VENV}. The first time takes a few minutes.", file=sys.stderr)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True)
    install = [str(BIN / "python"), "-m", "pip", "install", "--quiet", "--constraint", CONSTRAINTS.name]
    # torch goes first, so that nothing that depends on it can choose another build.
    for packages in (["torch"], ["--editable", f".[{extra}]" if extra else "."]):
        if subprocess.call([*install, *packages], cwd=ROOT):
            sys.exit("The installation failed. pip gave its reason above.")
    stamp.write_text(digest, encoding="utf-8")


def compile_sources() -> None:
    """As pip does in a plain install. Under PYTHONDONTWRITEBYTECODE, each process would do it again."""
    subprocess.call([BIN / "python", "-m", "compileall", "-q", "server", "clients/python", "tests"], cwd=ROOT)
