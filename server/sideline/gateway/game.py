"""One game's stream."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sideline.config.schema import Config
from sideline.gateway.limits import check_block_size, check_declare, check_limit, checked_name, shown
from sideline.gateway.policy import ServedPolicy
from sideline.gateway.relay import GATHER_SECONDS, Relay, ask
from sideline.gateway.stopwatch import Stopwatch
from sideline.processes.link import UNLIMITED, Link
from sideline.processes.link_pb2 import Envelope
from sideline_client.acting.controllers import Controllers
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_packed
from sideline_client.protocol.errors import Mismatch, SidelineError
from sideline_client.protocol.rows import PackedRows

RATE_SECONDS = 2.0
WARNING_SECONDS = 60.0
Write = Callable[[pb.ServerMessage], Awaitable[None]]  # raises ConnectionError once the stream has broken


@dataclass
class _Squad:
    declare: pb.Declare
    policy: ServedPolicy
    controllers: Controllers
    team: int | None  # in self-play, which a game that does not contribute stays out of
    dropped: int  # the policy's count, when the game last heard of it
    was_unpaced: bool = False
    # What a local game has reported, and has been told.
    steps_played: int = 0
    credit_until: int = 1
    assignment: pb.Assignment | None = None


class Game:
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
        self._realtime = hello.realtime
        # The rows of a game with a play token go no further than this gateway, so nothing holds it back.
        self.contributes = contributes
        self._paced = contributes and not hello.realtime
        self.eviction: SidelineError | None = None
        self._config, self._relay, self._supervisor = config, relay, supervisor
        self._write, self._writing = send, asyncio.Lock()
        self._squads: dict[int, _Squad] = {}
        self._news = asyncio.Event()  # one of its policies has changed
        self._announcers = [asyncio.create_task(self._announce())] if self._local else []
        self._warning: asyncio.Task[None] | None = None
        self._taken = self._receipt = 1  # messages, of which the Hello is the first
        self._stage = "connected"
        self._stopwatch = Stopwatch()
        self._steps = 0
        self._rate, self._rate_from = 0.0, (time.monotonic(), 0)

    @property
    def has_declared(self) -> bool:
        return bool(self._squads)

    async def send(self, message: pb.ServerMessage) -> None:
        async with self._writing:
            if self._receipt < self._taken:
                message.receipt = self._receipt = self._taken
            await self._write(message)

    async def welcome(self) -> None:
        config, source = self._config, self._relay.settings
        if config.repeatable:
            await self._relay.give_turn()
        if source.can_change:
            await self._relay.briefed.wait()  # or a resumed run's first episodes would be of its first lesson
        settings = self._settings = source.current
        limits = {
            "max_message_bytes": config.limits.message_bytes,
            "orphan_ticks": config.limits.orphan_ticks,
            "backlog_bytes": config.limits.backlog_bytes,
        }
        await self.send(pb.ServerMessage(welcome=pb.Welcome(settings=settings, **limits)))
        if source.can_change and not config.repeatable:
            self._announcers.append(asyncio.create_task(source.follow(settings, self.send)))

    async def receive(self, message: pb.GameMessage) -> None:
        if self.eviction:
            raise self.eviction
        if (body := message.WhichOneof("body")) == "tick":
            self._stopwatch.tick(message.waited_microseconds)
        match body:
            case "tick" if self._local:
                await self._record(message.tick)
            case "tick":
                await self._act(message.tick)
            case "declare":
                await self._declare(message.declare)
            case "report":
                self._report(message.report)
            case "hello":
                raise SidelineError("Got a second Hello on one stream.")
        if self._local:
            self._taken += 1
            if not message.HasField("report"):  # whose receipt can wait for `catch_up`
                self._news.set()

    def leave(self) -> None:
        for announcer in filter(None, [*self._announcers, self._warning]):
            announcer.cancel()
        for squad in self._squads.values():
            squad.policy.watchers.remove(self._news.set)
            squad.policy.teams -= Counter([squad.declare.team])
            squad.policy.remote_squads -= not self._local

    def catch_up(self) -> None:
        """Send what is in no hurry: a receipt, and news of dropped steps."""
        if self._receipt < self._taken:
            self._news.set()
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

    @property
    def _lacks_credit(self) -> bool:
        return self._paced and any(s.steps_played >= s.credit_until for s in self._squads.values())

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
        controllers, team = (
            Controllers(self._config.limits.orphan_ticks),
            declare.team if self.contributes else None,
        )
        squad = self._squads[declare.squad] = _Squad(declare, policy, controllers, team, policy.dropped)
        policy.teams[declare.team] += 1
        policy.watchers.append(self._news.set)
        if not self._local:
            policy.remote_squads += 1
            await asyncio.shield(asyncio.gather(policy.refresh_actor(), policy.opponents.load()))
        if not self._local or self._config.repeatable:
            await self._assign(squad)

    async def _act(self, tick: pb.Tick) -> None:
        asked = list(map(self._read, tick.blocks))
        if len(asked) > 1 and len({block.squad for block in tick.blocks}) < len(asked):
            raise SidelineError("A remote game's Tick has two blocks for one squad.")
        for _, squad, _, cost in asked if self._paced else ():
            while cost and squad.policy.room <= 0:
                self._stopwatch.hold(True)
                self._news.clear()
                await (self._give_turn() if self._config.repeatable else self._news.wait())
            if self._relay.is_full(squad.policy):
                await self._await_link(squad.policy)
        self._stopwatch.hold(False)
        futures = [squad.policy.decide(rows, squad.controllers, squad.team) for _, squad, rows, _ in asked]
        answer = pb.ServerMessage()
        answer.actions.SetInParent()
        for (_, squad, _, _), future in zip(asked, futures, strict=True):
            answer.actions.blocks.append((await future).actions.tobytes())
            check_limit(self._config.limits, "agents", len(squad.controllers), "{:,} open episodes")
        await self.send(answer)
        # Only now, while the game is busy with its answer.
        for (block, squad, _, cost), future in zip(asked, futures, strict=True):
            logged = future.result().logged
            spent = cost if squad.controllers.is_plain else logged.training_steps
            self._pass_on(block, squad, logged, spent, self._paced)

    async def _record(self, tick: pb.Tick) -> None:
        for block, squad, rows, cost in map(self._read, tick.blocks):
            if self._paced:
                await self._await_link(squad.policy)
            # Nothing bounds what is played beyond the credit, as in the server's absence, so that may go.
            paced = self._paced and (not cost or squad.steps_played < squad.credit_until)
            squad.steps_played = max(block.steps_played, squad.steps_played + cost)
            if block.steps_dropped and self.contributes:
                self._relay.count_lost(squad.policy, block.steps_dropped)
            self._pass_on(block, squad, rows, cost, paced)
        self._stopwatch.hold(self._lacks_credit)
        self._relay.flush()  # the game has gathered them already
        waiting = self._squads.get(tick.waiting_squad) if tick.HasField("waiting_squad") else None
        # It may only have been waiting for credit that was on its way.
        if self._config.repeatable and waiting and waiting.steps_played >= waiting.credit_until:
            await self._give_turn()

    async def _give_turn(self) -> None:
        """In a repeatable run, news reaches the game only here, while it waits, and credit comes last."""
        await self._relay.give_turn()
        if self._settings is not self._relay.settings.current:
            self._settings = self._relay.settings.current
            await self.send(pb.ServerMessage(settings=self._settings))
        if self._local:
            await self._grant()

    async def _await_link(self, policy: ServedPolicy) -> None:
        while self._relay.is_full(policy):
            self._stopwatch.hold(True)
            await asyncio.sleep(GATHER_SECONDS)

    def _pass_on(self, block: pb.Block, squad: _Squad, rows: PackedRows, cost: int, paced: bool) -> None:
        self._steps += rows.steps
        if self.contributes:
            squad.was_unpaced |= not paced
            self._relay.add(self.id, block, squad.policy, squad.declare.team, rows, cost, paced)

    def _read(self, block: pb.Block) -> tuple[pb.Block, _Squad, PackedRows, int]:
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

    async def _announce(self) -> None:
        """Tell a local game how things stand now. One that reads slowly skips ahead, and nothing piles up."""
        while True:
            await self._news.wait()
            self._news.clear()
            if not self._config.repeatable:
                await self._grant()
            if self._receipt < self._taken:
                await self.send(pb.ServerMessage())

    async def _grant(self) -> None:
        squads = list(self._squads.values())
        for squad in squads:
            await self._assign(squad)
        for squad in squads:
            policy = squad.policy
            until = squad.steps_played + -(-policy.room // policy.learning_squads)
            if not self._paced or policy.allowed == UNLIMITED:
                until = UNLIMITED
            if until > max(squad.credit_until, squad.steps_played):
                squad.credit_until = until
                self._stopwatch.hold(self._lacks_credit)
                await self.send(pb.ServerMessage(credit=pb.Credit(squad=squad.declare.squad, until=until)))

    async def _assign(self, squad: _Squad) -> None:
        policy = squad.policy
        snapshot = policy.opponents.snapshot(squad.team) if self._local and squad.team is not None else None
        assignment = pb.Assignment(
            squad=squad.declare.squad,
            policy=policy.name,
            version=(snapshot or policy.publication).version,
            snapshot=snapshot is not None,
        )
        if assignment != squad.assignment:
            squad.assignment = assignment
            await self.send(pb.ServerMessage(assignment=assignment))


def _blame(declare: pb.Declare, error: SidelineError) -> SidelineError:
    return type(error)(f"Behavior {declare.behavior!r}: {error}")
