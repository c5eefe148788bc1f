"""The game's end of the protocol. It fails on every reply that Unity would fail on."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

import grpc
import numpy as np

from sideline_client.games.unity import communicator_pb2 as unity

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
ENGINE_SETTINGS = {
    0: ("size", "<ii"),
    1: ("quality_level", "<i"),
    2: ("time_scale", "<f"),
    3: ("target_frame_rate", "<i"),
    4: ("capture_frame_rate", "<i"),
}


class Quit(Exception):
    """Unity would quit here, or leave play mode."""


class NoTrainer(Exception):
    """The handshake failed. Unity would carry on without a trainer."""


class Reset(Exception):
    """The trainer has asked for every episode to start again."""


class Action(NamedTuple):
    continuous: list[float]
    discrete: list[int]


class Communicator:
    def __init__(self, port: int, package: str = "3.0.0", version: str = "1.5.0") -> None:
        self.package, self.version = package, version
        self.trainer = unity.TrainerGreeting()
        self.engine: dict[str, Any] = {}
        self.parameters: dict[str, float] = {}
        self.samplers: dict[str, tuple[str, list[float]]] = {}
        self.last_answer = unity.TrainerStep()
        self._port = port
        self._is_old = version.startswith(("1.0", "1.1", "1.2"))
        self._specs: dict[str, tuple[int, Sequence[int]]] = {}
        self._undescribed: dict[str, unity.Behavior] = {}
        self._deciding: dict[str, list[int]] = {}
        self._next = unity.Envelope()
        self.reconnect()

    def reconnect(self) -> None:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self._channel = grpc.insecure_channel(f"localhost:{self._port}", options)
        self._exchange = self._channel.unary_unary(
            "/communicator_objects.UnityToExternalProto/Exchange",
            unity.Envelope.SerializeToString,
            unity.Envelope.FromString,
        )

    def shake_hands(self) -> "Communicator":
        able = unity.Capabilities(**{field.name: True for field in unity.Capabilities.DESCRIPTOR.fields})
        greeting = unity.GameGreeting(
            communicator_version=self.version, package_version=self.package, capabilities=able
        )
        try:
            self.trainer = self._call(unity.Envelope(output={"greeting": greeting})).greeting
            second = self._call(unity.Envelope())
        except Quit as error:
            raise NoTrainer(error) from None
        dotted = all(part.isdecimal() for part in self.trainer.communicator_version.split("."))
        if not dotted or not self.trainer.HasField("capabilities") or not second.HasField("step"):
            raise NoTrainer("The trainer's greeting is incomplete.")
        if self.package == "1.0.8" and [*map(int, self.trainer.package_version.split("."))] > [0, 25, 999]:
            raise NoTrainer("The trainer is too new.")
        self._apply_side_channels(second.step.side_channels)
        return self

    def subscribe(self, behavior: str, continuous: int = 0, branches: Sequence[int] = ()) -> None:
        message = unity.Behavior(name=behavior)
        if self._is_old:
            message.old_is_continuous = bool(continuous)
            message.old_sizes.extend(branches or [continuous])
        else:
            assert self.trainer.capabilities.hybrid_actions
            message.actions.continuous, message.actions.branch_count = continuous, len(branches)
            message.actions.branches.extend(branches)
        self.subscribe_as_recorded(message, continuous, branches)

    def subscribe_as_recorded(
        self, message: unity.Behavior, continuous: int, branches: Sequence[int]
    ) -> None:
        if message.name not in self._specs:
            self._specs[message.name] = continuous, branches
            self._undescribed[message.name] = message

    def put(self, behavior: str, agent: int, sensors: Sequence[unity.Observation], **fields: Any) -> None:
        """Queue a record for the next exchange. The `fields` are those of a Record."""
        self.put_record(behavior, unity.Record(agent=agent, observations=sensors, **fields))

    def put_record(self, behavior: str, record: unity.Record) -> None:
        if any(4 in sensor.sides for sensor in record.observations):
            assert self.trainer.capabilities.buffer_sensors
        if behavior in self._undescribed:
            self._next.output.greeting.behaviors.append(self._undescribed.pop(behavior))
        self._next.output.step.behaviors[behavior].records.append(record)
        deciding = self._deciding.setdefault(behavior, [])
        if not record.done:
            deciding.append(record.agent)

    @property
    def has_records(self) -> bool:
        return bool(self._next.output.step.behaviors)

    def put_frame(self, channel: UUID, payload: bytes) -> None:
        self._next.output.step.side_channels += channel.bytes_le + struct.pack("<i", len(payload)) + payload

    def put_stat(self, name: str, value: float, method: int = 0) -> None:
        self.put_frame(
            STATS, struct.pack("<i", len(name)) + name.encode() + struct.pack("<fi", value, method)
        )

    def exchange(self) -> dict[int, Action]:
        """The action of each agent that asked for one."""
        call, self._next = self._next, unity.Envelope()
        for behavior in self._specs:
            call.output.step.behaviors[behavior].SetInParent()
        answer = self._call(call)
        assert answer.HasField("step"), "Unity would give the next actions to the wrong agents."
        step = self.last_answer = answer.step
        deciding, self._deciding = self._deciding, {behavior: [] for behavior in self._deciding}
        self._apply_side_channels(step.side_channels)
        if step.command != unity.TrainerStep.STEP:
            raise Reset if step.command == unity.TrainerStep.RESET else Quit
        assert set(step.behaviors) <= set(deciding), "Actions came for a behavior that has sent no record."
        actions = {}
        for behavior, agents in deciding.items():
            # Unity would play zeros for a missing list, which no trainer can mean.
            given = step.behaviors[behavior].actions if behavior in step.behaviors else []
            assert len(given) >= len(agents), f"Too few actions came for {behavior}."
            for agent, action in zip(agents, given, strict=False):
                actions[agent] = self._read(action, *self._specs[behavior])
        return actions

    def quit(self) -> None:
        self._exchange(unity.Envelope(header={"status": 400}))
        self._channel.close()

    def _read(self, message: unity.Action, continuous: int, branches: Sequence[int]) -> Action:
        if self._is_old:
            values = np.frombuffer(message.old_values, np.float32).tolist()
            action = Action(values, []) if continuous else Action([], [int(value) for value in values])
        else:
            action = Action(np.frombuffer(message.continuous, np.float32).tolist(), list(message.discrete))
        assert len(action.continuous) == continuous
        assert all(0 <= choice < size for choice, size in zip(action.discrete, branches, strict=True))
        return action

    def _call(self, call: unity.Envelope) -> unity.Input:
        call.header.status = 200
        try:
            answer = self._exchange(call)
        except grpc.RpcError as error:
            raise Quit(error.code().name) from None
        if answer.header.status != 200:
            raise Quit(f"status {answer.header.status}")
        return answer.input

    def _apply_side_channels(self, data: bytes) -> None:
        while data:
            (length,) = struct.unpack_from("<i", data, 16)
            channel, payload, data = UUID(bytes_le=data[:16]), data[20 : 20 + length], data[20 + length :]
            assert channel != STATS, "Unity throws on a message to its stats channel."
            first = int.from_bytes(payload[:4], "little")
            if channel == ENGINE:
                name, layout = ENGINE_SETTINGS[first]
                values = struct.unpack(layout, payload[4:])
                self.engine[name] = list(values) if len(values) > 1 else values[0]
            elif channel == PARAMETERS:
                self._set_parameter(payload[4 : 4 + first].decode("ascii"), payload[4 + first :])

    def _set_parameter(self, name: str, data: bytes) -> None:
        """A sampler is noted, and never drawn from."""
        self.samplers.pop(name, None)
        if struct.unpack_from("<i", data) == (0,):
            (self.parameters[name],) = struct.unpack("<f", data[4:])
            return
        kind, _seed, sampler = struct.unpack_from("<iii", data)
        assert kind == 1
        count, start = (struct.unpack_from("<i", data, 12)[0], 16) if sampler == 2 else (2, 12)
        numbers = list(struct.unpack(f"<{count}f", data[start:]))
        self.samplers[name] = ("uniform", "gaussian", "multirange")[sampler], numbers
