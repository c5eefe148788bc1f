"""`sideline play`: the light client's command, which can also spread its games over a cluster."""

import logging
from functools import partial
from typing import Annotated

from typer import Option

from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.output import shield_output
from sideline_client.cli.play import AccessFlags, Seed, ServerAddress, play_games
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import DEFAULT_ADDRESS

log = logging.getLogger("sideline")

_cluster = partial(Option, rich_help_panel="Cluster", show_default=False)


@flag_groups(game=GameOptions, access=AccessFlags)
def play(
    game: Flags,
    access: Flags,
    server: ServerAddress = DEFAULT_ADDRESS,
    seed: Seed = None,
    ray: Annotated[str | None, _cluster(metavar="ADDRESS", help="Run the games on this Ray cluster.")] = None,
    num_workers: Annotated[
        int | None, _cluster(min=1, help="Ray tasks, each with --num-envs copies. Default: one a node.")
    ] = None,
) -> None:
    """Connect games to a server, and play until its run has finished."""
    arguments = server, GameOptions(**game), AccessFlags(**access).credentials(), seed
    shield_output()
    if ray:
        from sideline.cluster.games import spread_games  # Ray is an extra

        log.info("%s", spread_games(ray, num_workers, *arguments))
    elif num_workers:
        raise SidelineError("In `play`, --num-workers goes with --ray. For more copies here, use --num-envs.")
    else:
        log.info("%s", play_games(*arguments))
