"""The learner's links to its gateways: rows come in, and weights and allowances go out."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from sideline.config.schema import Limits
from sideline.findings.case import Role
from sideline.policies.policy import Policy
from sideline.processes.link import UNLIMITED, Acceptor, Link
from sideline.processes.link_pb2 import Allowance, Answer, Drops, Envelope, Eviction, Experience, Matchup
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, Mismatch, SidelineError


class Policies(Protocol):
    policies: dict[str, Policy]

    def enroll(self, name: str, declare: pb.Declare) -> Policy: ...


@dataclass
class _Account:
    """One gateway's dealings with one policy."""

    relayed: int = 0
    allowed: int = 0
    lost: int = 0
    surplus: int = 0
    matchup: Matchup | None = None


@dataclass(eq=False)
class Gateway:
    link: Link
    accounts: dict[str, _Account] = field(default_factory=dict)
    games: set[str] = field(default_factory=set)


class Gateways:
    def __init__(
        self, registry: Policies, transport: Acceptor, limits: Limits, wake: Callable[[], None]
    ) -> None:
        """`wake` is called when a policy may have a batch."""
        self._registry, self._limits, self._wake = registry, limits, wake
        self._gateways: set[Gateway] = set()
        self._changed = threading.Condition()
        self.address, self.close = transport.listen(self._greet)

    @property
    def learner_may_work(self) -> bool:
        return True

    def turn(self) -> AbstractContextManager[bool]:
        """A round of the learner's work, and whether it may take batches. See `Lockstep`."""
        return nullcontext(True)

    def keep_up(self, policy: Policy) -> None:
        """Digest, outside the learner's turn."""
        self.digest(policy)

    def publish(self, policy: Policy) -> None:
        """To every gateway, since a caller over HTTP may ask any of them for any policy."""
        with policy.lock, self._changed:
            for gateway in self._gateways:
                gateway.link.send(Envelope(publication=policy.publication))

    def digest(self, policy: Policy) -> None:
        """Take in the policy's new blocks, and tell its gateways how many more steps it has room for."""
        with policy.lock:
            policy.intake.digest()
            queue, gateways = policy.intake.queue, self._serving(policy)
            for game_id, count in policy.intake.crowded_games(self._limits.agents).items():
                policy.intake.depart(game_id, 0)
                reason = f"{count:,} open episodes are over limits.agents, which is {self._limits.agents:,}."
                for gateway in gateways:
                    gateway.link.send(Envelope(eviction=Eviction(game_id=game_id, reason=reason)))
            matchup = policy.side.matchup() if policy.side else None
            for gateway in gateways:
                account = gateway.accounts[policy.name]
                if matchup is not account.matchup:
                    account.matchup = matchup
                    gateway.link.send(Envelope(matchup=matchup))
                allowed = account.relayed + -(-queue.room // len(gateways)) if queue else UNLIMITED
                if allowed > account.allowed:
                    account.allowed = allowed
                    gateway.link.send(Envelope(allowance=Allowance(policy=policy.name, until=allowed)))
                if queue and queue.surplus > account.surplus:
                    account.surplus = queue.surplus
                    gateway.link.send(Envelope(surplus=Drops(policy=policy.name, steps=queue.surplus)))
        if queue and queue.lacking <= 0:
            self._wake()

    def wait_until_gone(self, timeout: float) -> None:
        """Gateways stop first, and their last rows may still be on the way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._gateways, timeout)

    def _serving(self, policy: Policy) -> list[Gateway]:
        with self._changed:
            return [gateway for gateway in self._gateways if policy.name in gateway.accounts]

    def _greet(self, link: Link) -> None:
        gateway = Gateway(link)
        with self._changed:
            self._gateways.add(gateway)
        for policy in self._registry.policies.values():
            with policy.lock:
                gateway.link.send(Envelope(publication=policy.publication))
        gateway.link.send(Envelope(briefed={}))
        gateway.link.listen(partial(self._receive, gateway), partial(self._forget, gateway))

    def _receive(self, gateway: Gateway, envelope: Envelope) -> None:
        match envelope.WhichOneof("body"):
            case "experience":
                self._take_in(gateway, envelope.experience)
            case "enroll":
                self._enroll(gateway, envelope)
            case "lost" if account := gateway.accounts.get(envelope.lost.policy):
                policy = self._registry.policies[envelope.lost.policy]
                with policy.lock:
                    policy.intake.lose(envelope.lost.steps - account.lost)
                    account.lost = envelope.lost.steps
            case "departure":
                gateway.games.discard(envelope.departure.game_id)
                self._depart(envelope.departure.game_id, envelope.departure.for_good)

    def _enroll(self, gateway: Gateway, question: Envelope) -> None:
        request = question.enroll
        try:
            if request.existing_only and request.policy not in self._registry.policies:
                raise Mismatch(f"There is no policy {request.policy!r}, and a play token cannot start one.")
            policy = self._registry.enroll(request.policy, request.declare)
        except SidelineError as error:
            gateway.link.answer(
                question, Answer(refusal=str(error), over_limit=isinstance(error, LimitError))
            )
            return
        with policy.lock:
            if not request.existing_only:
                declare = request.declare
                policy.roles |= {Role(policy.name, declare.behavior, declare.team, declare.engine)}
                if policy.side:
                    policy.side.teams |= {declare.team}
            if policy.name not in gateway.accounts:
                gateway.accounts[policy.name] = _Account()
                gateway.link.send(Envelope(publication=policy.publication))
        self.keep_up(policy)
        gateway.link.answer(question, Answer())

    def _take_in(self, gateway: Gateway, experience: Experience) -> None:
        if experience.policy not in gateway.accounts:  # a new learner has refused it
            return
        policy, block = self._registry.policies[experience.policy], experience.block
        rows = policy.relay_codec.decode(block)
        gateway.games.add(experience.game_id)
        with policy.lock:
            account = gateway.accounts[policy.name]
            account.relayed = max(account.relayed, experience.steps_relayed)  # `Lockstep` reorders squads
            policy.intake.receive(
                experience.game_id,
                block.squad,
                block.sequence,
                experience.last_sequence,
                rows,
                experience.team,
                experience.paced,
            )
        if policy.intake.is_urgent:
            self.keep_up(policy)

    def _depart(self, game_id: str, for_good: bool) -> None:
        for policy in self._registry.policies.values():
            with policy.lock:
                policy.intake.depart(game_id, 0 if for_good else self._limits.grace_seconds)

    def _forget(self, gateway: Gateway) -> None:
        for game_id in gateway.games:
            self._depart(game_id, for_good=False)
        with self._changed:
            self._gateways.discard(gateway)
            self._changed.notify_all()
