"""One game's stream: what is the same whether the game or the gateway chooses the actions."""

import asyncio
import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sideline.config.schema import Config
from sideline.gateway.limits import check_block_size, check_declare, check_limit, checked_name, shown
from sideline.gateway.policy import ServedPolicy
from sideline.gateway.relay import GATHER_SECONDS, Relay, ask
from sideline.gateway.stopwatch import Stopwatch
from sideline.processes.link import Link
from sideline.processes.link_pb2 import Envelope, Publication
from sideline_client.acting.controllers import Controllers
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_packed
from sideline_client.protocol.errors import Mismatch, SidelineError
from sideline_client.protocol.rows import PackedRows

RATE_SECONDS = 2.0
WARNING_SECONDS = 60.0
Write = Callable[[pb.ServerMessage], Awaitable[None]]  # raises ConnectionError once the stream has broken


@dataclass
class Squad:
    declare: pb.Declare
    policy: ServedPolicy
    controllers: Controllers
    team: int | None  # in self-play, which a game that does not contribute stays out of
    dropped: int  # the policy's count, when the game last heard of it
    was_unpaced: bool = False
    assignment: pb.Assignment | None = None
    plain_graph: bytes = b""  # the last that the game was sent
    # What a local game has reported, and has been told.
    steps_played: int = 0
    credit_until: int = 1


class Game(ABC):
    def __init__(
        self,
        hello: pb.Hello,
        contributes: bool,
        send: Write,
        config: Config,
        relay: Relay,
        supervisor: Link,
    ) -> None:
        if not hello.game_id or hello.inference_mode not in pb.InferenceMode.values():
            raise SidelineError("A Hello needs a game_id, and an inference_mode that is remote or local.")
        self.id = checked_name(hello.game_id, "game_id")
        self.name = shown(hello.name) or self.id[:8]
        self._local = hello.inference_mode == pb.INFERENCE_MODE_LOCAL
        self._realtime, self._takes_plain = hello.realtime, hello.plain_actors
        # The rows of a game with a play token go no further than this gateway, so nothing holds it back.
        self.contributes = contributes
        self._paced = contributes and not hello.realtime
        self.eviction: SidelineError | None = None
        self._config, self._relay, self._supervisor = config, relay, supervisor
        self._write, self._writing = send, asyncio.Lock()
        self._squads: dict[int, Squad] = {}
        self._news = asyncio.Event()  # one of its policies has changed
        self._announcers: list[asyncio.Task[None]] = []
        self._warning: asyncio.Task[None] | None = None
        self._stage = "connected"
        self._stopwatch = Stopwatch()
        self._steps = 0
        self._rate, self._rate_from = 0.0, (time.monotonic(), 0)

    @property
    def has_declared(self) -> bool:
        return bool(self._squads)

    async def send(self, message: pb.ServerMessage) -> None:
        async with self._writing:
            await self._write(message)

    async def welcome(self) -> None:
        config, source = self._config, self._relay.settings
        if config.repeatable:
            await self._relay.give_turn()
        if source.has_lessons:
            await self._relay.briefed.wait()  # or a resumed run's first episodes would be of its first lesson
        settings = self._settings = source.current
        limits = {
            "max_message_bytes": config.limits.message_bytes,
            "orphan_ticks": config.limits.orphan_ticks,
            "backlog_bytes": config.limits.backlog_bytes,
        }
        await self.send(pb.ServerMessage(welcome=pb.Welcome(settings=settings, **limits)))
        if config.parameters and not config.repeatable:
            self._announcers.append(asyncio.create_task(source.follow(settings, self.send)))

    async def receive(self, message: pb.GameMessage) -> None:
        if self.eviction:
            raise self.eviction
        match message.WhichOneof("body"):
            case "tick":
                self._stopwatch.tick(message.waited_microseconds)
                await self._play(message.tick)
            case "declare":
                await self._declare(message.declare)
            case "report":
                self._report(message.report)
            case "hello":
                raise SidelineError("Got a second Hello on one stream.")

    def leave(self) -> None:
        for announcer in filter(None, [*self._announcers, self._warning]):
            announcer.cancel()
        for squad in self._squads.values():
            squad.policy.watchers.remove(self._news.set)
            squad.policy.teams -= Counter([squad.declare.team])

    def catch_up(self) -> None:
        """Send what is in no hurry, such as news of dropped steps."""
        if not self.contributes or (self._warning and not self._warning.done()):
            return
        for squad in self._squads.values():
            policy = squad.policy
            steps, squad.dropped = policy.dropped - squad.dropped, policy.dropped
            if steps and (squad.was_unpaced or policy.was_interrupted):
                self._warning = asyncio.create_task(self._warn(policy.name, steps))
                return

    async def _warn(self, policy: str, steps: int) -> None:
        cause = "they were played while the server or its learner was away"
        if self._realtime:
            cause = "a realtime game does not wait for the learner"
        with contextlib.suppress(ConnectionError):
            await self.send(pb.ServerMessage(warning=f"Policy {policy!r} dropped {steps:,} steps: {cause}."))
        await asyncio.sleep(WARNING_SECONDS)

    def status(self) -> pb.GameStatus:
        now, (since, steps_then) = time.monotonic(), self._rate_from
        if now - since >= RATE_SECONDS or (self._steps > steps_then and not self._rate):
            self._rate, self._rate_from = (self._steps - steps_then) / (now - since), (now, self._steps)
        return pb.GameStatus(
            game_id=self.id,
            name=self.name,
            inference_mode="local" if self._local else "remote",
            realtime=self._realtime,
            stage=self._stage,
            policies=sorted({squad.policy.name for squad in self._squads.values()}),
            steps=self._steps,
            steps_per_second=self._rate,
            throttled=self._stopwatch.is_held,
            shares=self._stopwatch.shares(),
            engine=shown(max((squad.declare.engine for squad in self._squads.values()), default="")),
        )

    async def _declare(self, declare: pb.Declare) -> None:
        declare.behavior = checked_name(declare.behavior, "behavior") or "default"
        if known := self._squads.get(declare.squad):
            if known.declare != declare:
                raise SidelineError(f"Squad {declare.squad} was declared twice, and differently.")
            return
        check_limit(self._config.limits, "squads", len(self._squads) + 1, "{:,} squads in one game")
        try:
            check_declare(declare, self._config.limits)
        except SidelineError as error:
            raise _blame(declare, error) from None
        answer = await ask(self._supervisor, Envelope(which_policy=declare))
        if answer.refusal:
            raise Mismatch(answer.refusal)
        policy = await self._relay.enroll(answer.text, declare, existing_only=not self.contributes)
        if self._takes_plain:  # or the game would wait for an Assignment that cannot come
            await policy.plain_actor(policy.publication)
        controllers = Controllers(self._config.limits.orphan_ticks)
        team = declare.team if self.contributes else None
        squad = self._squads[declare.squad] = Squad(declare, policy, controllers, team, policy.dropped)
        policy.teams[declare.team] += 1
        policy.watchers.append(self._news.set)
        await self._prepare(squad)

    @abstractmethod
    async def _prepare(self, squad: Squad) -> None:
        """Make ready for a new squad's ticks."""

    @abstractmethod
    async def _play(self, tick: pb.Tick) -> None: ...

    async def _give_turn(self) -> None:
        """In a repeatable run, news reaches the game only here, while it waits."""
        await self._relay.give_turn()
        if self._settings is not self._relay.settings.current:
            self._settings = self._relay.settings.current
            await self.send(pb.ServerMessage(settings=self._settings))

    async def _await_link(self, policy: ServedPolicy) -> None:
        while self._relay.is_full(policy):
            self._stopwatch.hold(True)
            await asyncio.sleep(GATHER_SECONDS)

    def _pass_on(self, block: pb.Block, squad: Squad, rows: PackedRows, cost: int, paced: bool) -> None:
        self._steps += rows.steps
        if self.contributes:
            squad.was_unpaced |= not paced
            self._relay.add(self.id, block, squad.policy, squad.declare.team, rows, cost, paced)

    def _read(self, block: pb.Block) -> tuple[pb.Block, Squad, PackedRows, int]:
        """The block, its squad, its checked rows, and what they cost in credit."""
        if (squad := self._squads.get(block.squad)) is None:
            raise SidelineError(f"Got a block for squad {block.squad}, which was not declared.")
        codec = squad.policy.codec
        try:
            check_block_size(block, codec, self._config.limits, one_tick=not self._local)
            check_packed(rows := codec.read(block), logged=self._local)
        except SidelineError as error:
            raise _blame(squad.declare, error) from None
        if not self._steps and self._stage == "connected":
            self._stage = "playing"
        return block, squad, rows, rows.training_steps

    def _report(self, report: pb.Report) -> None:
        self._stage = shown(report.stage) or self._stage
        stats = [stat for stat in report.stats if math.isfinite(stat.value)]
        for stat in stats:
            stat.name = shown(stat.name)
        if stats and self.contributes:
            self._supervisor.send(Envelope(report=pb.Report(stats=stats)))

    async def _assign(self, squad: Squad, snapshot: Publication | None = None) -> None:
        publication = snapshot or squad.policy.publication
        assignment = pb.Assignment(
            squad=squad.declare.squad,
            policy=squad.policy.name,
            version=publication.version,
            snapshot=snapshot is not None,
        )
        if assignment == squad.assignment:
            return
        squad.assignment, message = assignment, pb.ServerMessage(assignment=assignment)
        if self._takes_plain:
            try:
                graph, message.assignment.plain_block = await squad.policy.plain_actor(publication)
            except Mismatch as error:  # its network has changed since it was declared
                self.eviction = error
                return
            if graph != squad.plain_graph:
                squad.plain_graph = message.assignment.plain_graph = graph
        await self.send(message)


def _blame(declare: pb.Declare, error: SidelineError) -> SidelineError:
    return type(error)(f"Behavior {declare.behavior!r}: {error}")
