"""A server with its games beside it, from their start to the run's end. `train` and each trial of a sweep."""

import _thread
import contextlib
import logging
import threading
from collections.abc import Iterator

from sideline.supervisor.supervisor import Supervisor
from sideline_client.client import Client
from sideline_client.games.sharing.runner import GameRunner
from sideline_client.protocol.errors import RunFinished, SidelineError
from sideline_client.transport.credentials import Credentials, read_token

log = logging.getLogger("sideline")

POLL_SECONDS = 0.1  # a wait without a time-out would not see Ctrl-C on Windows


@contextlib.contextmanager
def started(supervisor: Supervisor, with_games: bool) -> Iterator[GameRunner | None]:
    """Gives the games, ready to play. No process outlives the block."""
    config = supervisor.config
    with contextlib.ExitStack() as stack:
        stack.callback(supervisor.kill)
        supervisor.launch()  # first, so that the games load while the learner does
        games = GameRunner(config.game, config.seed, may_choose=not config.repeatable) if with_games else None
        if games:
            stack.callback(games.close)
        supervisor.start()
        yield games


def run_to_end(supervisor: Supervisor, games: GameRunner | None, client: type[Client] = Client) -> None:
    """On the main thread. However it ends, the server saves and stops. A second Ctrl-C gives up on that."""
    try:
        _play(games, supervisor, client) if games else _wait(supervisor)
    except KeyboardInterrupt:
        log.info("Stopping." if supervisor.config.frozen else "Saving and stopping.")
    finally:
        supervisor.stop()
        _wait(supervisor)


def _wait(supervisor: Supervisor) -> None:
    while not supervisor.wait(POLL_SECONDS):
        pass


def _play(games: GameRunner, supervisor: Supervisor, client: type[Client]) -> None:
    returned = threading.Event()

    def call_back_the_games() -> None:
        # Games would wait for a server that has gone, as they should when it is another command's.
        with contextlib.suppress(SidelineError):
            supervisor.wait()
        if not returned.wait(2):
            _thread.interrupt_main()

    threading.Thread(target=call_back_the_games, daemon=True).start()
    config = supervisor.config
    address = supervisor.address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
    try:
        with contextlib.suppress(RunFinished):
            games.play(address, Credentials(read_token(config.security.token_file)), client)
    finally:
        returned.set()
