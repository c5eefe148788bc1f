"""A policy as a gateway holds it: its newest weights, its actor, and its room for more steps."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from sideline.gateway.opponents import Opponents
from sideline.processes.link_pb2 import Enroll, Matchup, Publication
from sideline_client.acting.actor import Actor, Decision
from sideline_client.acting.controllers import Controllers, choose_actions
from sideline_client.policy import Policy
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import Mismatch, SidelineError
from sideline_client.protocol.rows import Codec, PackedRows
from sideline_client.protocol.spaces import Spaces

CHUNK_BYTES = 1 << 20  # well below the 4 MiB that a gRPC client accepts by default


class ServedPolicy:
    def __init__(self, publication: Publication, random: np.random.Generator) -> None:
        self.name = publication.policy
        self.codec = Codec(Spaces.from_proto(publication.spaces), publication.logged_state_size)
        # One for each squad that it plays: called when the weights or the allowance change.
        self.watchers: list[Callable[[], None]] = []
        self.teams: Counter[int] = Counter()  # how many of those squads each has
        self.remote_squads = 0
        self.opponents = Opponents(random)
        self.allowed = self.relayed = self.unsent = 0
        self.lost = 0  # steps that never reached the learner, since the last one went
        self.dropped = 0  # steps, here and by learners
        self.surplus = 0  # the present learner's part of those
        self.was_interrupted = False  # it has lost a learner, which can cost even a paced game steps
        self.blocks = self.batches = 0  # of remote games
        self.enrollments: dict[int | None, Enroll] = {}  # one for each team, to tell a new learner
        self._random = random
        self._actor: Actor | None = None
        self._policy: tuple[Policy, int] | None = None
        self._building: asyncio.Task[None] | None = None
        self._waiting: list[tuple[tuple[PackedRows, Controllers], asyncio.Future[Decision]]] = []
        self._plain: dict[int, asyncio.Task[tuple[bytes, bytes]]] = {}  # by version
        self.publication = Publication()
        self.publish(publication)

    @property
    def room(self) -> int:
        """How many more steps for training the learner will take."""
        return self.allowed - self.relayed - self.unsent

    @property
    def learning_squads(self) -> int:
        """How many share that room."""
        matchup = self.opponents.matchup
        return max(self.teams[matchup.learning_team] if matchup else len(self.watchers), 1)

    def publish(self, publication: Publication) -> None:
        if publication.graph != self.publication.graph:
            self._graph_id = _graph_id(publication)
        self.publication = publication
        if self.remote_squads:
            self.refresh_actor()
        self._notify()

    def allow(self, until: int) -> None:
        self.allowed = until
        self._notify()

    def set_matchup(self, matchup: Matchup) -> None:
        self.opponents.set_matchup(matchup)
        if self.remote_squads:
            self.opponents.load()
        self._notify()

    def find(self, version: int) -> Publication | None:
        """0 stands for the newest."""
        held = (self.publication, *self.opponents.held)
        return next((publication for publication in held if version in (0, publication.version)), None)

    def chunks(self, publication: Publication, known_graph: str) -> Iterator[pb.WeightsChunk]:
        """All of one version, even if a newer one is published meanwhile."""
        graph_id = self._graph_id if publication is self.publication else _graph_id(publication)
        graph, weights = b"" if known_graph == graph_id else publication.graph, publication.weights
        for start in range(0, max(len(graph), len(weights), 1), CHUNK_BYTES):
            part = slice(start, start + CHUNK_BYTES)
            yield pb.WeightsChunk(
                version=publication.version, graph_id=graph_id, graph=graph[part], weights=weights[part]
            )

    async def plain_actor(self, publication: Publication) -> tuple[bytes, bytes]:
        """Its graph and its block. A version is translated only if a game asks, and then once."""
        if publication.version not in self._plain:
            self._plain = {version: task for version, task in self._plain.items() if self.find(version)}
            self._plain[publication.version] = asyncio.create_task(asyncio.to_thread(_translate, publication))
        return await asyncio.shield(self._plain[publication.version])

    def refresh_actor(self) -> asyncio.Task[None]:
        """Load the newest weights on another thread. The old actor plays on meanwhile."""
        if self._building is None or self._building.done():
            self._building = asyncio.create_task(self._build())
        return self._building

    async def _build(self) -> None:
        if self._actor is None or self._actor.version != self.publication.version:
            newest = self.publication
            self._actor = await asyncio.to_thread(
                Actor, newest.graph + newest.weights, newest.version, self._random
            )
            if self.publication is not newest:  # a task of its own, so that whoever waits need not chase
                self._building = asyncio.create_task(self._build())

    async def settle(self) -> None:
        """Wait until remote games would be played by the newest weights and the latest matchup."""
        await self.newest()
        while not self.opponents.is_loaded:
            await asyncio.shield(self.opponents.load())

    async def newest(self) -> tuple[Policy, int]:
        """The policy at its newest version, and that version, for a caller that holds its own state."""
        wanted = self.publication.version  # not chased, since a learner may publish faster than we load
        while self._actor is None or self._actor.version < min(wanted, self.publication.version):
            await asyncio.shield(self.refresh_actor())
        if self._policy is None or self._policy[1] != self._actor.version:
            self._policy = Policy(self._actor), self._actor.version
        return self._policy

    def decide(
        self, rows: PackedRows, controllers: Controllers, team: int | None
    ) -> asyncio.Future[Decision]:
        """Joins whatever else has arrived by the event loop's next turn, and waits for nothing more.

        Once every remote squad has asked, they are answered at once.
        With no `team`, the squad takes no part in self-play.
        """
        if self.opponents.matchup and team is not None:
            controllers.assign(self.opponents.actor(team))
        loop = asyncio.get_running_loop()
        self._waiting.append(((rows, controllers), future := loop.create_future()))
        if len(self._waiting) >= self.remote_squads:  # nothing else can join
            self._run_batch()
        elif len(self._waiting) == 1:
            loop.call_soon(self._run_batch)
        return future

    def _run_batch(self) -> None:
        waiting, self._waiting = [pair for pair in self._waiting if not pair[1].cancelled()], []
        if not waiting or self._actor is None:
            return
        self.blocks, self.batches = self.blocks + len(waiting), self.batches + 1
        try:
            decisions = choose_actions(self._actor, [tick for tick, _ in waiting])
        except Exception as error:  # the games must hear of it, or they would wait for ever
            for _, future in waiting:
                future.set_exception(error)
        else:
            for (_, future), decision in zip(waiting, decisions, strict=True):
                future.set_result(decision)

    def _notify(self) -> None:
        for watcher in self.watchers:
            watcher()


def _translate(publication: Publication) -> tuple[bytes, bytes]:
    from sideline.export.plain.translating import translate  # onnx is slow to import

    try:
        return translate(publication.graph + publication.weights)
    except SidelineError as error:
        raise Mismatch(f"Policy {publication.policy!r}: {error} Use remote inference.") from None


def _graph_id(publication: Publication) -> str:
    return hashlib.sha256(publication.graph).hexdigest()
