"""A gateway's link to the learner."""

import asyncio
import socket
from dataclasses import dataclass

import numpy as np

from sideline.gateway.policy import ServedPolicy
from sideline.link import Link, LinkClosed
from sideline.link_pb2 import Departure, Enroll, Envelope
from sideline_client.errors import Mismatch
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import Rows

GATHER_SECONDS = 0.02  # a remote game's ticks travel on together, since messages are the scarce thing


@dataclass
class _Parcel:
    """Consecutive blocks of one squad."""

    policy: ServedPolicy
    first: int
    parts: list[Rows]
    cost: int = 0


class Relay:
    def __init__(self, secret: bytes, seed: int | None) -> None:
        self.policies: dict[str, ServedPolicy] = {}
        self.briefed = asyncio.Event()  # it has heard of every policy that the run started with
        self._secret = secret
        self._random = np.random.default_rng(seed)
        self._link: Link | None = None
        self._connected = asyncio.Event()
        self._parcels: dict[tuple[str, int], _Parcel] = {}
        self._timer: asyncio.TimerHandle | None = None

    def connect(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        with socket.create_connection((host, int(port))) as connection:  # its files keep it open
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.sendall(self._secret)
            self._link = Link(connection.makefile("rb"), connection.makefile("wb"))
        later = asyncio.get_running_loop().call_soon_threadsafe
        self._link.listen(
            lambda envelope: later(self._receive, envelope), lambda: later(self._connected.clear)
        )
        self._connected.set()

    async def enroll(self, policy: str, declare: pb.Declare) -> ServedPolicy:
        """The learner makes the policy if it is new, and checks the squad's spaces against it."""
        await self._connected.wait()
        if self._link is None:
            raise LinkClosed
        answer = await asyncio.wrap_future(
            self._link.ask(Envelope(enroll=Enroll(policy=policy, declare=declare)))
        )
        if answer.refusal:
            raise Mismatch(answer.refusal)
        return self.policies[policy]

    def add(self, game_id: str, block: pb.Block, policy: ServedPolicy, rows: Rows, cost: int) -> None:
        """Pass on a block's rows, which have their actions. `cost` is their steps for training."""
        key = game_id, block.squad
        parcel = self._parcels.get(key)
        if parcel and block.sequence != parcel.first + len(parcel.parts):
            self._send(key, parcel)
            parcel = None
        if parcel is None:
            parcel = self._parcels[key] = _Parcel(policy, block.sequence, [])
        parcel.parts.append(rows)
        parcel.cost += cost
        had_room = policy.room > 0
        policy.unsent += cost
        if had_room and policy.room <= 0:  # games are about to wait for the learner
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self.flush)

    def depart(self, game_id: str, for_good: bool) -> None:
        self.flush()
        if self._link:
            self._link.send(Envelope(departure=Departure(game_id=game_id, for_good=for_good)))

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        parcels, self._parcels, self._timer = self._parcels, {}, None
        for key, parcel in parcels.items():
            self._send(key, parcel)

    def close(self) -> None:
        self.flush()
        if self._link:
            self._link.close()

    def _send(self, key: tuple[str, int], parcel: _Parcel) -> None:
        policy, rows = parcel.policy, Rows.concat(parcel.parts)
        policy.unsent -= parcel.cost
        if self._link is None or self._link.is_full:
            policy.lost += int(np.count_nonzero(rows.is_step))
            return
        policy.relayed += parcel.cost
        envelope = Envelope()
        experience = envelope.experience
        experience.policy, (experience.game_id, experience.block.squad) = policy.name, key
        experience.block.sequence, experience.last_sequence = (
            parcel.first,
            parcel.first + len(parcel.parts) - 1,
        )
        experience.steps_relayed, experience.steps_lost, policy.lost = policy.relayed, policy.lost, 0
        policy.codec.encode(rows, experience.block)
        self._link.send(envelope)

    def _receive(self, envelope: Envelope) -> None:
        if envelope.HasField("allowance"):
            self.policies[envelope.allowance.policy].allow(envelope.allowance.until)
        elif envelope.HasField("briefed"):
            self.briefed.set()
        elif (publication := envelope.publication).policy in self.policies:
            self.policies[publication.policy].publish(publication)
        else:
            self.policies[publication.policy] = ServedPolicy(publication, self._random)
