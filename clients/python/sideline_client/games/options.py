"""Which games to run, and how. Each field is a flag of `play` and `train`, and a config key in `game`."""

from dataclasses import dataclass, fields
from enum import Enum
from typing import Annotated, get_args

from typer import Option

DEFAULT_COPIES = 8  # of a Python game

_PANEL = "Games"
_ENGINE_PANEL = "Games in an engine"


class Mode(str, Enum):
    LOCAL = "local"
    REMOTE = "remote"


class EngineName(str, Enum):
    UNITY = "unity"
    GODOT = "godot"


class ImageOrder(str, Enum):
    AUTO = "auto"
    HWC = "hwc"
    CHW = "chw"


@dataclass(frozen=True)
class GameOptions:
    env: Annotated[
        str | None, Option(metavar="ID", help="The ID of a Gymnasium environment.", rich_help_panel=_PANEL)
    ] = None
    env_fn: Annotated[
        str | None,
        Option(
            metavar="MODULE:CALLABLE",
            help="A function that returns a Gymnasium or PettingZoo environment.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    env_arg: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="An argument for making a Python game. May be repeated.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    wrapper: Annotated[
        list[str] | None,
        Option(
            metavar="MODULE:CALLABLE",
            help="A function that takes each copy of a Python game, and wraps it. May be repeated.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    num_envs: Annotated[
        int | None,
        Option(
            min=1,
            help="How many copies of the game play. Default: 8 of a Python one, 1 of a build.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    num_processes: Annotated[
        int | None,
        Option(
            min=1,
            max=1024,
            help="Processes that share a Python game's copies. Default: as many as its speed and the cores "
            "make worth it.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    inference_mode: Annotated[
        Mode,
        Option(
            case_sensitive=False,
            help="Whether the policy runs beside the game, or in the server.",
            rich_help_panel=_PANEL,
        ),
    ] = Mode.LOCAL
    realtime: Annotated[
        bool, Option("--realtime", help="Never make the game wait for the learner.", rich_help_panel=_PANEL)
    ] = False
    render: Annotated[
        bool, Option("--render", help="Show one copy of the game, at its own speed.", rich_help_panel=_PANEL)
    ] = False

    engine: Annotated[
        EngineName | None,
        Option(
            case_sensitive=False,
            help="The game's engine. With no --game, wait for Play in its editor.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    game: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="A build, or a Godot project or scene, to launch. With no --engine, it is Unity's unless "
            "it has Sideline's Godot addon.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    game_port: Annotated[
        int | None,
        Option(
            min=0,
            max=65535,
            help="Where the game connects; further copies count up. Default: the editor's, or free ones.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    game_args: Annotated[
        str | None,
        Option(
            metavar="ARGS", help="More arguments for the build, in quotes.", rich_help_panel=_ENGINE_PANEL
        ),
    ] = None
    game_logs: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Where the builds' logs go. Default: a new temporary folder.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    timeout_wait: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SECONDS",
            help="How long a build may be silent, or 0 for ever. Default: 120.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    no_graphics: Annotated[
        bool,
        Option(
            "--no-graphics",
            help="Launch with no window. Cameras then see nothing.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = False
    time_scale: Annotated[
        float | None,
        Option(
            min=1,
            help="How many times faster the game runs. Without it, a headless game with the Godot addon "
            "runs as fast as it can. Default: 20, or its own speed with --realtime.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = None
    num_areas: Annotated[
        int,
        Option(
            min=1, help="Copies that Unity's Training Area Replicator makes.", rich_help_panel=_ENGINE_PANEL
        ),
    ] = 1
    image_order: Annotated[
        ImageOrder,
        Option(
            case_sensitive=False,
            help="How the game orders an uncompressed image that is declared channels first. Default: auto, "
            "which is chw after ML-Agents 4.0.0, and otherwise hwc.",
            rich_help_panel=_ENGINE_PANEL,
        ),
    ] = ImageOrder.AUTO

    def __post_init__(self) -> None:
        """A flag's bounds hold for the same key in a config."""
        for field in fields(self):
            value, option = getattr(self, field.name), get_args(field.type)[1]
            low, high = option.min, option.max
            if value is not None and ((low is not None and value < low) or (high and value > high)):
                raise ValueError(
                    f"{field.name} is {value}, but must be from {low} {f'to {high}' if high else 'up'}"
                )

    def engine_flags(self) -> list[str]:
        """The flags that are set, of those that only a game in an engine takes."""
        return [
            "--" + field.name.replace("_", "-")
            for field in fields(self)
            if get_args(field.type)[1].rich_help_panel == _ENGINE_PANEL
            and getattr(self, field.name) != field.default
        ]
