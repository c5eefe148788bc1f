"""Local inference: the game runs the actor itself, and sends the server what happened."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sideline_client.acting.actor import Actor
from sideline_client.acting.controllers import Controllers, choose_actions
from sideline_client.acting.squad import Squad
from sideline_client.acting.weights import WeightsFetcher
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import Codec, PackedRows
from sideline_client.protocol.spaces import Array
from sideline_client.transport.connection import IDLE_SECONDS, Connection

log = logging.getLogger("sideline")

FLUSH_BYTES = 1 << 20
WARNING_SECONDS = 60.0


@dataclass
class _SquadState:
    actor: Actor
    codec: Codec
    controllers: Controllers
    log: list[PackedRows] = field(default_factory=list)
    sequence: int = 0
    steps_played: int = 0
    credit_until: int = 1
    dropped: int = 0  # steps since the last block that was sent

    def drop_log(self) -> int:
        """Returns how many steps that was. The gap in the numbers keeps the learner from joining across."""
        steps = sum(rows.steps for rows in self.log)
        self.sequence += bool(self.log)
        self.dropped += steps
        self.log.clear()
        return steps


class LocalInference:
    def __init__(self, connection: Connection, realtime: bool, seed: int | None) -> None:
        self._connection = connection
        self._paced, self._is_repeatable = not realtime, seed is not None
        self._fetcher = WeightsFetcher(np.random.default_rng(seed))
        self._squads: dict[int, _SquadState] = {}
        self._lock = threading.RLock()  # the connection's threads flush the logs and swap the actors
        self._log_bytes, self._most_bytes = 0, FLUSH_BYTES
        self._flushed_at = time.monotonic()
        self._unmentioned, self._warned_at = 0, -math.inf  # dropped steps

    def add(self, squad: Squad) -> None:
        """Nothing can be prepared before the squad's actor has come."""

    def is_ready(self, squad: Squad) -> bool:
        return squad.number in self._squads

    def codec(self, squad: Squad) -> Codec:
        return self._squads[squad.number].codec

    def act(self, ticks: Mapping[Squad, PackedRows]) -> dict[Squad, Any]:
        if self._connection.is_full:
            self._connection.make_room()
        return {
            squad: squad.spaces.action_batch(self._act(squad.number, rows)) for squad, rows in ticks.items()
        }

    def _act(self, number: int, rows: PackedRows) -> Array:
        state, cost = self._squads[number], rows.training_steps
        if cost and self._paced and not self._may_play(state):
            self.flush(waiting_squad=number if self._is_repeatable else None)
            self._connection.wait(lambda: self._may_play(state))
        with self._lock:
            size = rows.size * state.codec.row_bytes
            if self._log_bytes + size > self._most_bytes:
                self.flush()
            rows.codec = state.codec  # a restarted server may have changed the model during that wait
            (decision,) = choose_actions(state.actor, [(rows, state.controllers)])
            state.log.append(decision.logged)
            state.steps_played += cost if state.controllers.is_plain else decision.logged.training_steps
            self._log_bytes += size
            if size > self._most_bytes or time.monotonic() - self._flushed_at > IDLE_SECONDS:
                self.flush()
        return decision.actions

    def _may_play(self, state: _SquadState) -> bool:
        return state.steps_played < state.credit_until or not self._connection.connected

    def flush(self, last: bool = False, waiting_squad: int | None = None) -> None:
        with self._lock:
            message, must_drop = pb.GameMessage(), self._connection.must_drop and not last
            for number, state in self._squads.items():
                if must_drop:
                    self._unmentioned += state.drop_log()
                elif state.log or state.dropped:
                    state.sequence += 1
                    block = message.tick.blocks.add(
                        squad=number,
                        sequence=state.sequence,
                        steps_played=state.steps_played,
                        steps_dropped=min(state.dropped, (1 << 32) - 1),
                    )
                    if state.log:
                        PackedRows.concat(state.log).fill(block)
                    else:
                        block.observations.extend(b"" for _ in state.codec.spaces.observation_formats)
                    state.log, state.dropped = [], 0
            self._log_bytes, self._flushed_at = 0, time.monotonic()
            if waiting_squad is not None:
                message.tick.waiting_squad = waiting_squad
            if message.HasField("tick"):
                self._connection.send(message)
            if self._unmentioned and (last or self._flushed_at - self._warned_at > WARNING_SECONDS):
                log.warning(
                    "Dropped %s steps, since the server is away or the way to it is slow, and this game "
                    "holds no more than limits.backlog_bytes.",
                    f"{self._unmentioned:,}",
                )
                self._unmentioned, self._warned_at = 0, self._flushed_at

    def receive(self, message: pb.ServerMessage) -> None:
        # Weights are fetched here, before any later message, so that new credit is spent on new weights.
        if message.HasField("assignment"):
            self._assign(message.assignment)
        elif message.HasField("credit"):
            state = self._squads[message.credit.squad]
            state.credit_until = max(state.credit_until, message.credit.until)
        elif message.HasField("welcome"):
            self._fetcher.forget_versions()
            self._most_bytes = min(FLUSH_BYTES, message.welcome.max_message_bytes)
            with self._lock:
                for state in self._squads.values():
                    state.credit_until = state.steps_played + 1

    def _assign(self, assignment: pb.Assignment) -> None:
        channel, policy, version = self._connection.channel, assignment.policy, assignment.version
        snapshot = self._fetcher.snapshot(channel, policy, version) if assignment.snapshot else None
        actor = self._fetcher.newest(channel, policy, at_least=0 if assignment.snapshot else version)
        with self._lock:
            state = self._squads.get(assignment.squad)
            if state is None or state.codec.state_size != actor.logged_state_size:
                codec = Codec(actor.spaces, actor.logged_state_size)
                state = state or _SquadState(actor, codec, Controllers(self._connection.welcome.orphan_ticks))
                state.codec = codec
                state.drop_log()
            state.actor = actor
            if snapshot or not assignment.snapshot:
                state.controllers.assign(snapshot)
            self._squads[assignment.squad] = state
