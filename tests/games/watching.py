"""Runs the bridge on a thread, with real clients that also keep what passes through them."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

from sideline_client import Client, RunFinished
from sideline_client.games import open_games
from sideline_client.games.options import GameOptions
from tests.games.unity.standin.communicator import Communicator
from tests.processes import eventually


class WatchedClient(Client):
    def __init__(self, address, mode, name, finished):
        super().__init__(address, mode, name=name)
        self.name, self.finished = name, finished
        self.ticks, self.actions, self.stats, self.stage = [], [], [], ""
        self.squads = []

    def declare(self, *arguments, **options):
        self.squads.append(super().declare(*arguments, **options))
        return self.squads[-1]

    def step(self, ticks):
        self.report()
        actions = super().step(ticks)
        self.ticks.append({(squad.behavior, squad.team): tick for squad, tick in ticks.items()})
        self.actions.append({(squad.behavior, squad.team): batch for squad, batch in actions.items()})
        return actions

    def report(self, stats=(), *, stage=""):
        if self.finished.is_set():
            raise RunFinished("The test is over.")
        if stats or stage:
            super().report(stats, stage=stage)
        self.stats += stats
        self.stage = stage or self.stage


class WatchedGames:
    def __init__(self, address, mode):
        self.clients, self.finished = [], threading.Event()
        self.address, self.mode = address, mode

    def connect(self, name):
        self.clients.append(WatchedClient(self.address, self.mode, name, self.finished))
        return self.clients[-1]

    @property
    def port(self):
        """The editor's, as status gives it."""
        return int(eventually(lambda: self.clients and re.search(r"port (\d+)", self.clients[-1].stage))[1])

    def press_play(self, **versions):
        """A game that has finished the handshake, and the client that stands for it."""
        game = Communicator(self.port, **versions).shake_hands()
        return game, self.clients[-1]


@contextmanager
def watch(address, mode="remote", seed=0, **options):
    watched = WatchedGames(address, mode)
    with closing(open_games(GameOptions(**options), seed)) as games, ThreadPoolExecutor(1) as thread:
        watched.playing = thread.submit(games.play, watched.connect)
        try:
            yield watched
        finally:
            if not watched.playing.done():
                watched.finished.set()
                with suppress(RunFinished):
                    watched.playing.result()
