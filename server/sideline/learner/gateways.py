"""The learner's links to its gateways: rows come in, and weights and allowances go out."""

import contextlib
import hmac
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from sideline.learner.policy import Policy
from sideline.link import Link
from sideline.link_pb2 import Allowance, Answer, Envelope, Experience
from sideline_client.errors import SidelineError
from sideline_client.protocol import sideline_pb2 as pb

UNLIMITED = 1 << 62


class Policies(Protocol):
    policies: dict[str, Policy]

    def enroll(self, name: str, declare: pb.Declare) -> Policy: ...


@dataclass
class _Account:
    """One gateway's dealings with one policy."""

    relayed: int = 0
    allowed: int = 0


@dataclass(eq=False)
class _Gateway:
    link: Link
    accounts: dict[str, _Account] = field(default_factory=dict)
    games: set[str] = field(default_factory=set)


class Gateways:
    def __init__(
        self, roster: Policies, secret: bytes, grace_seconds: float, wake: Callable[[], None]
    ) -> None:
        """`wake` is called when a policy may have a batch."""
        self._roster, self._secret, self._grace_seconds, self._wake = roster, secret, grace_seconds, wake
        self._gateways: set[_Gateway] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._listener.getsockname())
        threading.Thread(target=self._accept, name="gateways", daemon=True).start()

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
            for gateway in gateways:
                account = gateway.accounts[policy.name]
                allowed = account.relayed + -(-queue.room // len(gateways)) if queue else UNLIMITED
                if allowed > account.allowed:
                    account.allowed = allowed
                    gateway.link.send(Envelope(allowance=Allowance(policy=policy.name, until=allowed)))
        if queue and queue.lacking <= 0:
            self._wake()

    def wait_until_gone(self, timeout: float) -> None:
        """Gateways stop first, and their last rows may still be on the way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._gateways, timeout)

    def close(self) -> None:
        """Take no more gateways."""
        self._closed = True
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # on Linux, closing alone does not end an accept
        self._listener.close()

    def _serving(self, policy: Policy) -> list[_Gateway]:
        with self._changed:
            return [gateway for gateway in self._gateways if policy.name in gateway.accounts]

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                if self._closed:
                    return
                raise
            threading.Thread(target=self._greet, args=(connection,), daemon=True).start()

    def _greet(self, connection: socket.socket) -> None:
        with connection:  # its files keep it open
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.settimeout(10)
            reader = connection.makefile("rb")
            try:
                known = hmac.compare_digest(reader.read(len(self._secret)), self._secret)
            except OSError:
                known = False
            if not known:
                reader.close()
                return
            connection.settimeout(None)
            gateway = _Gateway(Link(reader, connection.makefile("wb")))
        with self._changed:
            self._gateways.add(gateway)
        for policy in self._roster.policies.values():
            with policy.lock:
                gateway.link.send(Envelope(publication=policy.publication))
        gateway.link.send(Envelope(briefed={}))
        gateway.link.listen(partial(self._receive, gateway), partial(self._forget, gateway))

    def _receive(self, gateway: _Gateway, envelope: Envelope) -> None:
        match envelope.WhichOneof("body"):
            case "experience":
                self._take_in(gateway, envelope.experience)
            case "enroll":
                self._enroll(gateway, envelope)
            case "departure":
                gateway.games.discard(envelope.departure.game_id)
                self._depart(
                    envelope.departure.game_id, 0 if envelope.departure.for_good else self._grace_seconds
                )

    def _enroll(self, gateway: _Gateway, question: Envelope) -> None:
        try:
            policy = self._roster.enroll(question.enroll.policy, question.enroll.declare)
        except SidelineError as error:
            gateway.link.answer(question, Answer(refusal=str(error)))
            return
        with policy.lock:
            if policy.name not in gateway.accounts:
                gateway.accounts[policy.name] = _Account()
                gateway.link.send(Envelope(publication=policy.publication))
        self.digest(policy)
        gateway.link.answer(question, Answer())

    def _take_in(self, gateway: _Gateway, experience: Experience) -> None:
        policy, block = self._roster.policies[experience.policy], experience.block
        rows = policy.codec.decode(block)
        gateway.games.add(experience.game_id)
        with policy.lock:
            gateway.accounts[policy.name].relayed = experience.steps_relayed
            policy.intake.lose(experience.steps_lost)
            policy.intake.receive(
                experience.game_id, block.squad, block.sequence, experience.last_sequence, rows
            )
        if policy.intake.is_urgent:
            self.digest(policy)

    def _depart(self, game_id: str, grace_seconds: float) -> None:
        for policy in self._roster.policies.values():
            with policy.lock:
                policy.intake.depart(game_id, grace_seconds)

    def _forget(self, gateway: _Gateway) -> None:
        for game_id in gateway.games:
            self._depart(game_id, self._grace_seconds)
        with self._changed:
            self._gateways.discard(gateway)
            self._changed.notify_all()
