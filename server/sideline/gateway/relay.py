"""A gateway's links to the learners."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sideline.config.schema import Config
from sideline.gateway.game_settings import GameSettings
from sideline.gateway.policy import ServedPolicy
from sideline.processes.link import UNLIMITED, Link, LinkClosed, Transport
from sideline.processes.link_pb2 import (
    Answer,
    Departure,
    Drops,
    Enroll,
    Envelope,
    Eviction,
    LearnerAddress,
    Publication,
)
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, Mismatch
from sideline_client.protocol.rows import PackedRows

GATHER_SECONDS = 0.02  # a remote game's ticks travel on together, since messages are the scarce thing


@dataclass
class _Parcel:
    """Consecutive blocks of one squad."""

    policy: ServedPolicy
    team: int
    paced: bool
    first: int
    parts: list[PackedRows]
    cost: int = 0


@dataclass
class _Learner:
    """One learner, or whichever has replaced it."""

    link: Link | None = None
    connected: asyncio.Event = field(default_factory=asyncio.Event)
    briefed: bool = False


class Relay:
    def __init__(self, config: Config, transport: Transport) -> None:
        self.policies: dict[str, ServedPolicy] = {}
        self.settings = GameSettings(config)
        self.briefed = asyncio.Event()  # it has heard of every policy that the run started with
        self.evict: Callable[[Eviction], None] = lambda _: None
        self._config, self._transport = config, transport
        self._random = np.random.default_rng(config.seed)
        self._learners: dict[str, _Learner] = defaultdict(_Learner)
        self._parcels: dict[tuple[str, int], _Parcel] = {}
        self._timer: asyncio.TimerHandle | None = None

    def connect(self, at: LearnerAddress) -> None:
        try:
            link = self._transport.dial(at.address)
        except LinkClosed:
            return  # the supervisor will name its successor
        learner, later = self._learners[at.own_policy], asyncio.get_running_loop().call_soon_threadsafe
        learner.link, link.capacity = link, self._config.limits.queue_bytes
        link.listen(
            lambda envelope: later(self._receive, learner, link, envelope),
            lambda: later(self._lose, learner, link),
        )
        for policy in self._policies_on(learner):
            policy.allowed = policy.relayed = policy.surplus = 0
            for enrollment in policy.enrollments.values():
                link.ask(Envelope(enroll=enrollment))
            self.count_lost(policy, 0)
        learner.connected.set()

    async def enroll(self, policy: str, declare: pb.Declare, existing_only: bool) -> ServedPolicy:
        """The learner makes the policy if it is new, and checks the squad's spaces against it."""
        question = Envelope(enroll=Enroll(policy=policy, declare=declare, existing_only=existing_only))
        answer = await ask(await self._link_to(policy), question)
        if answer.refusal:
            raise (LimitError if answer.over_limit else Mismatch)(answer.refusal)
        self.policies[policy].enrollments[None if existing_only else declare.team] = question.enroll
        return self.policies[policy]

    async def give_turn(self) -> None:
        """In a repeatable run: have the learners learn from all that was played, and wait for their news."""
        self.flush()
        for name in dict.fromkeys(("", *self._config.own_learners)):
            if refusal := (await ask(await self._link_to(name), Envelope(turn={}))).refusal:
                raise Mismatch(refusal)
        for policy in list(self.policies.values()):
            if policy.remote_squads:
                await policy.settle()

    def add(
        self,
        game_id: str,
        block: pb.Block,
        policy: ServedPolicy,
        team: int,
        rows: PackedRows,
        cost: int,
        paced: bool,
    ) -> None:
        """Pass on a block's rows, which have their actions. `cost` is their steps for training."""
        key = game_id, block.squad
        parcel = self._parcels.get(key)
        if parcel and (block.sequence != parcel.first + len(parcel.parts) or paced != parcel.paced):
            self._send(key, parcel)
            parcel = None
        if parcel is None:
            parcel = self._parcels[key] = _Parcel(policy, team, paced, block.sequence, [])
        parcel.parts.append(
            PackedRows(rows.codec, rows.size, rows.columns, ()) if policy.publication.blind else rows
        )
        parcel.cost += cost
        had_room = policy.room > 0
        policy.unsent += cost
        if had_room and policy.room <= 0:  # games are about to wait for the learner
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self.flush)

    def is_full(self, policy: ServedPolicy) -> bool:
        """Whether the link to its learner is. Paced games must then add nothing."""
        link = self._learner_of(policy.name).link
        return link is not None and link.is_full

    def count_lost(self, policy: ServedPolicy, steps: int) -> None:
        policy.lost += steps
        if link := self._learner_of(policy.name).link:
            link.send(Envelope(lost=Drops(policy=policy.name, steps=policy.lost)))

    def depart(self, game_id: str, for_good: bool, has_declared: bool) -> None:
        self.flush()
        for link in self._links():
            if has_declared or not link.is_full:
                link.send(Envelope(departure=Departure(game_id=game_id, for_good=for_good)))

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        parcels, self._parcels, self._timer = self._parcels, {}, None
        for key, parcel in parcels.items():
            self._send(key, parcel)

    def close(self) -> None:
        self.flush()
        for link in self._links():
            link.close()

    def _learner_of(self, policy: str) -> _Learner:
        return self._learners[self._config.learner_of(policy)]

    async def _link_to(self, policy: str) -> Link:
        """Its learner's, once there is one."""
        learner = self._learner_of(policy)
        await learner.connected.wait()
        if learner.link is None:
            raise LinkClosed
        return learner.link

    def _links(self) -> list[Link]:
        return [learner.link for learner in self._learners.values() if learner.link]

    def _policies_on(self, learner: _Learner) -> list[ServedPolicy]:
        return [policy for policy in self.policies.values() if self._learner_of(policy.name) is learner]

    def _send(self, key: tuple[str, int], parcel: _Parcel) -> None:
        policy, rows = parcel.policy, PackedRows.concat(parcel.parts)
        policy.unsent -= parcel.cost
        if (link := self._learner_of(policy.name).link) is None or (link.is_full and not parcel.paced):
            self.count_lost(policy, rows.steps)
            policy.dropped += rows.steps
            return
        policy.relayed += parcel.cost
        envelope = Envelope()
        experience = envelope.experience
        experience.policy, (experience.game_id, experience.block.squad) = policy.name, key
        experience.block.sequence = parcel.first
        experience.last_sequence = parcel.first + len(parcel.parts) - 1
        experience.steps_relayed = policy.relayed
        experience.team, experience.paced = parcel.team, parcel.paced
        rows.fill(experience.block)
        link.send(envelope)

    def _receive(self, learner: _Learner, link: Link, envelope: Envelope) -> None:
        match envelope.WhichOneof("body") if link is learner.link else None:
            case "allowance":
                self.policies[envelope.allowance.policy].allow(envelope.allowance.until)
            case "publication":
                self._publish(envelope.publication)
            case "matchup":
                self.policies[envelope.matchup.policy].set_matchup(envelope.matchup)
            case "surplus":
                policy, steps = self.policies[envelope.surplus.policy], envelope.surplus.steps
                policy.dropped, policy.surplus = policy.dropped + steps - policy.surplus, steps
            case "eviction":
                self.evict(envelope.eviction)
            case "briefed":
                learner.briefed = True
                if all(self._learner_of(policy).briefed for policy in ("", *self._config.own_learners)):
                    self.briefed.set()

    def _publish(self, publication: Publication) -> None:
        if publication.policy in self.policies:
            self.policies[publication.policy].publish(publication)
        else:
            self.policies[publication.policy] = ServedPolicy(publication, self._random)
        self.settings.update(policy.publication for policy in self.policies.values())

    def _lose(self, learner: _Learner, link: Link) -> None:
        """Until another learner comes, paced games wait rather than play for nothing."""
        if link is learner.link:
            learner.link = None
            learner.connected.clear()
            for policy in self._policies_on(learner):
                policy.was_interrupted, policy.lost = True, 0
                if policy.allowed < UNLIMITED:
                    policy.allowed = policy.relayed


async def ask(link: Link, question: Envelope) -> Answer:
    """Waits for room first, or the questions of callers who have given up would pile up without end."""
    while link.is_full:
        await asyncio.sleep(GATHER_SECONDS)
    return await asyncio.wrap_future(link.ask(question))
