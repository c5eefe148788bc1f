"""Remote inference: each tick goes to the server, which answers with the actions."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sideline_client.acting.squad import Squad
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import Codec, PackedRows
from sideline_client.transport.connection import Connection


class RemoteInference:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._codecs: dict[int, Codec] = {}
        self._assigned: set[int] = set()
        self._sequences: Counter[Squad] = Counter()
        # Answers come in order, so counting them pairs each with its tick, even after a Ctrl-C in a wait.
        self._asked: Counter[int] = Counter()
        self._answered: Counter[int] = Counter()
        self._answer = pb.Actions()

    def add(self, squad: Squad) -> None:
        self._codecs[squad.number] = Codec(squad.spaces)

    def is_ready(self, squad: Squad) -> bool:
        return squad.number in self._assigned

    def codec(self, squad: Squad) -> Codec:
        return self._codecs[squad.number]

    def act(self, ticks: Mapping[Squad, PackedRows]) -> dict[Squad, Any]:
        message = pb.GameMessage()
        (tick := message.tick).SetInParent()
        for squad, rows in ticks.items():
            rows.fill(tick.blocks.add(squad=squad.number, sequence=self._sequences[squad] + 1))
        if not self._ask(message, ticks):
            # The action on record may be one whose answer was lost. A gap makes the learner drop that step.
            self._sequences.update(list(ticks))
            while not self._ask(message, ()):
                pass
        return {
            squad: squad.spaces.action_batch(
                np.frombuffer(data, np.float32).reshape(-1, squad.spaces.action.width)
            )
            for squad, data in zip(ticks, self._answer.blocks, strict=True)
        }

    def _ask(self, message: pb.GameMessage, squads: Iterable[Squad]) -> bool:
        """Send a tick, and wait for its answer or for the stream to break."""
        connection = self._connection
        stream = connection.send(message)
        self._asked[stream] += 1
        for squad in squads:
            self._sequences[squad] += 1
        connection.wait(lambda: self._answered[stream] == self._asked[stream] or connection.streams != stream)
        return self._answered[stream] == self._asked[stream]

    def receive(self, message: pb.ServerMessage) -> None:
        if message.HasField("actions"):
            self._answer = message.actions
            self._answered[self._connection.streams] += 1
        elif message.HasField("assignment"):
            self._assigned.add(message.assignment.squad)

    def flush(self, last: bool = False) -> None:
        """A remote game holds nothing back."""
