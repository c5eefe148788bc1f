"""`sideline play`, which is also `sideline-play` on machines with only the light client."""

import contextlib
import itertools
import logging
from collections.abc import Callable
from typing import Annotated, cast

from typer import Option

from sideline_client.channel import DEFAULT_ADDRESS
from sideline_client.client import Client, InferenceMode
from sideline_client.commands import Flags, flag_groups, make_app, run_app
from sideline_client.errors import RunFinished
from sideline_client.games import Connect, open_games
from sideline_client.games.options import GameOptions

log = logging.getLogger("sideline")

ServerAddress = Annotated[str, Option(metavar="HOST:PORT", help="The server.")]


@flag_groups(game=GameOptions)
def play(
    game: Flags,
    server: ServerAddress = DEFAULT_ADDRESS,
    seed: Annotated[int | None, Option(min=0, help="Seeds the games and their exploration.")] = None,
) -> None:
    """Connect games to a server, and play until its run has finished."""
    options = GameOptions(**game)
    with contextlib.closing(open_games(options, seed)) as games:
        log.info("Playing on %s, with %s inference.", server, options.inference_mode.value)
        try:
            games.play(connector(server, options, seed))
        except RunFinished as finished:
            log.info("%s", finished)
        except KeyboardInterrupt:
            log.info("Stopped.")


def connector(
    address: str, options: GameOptions, seed: int | None, make: Callable[..., Client] = Client
) -> Connect:
    seeds = itertools.repeat(None) if seed is None else itertools.count(seed)

    def connect(name: str) -> Client:
        mode = cast(InferenceMode, options.inference_mode.value)
        return make(address, mode, name=name, realtime=options.realtime, seed=next(seeds))

    return connect


def main() -> None:
    app = make_app()
    app.command()(play)
    run_app(app)
