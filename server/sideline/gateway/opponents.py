"""Self-play as a gateway sees it: the snapshot that plays a policy's teams while another team learns."""

import asyncio
from collections import deque

import numpy as np

from sideline.processes.link_pb2 import Matchup, Publication
from sideline_client.acting.actor import Actor

HELD = 4  # a local game may ask for a snapshot just after the next has replaced it


class Opponents:
    def __init__(self, random: np.random.Generator) -> None:
        self.matchup: Matchup | None = None
        self.held: deque[Publication] = deque(maxlen=HELD)
        self._random = random
        self._loaded: tuple[Matchup, Actor] | None = None
        self._loading: asyncio.Task[None] | None = None

    def set_matchup(self, matchup: Matchup) -> None:
        self.matchup = matchup
        self.held.append(matchup.opponent)

    def snapshot(self, team: int) -> Publication | None:
        """What plays this team, unless the newest weights do."""
        return self.matchup.opponent if self.matchup and team != self.matchup.learning_team else None

    def actor(self, team: int) -> Actor | None:
        """The same for a remote game, by the last matchup that has been loaded."""
        return self._loaded[1] if self._loaded and team != self._loaded[0].learning_team else None

    @property
    def is_loaded(self) -> bool:
        return self.matchup is (self._loaded[0] if self._loaded else None)

    def load(self) -> asyncio.Task[None]:
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._load())
        return self._loading

    async def _load(self) -> None:
        if (matchup := self.matchup) and not self.is_loaded:
            opponent = matchup.opponent
            model = opponent.graph + opponent.weights
            self._loaded = matchup, await asyncio.to_thread(Actor, model, opponent.version, self._random)
            if self.matchup is not matchup:  # a task of its own, so that whoever waits need not chase
                self._loading = asyncio.create_task(self._load())
