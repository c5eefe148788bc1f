"""Where mlagents-learn leaves its models. A results folder holds, for each behavior:

NAME.onnx, NAME/checkpoint.pt    the newest, for Unity and for resuming
NAME/NAME-STEP.onnx and .pt      each checkpoint that was kept
"""

import json
from pathlib import Path

from sideline.config.schema import Config
from sideline_client.acting.checkpoints import checkpoint_sources
from sideline_client.protocol.errors import SidelineError

NEWEST = "checkpoint.pt"


def find_models(source: Path) -> dict[str, Path]:
    """The newest file of each behavior, by its name. It is empty for a source that is Sideline's own."""
    try:
        if source.is_file():
            return {_behavior(source): source}
    except OSError as error:
        raise SidelineError(f"Cannot read {source}: {error.strerror}.") from None
    if checkpoint_sources(source):
        return {}
    inner = (path for path in source.glob("*/*.pt") if _behavior(path) == path.parent.name)
    files = [*source.glob("*.onnx"), *source.glob("*.pt"), *inner]
    return {_behavior(path): path for path in sorted(files, key=_worth)}


def exports_beside(path: Path) -> list[Path]:
    """The .onnx files of a .pt's behavior, the likeliest to be of the same game first."""
    name = _behavior(path)
    numbered = (each for each in path.parent.glob("*.onnx") if _behavior(each) == name)
    files = [path.with_suffix(".onnx"), *sorted(numbered, key=_worth, reverse=True)]
    return [each for each in (*files, path.absolute().parent.parent / f"{name}.onnx") if each.is_file()]


def left_to_resume(config: Config, policy: str | None) -> Path | None:
    """What mlagents-learn would go on from, if it made the run's folder."""
    saved = config.run_dir.glob(f"*/{NEWEST}") if config.restore else ()
    return next((path for path in saved if path.parent.name == policy), None)


def lessons_reached(run: Path) -> dict[str, int]:
    """By the name of the environment parameter."""
    if not (path := run / "run_logs" / "training_status.json").exists():
        return {}
    try:
        status = json.loads(path.read_bytes())
        return {name: int(own["lesson_num"]) for name, own in status.items() if "lesson_num" in own}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise SidelineError(f"Cannot read the lessons in {path}: {error}. Mend or remove it.") from None


def _behavior(path: Path) -> str:
    return path.absolute().parent.name if path.name == NEWEST else _name_and_step(path)[0]


def _worth(path: Path) -> tuple[bool, bool, int]:
    """A .pt has a critic too, and so goes before any .onnx."""
    return path.suffix == ".pt", path.name == NEWEST, _name_and_step(path)[1]


def _name_and_step(path: Path) -> tuple[str, int]:
    """Only in its behavior's folder is a number a step: Level-1.onnx and Level-2.onnx are two behaviors."""
    name, _, step = path.stem.rpartition("-")
    is_numbered = step.isdecimal() and name == path.absolute().parent.name
    return (name, int(step)) if is_numbered else (path.stem, 0)
