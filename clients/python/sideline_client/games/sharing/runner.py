"""The games of one `play` or `train`: in this process, or in as many as were asked for or would pay."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from sideline_client.client import Client
from sideline_client.games import Games, check_game, game_name, open_games
from sideline_client.games.connecting import connector
from sideline_client.games.cores import usable_cores
from sideline_client.games.options import DEFAULT_COPIES, GameOptions
from sideline_client.games.sharing.processes import Processes
from sideline_client.games.sharing.timing import Pace, TimingClient, processes_for
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.credentials import Credentials

if TYPE_CHECKING:  # Gymnasium is slow to import
    from sideline_client.games.environments import Environments

log = logging.getLogger("sideline")


class _Shared(Exception):
    """Processes are ready to take over from the copies in this one."""


class GameRunner:
    def __init__(self, options: GameOptions, seed: int | None, may_choose: bool = True) -> None:
        """Prepares the games, so that a mistake shows before any server is involved.

        Unless it `may_choose`, there is one process if the options name no number.
        """
        self._options, self._seed = options, seed
        # Someone who watches a game, or plays against it, would see its pace change.
        is_settled = options.num_processes or options.render or options.realtime
        self._may_choose = may_choose and not is_settled and bool(options.env or options.env_fn)
        self._path = list(sys.path)  # before the game adds to it
        self._here: Games | None = None
        self._processes: Processes | None = None
        if (count := options.num_processes or 1) == 1:
            self._here = open_games(options, seed)
        else:
            _check_sharing(options, count)
            copies = options.num_envs or -(-DEFAULT_COPIES // count) * count
            self._processes = Processes(options, seed, copies, count, self._path)

    def play(self, address: str, credentials: Credentials, client: type[Client] = Client) -> None:
        """Play until a client raises, as it does when the run has finished. `client` is for this process."""
        if here := self._here:
            make: Callable[..., Client] = partial(client, credentials=credentials)
            if self._may_choose:
                make = partial(TimingClient, self._share_if_slow, credentials=credentials)
            try:
                here.play(connector(address, self._options, self._seed, make))
            except _Shared:
                self._here = None
                here.close()
        if self._processes:
            self._processes.play(address, credentials)

    def close(self) -> None:
        if self._processes:
            self._processes.close()
        if self._here:
            self._here.close()

    def _share_if_slow(self, pace: Pace) -> None:
        here = cast("Environments", self._here)
        count, name = processes_for(pace, here.copies, usable_cores()), game_name(self._options)
        if count == 1 or not here.is_divisible():
            return
        seed = None if self._seed is None else self._seed + here.copies
        try:
            self._processes = Processes(self._options, seed, here.copies, count, self._path)
        except SidelineError as error:
            log.info("%s stays in one process, since it does not start in another. %s", name, error)
            return
        log.info(
            "A step of %s takes %.2g ms, so %d processes share its %d copies. See --num-processes.",
            *(name, 1000 * pace.tick_seconds / here.copies, count, here.copies),
        )
        raise _Shared


def _check_sharing(options: GameOptions, count: int) -> None:
    check_game(options)
    if options.engine or options.game:
        raise SidelineError("Each copy of a build is a process already. Use --num-envs, not --num-processes.")
    if options.render:
        raise SidelineError("--render shows the game from one process, so leave out --num-processes.")
    if options.num_envs and options.num_envs < count:
        raise SidelineError(
            f"--num-processes {count} needs a copy for each, but --num-envs, which counts all, is "
            f"{options.num_envs}."
        )
