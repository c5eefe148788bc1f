"""One game's stream."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sideline.config.schema import Config
from sideline.gateway.policy import ServedPolicy
from sideline.gateway.relay import Relay
from sideline.link import Link
from sideline.link_pb2 import Envelope
from sideline_client.actor import Ask
from sideline_client.errors import Mismatch, SidelineError
from sideline_client.memories import Memories
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_one_step_each, check_rows, check_spaces
from sideline_client.protocol.rows import Rows
from sideline_client.protocol.spaces import Spaces

LONGEST_TEXT = 200
RATE_SECONDS = 2.0


@dataclass
class _Squad:
    declare: pb.Declare
    policy: ServedPolicy
    memories: Memories
    # What a local game has reported, and has been told.
    steps_played: int = 0
    credit_until: int = 0
    version: int = 0


class Game:
    def __init__(
        self,
        hello: pb.Hello,
        send: Callable[[pb.ServerMessage], Awaitable[None]],
        config: Config,
        relay: Relay,
        supervisor: Link,
    ) -> None:
        if not hello.game_id or hello.inference_mode not in pb.InferenceMode.values():
            raise SidelineError("A Hello needs a game_id, and an inference_mode that is remote or local.")
        self.id = _checked(hello.game_id, "game_id")
        self.name = _shown(hello.name) or self.id[:8]
        self._local = hello.inference_mode == pb.INFERENCE_MODE_LOCAL
        self._realtime = hello.realtime
        self._config, self._relay, self._supervisor = config, relay, supervisor
        self._write, self._writing = send, asyncio.Lock()
        self._squads: dict[int, _Squad] = {}
        self._news = asyncio.Event()  # one of its policies has changed
        self._announcer = asyncio.create_task(self._announce()) if self._local else None
        self._stage = "connected"
        self._held = False
        self._steps = 0
        self._rate, self._rate_from = 0.0, (time.monotonic(), 0)

    async def send(self, message: pb.ServerMessage) -> None:
        async with self._writing:
            await self._write(message)

    async def welcome(self) -> None:
        config = self._config
        settings = pb.Settings(
            parameters=config.parameters, engine=config.engine.model_dump(exclude_none=True)
        )
        limits = {
            "max_message_bytes": config.limits.message_bytes,
            "orphan_ticks": config.limits.orphan_ticks,
        }
        await self.send(pb.ServerMessage(welcome=pb.Welcome(settings=settings, **limits)))

    async def receive(self, message: pb.GameMessage) -> None:
        match message.WhichOneof("body"):
            case "tick" if self._local:
                self._record(message.tick)
            case "tick":
                await self._act(message.tick)
            case "declare":
                await self._declare(message.declare)
            case "report":
                self._report(message.report)
            case "hello":
                raise SidelineError("Got a second Hello on one stream.")

    def leave(self) -> None:
        if self._announcer:
            self._announcer.cancel()
        for squad in self._squads.values():
            squad.policy.watchers.remove(self._news.set)
            squad.policy.remote_squads -= not self._local

    def status(self) -> pb.GameStatus:
        now, (since, steps_then) = time.monotonic(), self._rate_from
        if now - since >= RATE_SECONDS or (self._steps > steps_then and not self._rate):
            self._rate, self._rate_from = (self._steps - steps_then) / (now - since), (now, self._steps)
        out_of_credit = self._local and any(s.steps_played >= s.credit_until for s in self._squads.values())
        return pb.GameStatus(
            game_id=self.id,
            name=self.name,
            inference_mode="local" if self._local else "remote",
            realtime=self._realtime,
            stage=self._stage,
            policies=sorted({squad.policy.name for squad in self._squads.values()}),
            steps=self._steps,
            steps_per_second=self._rate,
            throttled=not self._realtime and (self._held or out_of_credit),
        )

    async def _declare(self, declare: pb.Declare) -> None:
        declare.behavior = _checked(declare.behavior, "behavior") or "default"
        if known := self._squads.get(declare.squad):
            if known.declare != declare:
                raise SidelineError(f"Squad {declare.squad} was declared twice, and differently.")
            return
        try:
            check_spaces(Spaces.from_proto(declare.spaces))
        except SidelineError as error:
            raise SidelineError(f"Behavior {declare.behavior!r}: {error}") from None
        answer = await asyncio.wrap_future(self._supervisor.ask(Envelope(which_policy=declare)))
        if answer.refusal:
            raise Mismatch(answer.refusal)
        policy = await self._relay.enroll(answer.text, declare)
        squad = self._squads[declare.squad] = _Squad(
            declare, policy, Memories(self._config.limits.orphan_ticks)
        )
        policy.watchers.append(self._news.set)
        if self._local:
            self._news.set()
        else:
            policy.remote_squads += 1
            await asyncio.shield(policy.refresh_actor())
            await self._assign(squad)

    async def _act(self, tick: pb.Tick) -> None:
        asked = [(block, *self._read(block)) for block in tick.blocks]
        if len({block.squad for block, *_ in asked}) < len(asked):
            raise SidelineError("A remote game's Tick has two blocks for one squad.")
        for _, squad, _, cost in asked:
            while cost and squad.policy.room <= 0 and not self._realtime:
                self._held = True
                self._news.clear()
                await self._news.wait()
        self._held = False
        futures = [squad.policy.decide(Ask(rows, squad.memories)) for _, squad, rows, _ in asked]
        message = pb.ServerMessage()
        message.actions.SetInParent()
        for (block, squad, _, cost), future in zip(asked, futures, strict=True):
            logged, actions = await future
            message.actions.blocks.append(actions.tobytes())
            self._relay.add(self.id, block, squad.policy, logged, cost)
            self._steps += len(actions)
        await self.send(message)

    def _record(self, tick: pb.Tick) -> None:
        for block in tick.blocks:
            squad, rows, cost = self._read(block)
            squad.steps_played = block.steps_played
            self._relay.add(self.id, block, squad.policy, rows, cost)
            self._steps += int(rows.is_step.sum())
        self._relay.flush()  # the game has gathered them already
        self._news.set()

    def _read(self, block: pb.Block) -> tuple[_Squad, Rows, int]:
        """The block's squad, its checked rows, and what they cost in credit."""
        if (squad := self._squads.get(block.squad)) is None:
            raise SidelineError(f"Got a block for squad {block.squad}, which was not declared.")
        try:
            if not 0 < block.sequence < 2**62 or block.steps_played >= 2**62:
                raise SidelineError(f"Got the sequence number {block.sequence}, but blocks count from 1.")
            rows = squad.policy.codec.decode(block)
            check_rows(rows, squad.policy.codec.spaces, logged=self._local)
            if not self._local:
                check_one_step_each(rows)
        except SidelineError as error:
            raise SidelineError(f"Behavior {squad.declare.behavior!r}: {error}") from None
        if not self._steps and self._stage == "connected":
            self._stage = "playing"
        return squad, rows, rows.training_steps

    def _report(self, report: pb.Report) -> None:
        self._stage = _shown(report.stage) or self._stage
        stats = [stat for stat in report.stats if math.isfinite(stat.value)]
        for stat in stats:
            stat.name = _shown(stat.name)
        if stats and not self._supervisor.is_full:
            self._supervisor.send(Envelope(report=pb.Report(stats=stats)))

    async def _announce(self) -> None:
        """Tell a local game how things stand now. One that reads slowly skips ahead, and nothing piles up."""
        while True:
            await self._news.wait()
            self._news.clear()
            for squad in list(self._squads.values()):
                policy = squad.policy
                if squad.version != policy.publication.version:
                    await self._assign(squad)
                until = squad.steps_played + -(-policy.room // len(policy.watchers))
                if policy.room > 0 and until > squad.credit_until:
                    squad.credit_until = until
                    await self.send(
                        pb.ServerMessage(credit=pb.Credit(squad=squad.declare.squad, until=until))
                    )

    async def _assign(self, squad: _Squad) -> None:
        squad.version = squad.policy.publication.version
        assignment = pb.Assignment(squad=squad.declare.squad, policy=squad.policy.name, version=squad.version)
        await self.send(pb.ServerMessage(assignment=assignment))


def _checked(name: str, field: str) -> str:
    if len(name) > LONGEST_TEXT or not name.isprintable():
        raise SidelineError(f"The {field} {name!r:.80} must be at most {LONGEST_TEXT} printable characters.")
    return name


def _shown(text: str) -> str:
    """Text from a game, made harmless to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text[:LONGEST_TEXT])
