"""The kinds of game that `play` and `train` can run."""

from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Protocol

from sideline_client.games.options import EngineName, GameOptions
from sideline_client.protocol.errors import SidelineError

if TYPE_CHECKING:
    from sideline_client.client import Client

Connect = Callable[[str], "Client"]
"""Makes the client for one game, given a name to show for it."""


class Games(Protocol):
    def play(self, connect: Connect) -> None:
        """Play until a client raises, as it does when the run has finished."""

    def close(self) -> None: ...


def check_game(options: GameOptions) -> None:
    in_engine = options.engine or options.game
    if sum(kind is not None for kind in (options.env, options.env_fn, in_engine)) != 1:
        raise SidelineError(
            "Name one game: --env ID, --env-fn MODULE:CALLABLE, --game BUILD, or --engine unity|godot for "
            "the editor. For example: --env CartPole-v1"
        )
    if in_engine and (options.env_arg or options.wrapper):
        raise SidelineError("--env-arg and --wrapper are for a Python game. A build takes --game-args.")
    if not in_engine and (flags := options.engine_flags()):
        raise SidelineError(f"Only a game in an engine takes {', '.join(flags)}, not a Python environment.")


def open_games(options: GameOptions, seed: int | None) -> Games:
    """Prepare the games in this process, so that a mistake shows before any server is involved."""
    check_game(options)
    if options.engine or options.game:
        from sideline_client.games.engines import EngineGames
        from sideline_client.games.godot.addon.finding import is_for_addon
        from sideline_client.games.godot.bridge import Godot
        from sideline_client.games.unity.bridge import Unity

        if is_for_addon(options):
            from sideline_client.games.godot.addon.bridge import GodotAddon

            return EngineGames(GodotAddon(options), options, seed)
        if options.engine == EngineName.GODOT:
            return EngineGames(Godot(options), options, seed)
        return EngineGames(Unity(options), options, seed)
    from sideline_client.games.environments import open_environments

    return open_environments(options, seed)


def game_name(options: GameOptions) -> str:
    if options.game:
        return PurePath(options.game).stem
    return options.env or options.env_fn or (options.engine.value if options.engine else "game")
