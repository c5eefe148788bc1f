"""The kinds of game that `play` and `train` can run."""

from collections.abc import Callable
from typing import Protocol

from sideline_client.client import Client
from sideline_client.errors import SidelineError
from sideline_client.games.options import GameOptions

Connect = Callable[[str], Client]
"""Makes the client for one game, given a name to show for it."""


class Games(Protocol):
    def play(self, connect: Connect) -> None:
        """Play until a client raises, as it does when the run has finished."""

    def close(self) -> None: ...


def open_games(options: GameOptions, seed: int | None) -> Games:
    """Prepare the games, so that a mistake in the options shows before any server is involved."""
    if (options.env is None) == (options.env_fn is None):
        raise SidelineError("Name one game, with --env or --env-fn. For example: --env CartPole-v1")
    from sideline_client.games.environments import open_environments

    return open_environments(options, seed)


def game_name(options: GameOptions) -> str:
    return options.env or options.env_fn or "game"
