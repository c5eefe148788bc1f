"""The flags that `train` takes only because mlagents-learn does. mlagents_command.py reads them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

_hidden = partial(Option, hidden=True)
ENV_ARGS = "--env-args"


@dataclass(frozen=True)
class MlagentsFlags:
    run_id: Annotated[str | None, _hidden()] = None
    results_dir: Annotated[Path | None, _hidden()] = None
    resume: Annotated[bool, _hidden("--resume", "--load")] = False
    force: Annotated[bool, _hidden("--force")] = False
    initialize_from: Annotated[str | None, _hidden()] = None
    inference: Annotated[bool, _hidden("--inference")] = False
    deterministic: Annotated[bool, _hidden("--deterministic")] = False
    env_args: Annotated[list[str] | None, _hidden(ENV_ARGS)] = None
    base_port: Annotated[int | None, _hidden(min=1, max=65535)] = None
    torch_device: Annotated[str | None, _hidden()] = None

    width: Annotated[int | None, _hidden(min=1)] = None
    height: Annotated[int | None, _hidden(min=1)] = None
    quality_level: Annotated[int | None, _hidden(min=0)] = None
    target_frame_rate: Annotated[int | None, _hidden()] = None
    capture_frame_rate: Annotated[int | None, _hidden(min=0)] = None

    # These have no effect.
    no_graphics_monitor: Annotated[bool, _hidden("--no-graphics-monitor")] = False
    max_lifetime_restarts: Annotated[str | None, _hidden()] = None
    restarts_rate_limit_n: Annotated[str | None, _hidden()] = None
    restarts_rate_limit_period_s: Annotated[str | None, _hidden()] = None
    debug: Annotated[bool, _hidden("--debug")] = False
    train: Annotated[bool, _hidden("--train")] = False
    torch: Annotated[bool, _hidden("--torch")] = False
    tensorflow: Annotated[bool, _hidden("--tensorflow")] = False


class TrainCommand(TyperCommand):
    """As in mlagents-learn, all that follows --env-args is for the build."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        at = args.index(ENV_ARGS) if ENV_ARGS in args else len(args)
        return super().parse_args(ctx, [*args[:at], *(f"{ENV_ARGS}={word}" for word in args[at + 1 :])])
