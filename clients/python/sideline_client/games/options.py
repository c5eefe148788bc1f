"""Which games to run, and how. Each field is a flag of `play` and `train`, and a key of the config's `game`."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated

from typer import Option

_PANEL = "Games"


class Mode(str, Enum):
    LOCAL = "local"
    REMOTE = "remote"


@dataclass(frozen=True)
class GameOptions:
    env: Annotated[
        str | None, Option(metavar="ID", help="A Gymnasium environment.", rich_help_panel=_PANEL)
    ] = None
    env_fn: Annotated[
        str | None,
        Option(
            metavar="MODULE:CALLABLE",
            help="A function that returns a Gymnasium or PettingZoo environment.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    num_envs: Annotated[
        int | None,
        Option(min=1, help="Copies of the game. Default: 8 of a Python one.", rich_help_panel=_PANEL),
    ] = None
    inference_mode: Annotated[
        Mode,
        Option(
            case_sensitive=False,
            help="Run the policy beside the game (local, the default) or in the server.",
            rich_help_panel=_PANEL,
        ),
    ] = Mode.LOCAL
    realtime: Annotated[
        bool, Option("--realtime", help="Never make the game wait for the learner.", rich_help_panel=_PANEL)
    ] = False
