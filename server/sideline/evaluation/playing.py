"""Playing a game with a frozen server, for as long as its clients want."""

import contextlib
from collections.abc import Callable

from sideline.evaluation.lineup import Lineup
from sideline.evaluation.video import Video, filmed_games
from sideline.supervisor.supervisor import Supervisor
from sideline_client.client import Client
from sideline_client.games import open_games
from sideline_client.games.connecting import connector
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import RunFinished


def play(
    lineup: Lineup, game: GameOptions, client: Callable[..., Client], video: Video | None = None
) -> None:
    """Until a client raises `RunFinished`."""
    supervisor, seed = Supervisor(lineup.config, lineup.policy_for), lineup.config.seed
    with contextlib.ExitStack() as stack:
        stack.callback(supervisor.kill)
        supervisor.launch()
        opened = filmed_games(game, seed, video) if video else contextlib.closing(open_games(game, seed))
        games = stack.enter_context(opened)
        supervisor.start()
        with contextlib.suppress(RunFinished):
            games.play(connector(supervisor.address, game, seed, client))
