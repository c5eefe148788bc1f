"""Stands beside a Unity game as its trainer, and relays its steps to a client."""

import logging
import re
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from sideline_client.errors import SidelineError
from sideline_client.games.builds import find_program
from sideline_client.games.life import Life
from sideline_client.games.options import GameOptions
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import Behavior, decide
from sideline_client.games.unity.port import Line, UnityPort
from sideline_client.games.unity.sensors import find_sensors
from sideline_client.games.unity.side_channels import SideChannels, pack, unpack
from sideline_client.games.unity.wire import read_action_spec, read_records, write_actions

log = logging.getLogger("sideline")

COMMUNICATOR_VERSION = "1.5.0"
# Analytics are left off, since they only feed Unity's telemetry.
CAPABILITIES = unity.Capabilities(
    base=True, joined_pngs=True, channel_maps=True, hybrid_actions=True, buffer_sensors=True, groups=True
)


class Unity:
    """The `Engine` for games made with ML-Agents."""

    name = "Unity"
    editor_port = 5004

    def __init__(self, options: GameOptions) -> None:
        self._options = options

    def program(self, game: str) -> list[str]:
        return [str(find_program(game))]

    def listen(self, port: int) -> UnityPort:
        return UnityPort(port)

    def arguments(self, port: int, seed: int, log_file: Path) -> list[str]:
        headless = ["-nographics", "-batchmode"] if self._options.no_graphics else []
        return [*headless, "--mlagents-port", str(port), "-logFile", str(log_file)]

    def bridge(self, port: UnityPort, life: Life) -> NoReturn:
        with closing(life.wait(port.accept)) as line:
            _Bridge(line, life, self._options).run()


class _Bridge:
    def __init__(self, line: Line, life: Life, options: GameOptions) -> None:
        self._line, self._life, self._options = line, life, options
        self._channels = SideChannels(life.client, options.realtime or options.render, options.time_scale)
        self._unseen: dict[str, unity.Behavior] = {}  # its sensors are known only from its first record
        self._behaviors: dict[str, Behavior] = {}
        self._package_major = 0

    def run(self) -> NoReturn:
        self._shake_hands()
        while True:
            self._line.answer(self._step(self._life.wait(self._line.receive)))

    def _shake_hands(self) -> None:
        game = self._life.wait(self._line.receive).greeting
        self._life.reach("connected, in the handshake")
        if _major(game.communicator_version) != _major(COMMUNICATOR_VERSION):
            raise SidelineError(
                f"Version mismatch: the game has ML-Agents {game.package_version!r} with communicator "
                f"{game.communicator_version!r}, but expected 1.x, as in ML-Agents 1.0 and later."
            )
        self._package_major = _major(game.package_version)
        greeting = unity.TrainerGreeting(
            seed=self._life.seed,
            communicator_version=COMMUNICATOR_VERSION,
            # The 1.0 packages accept only the trainers of their day.
            package_version="0.20.0" if game.package_version.startswith("1.0.") else "1.1.0",
            capabilities=CAPABILITIES,
            num_areas=self._options.num_areas,
        )
        self._line.answer(unity.Envelope(input={"greeting": greeting}))
        self._line.answer(self._step(self._life.wait(self._line.receive)))
        self._life.reach(
            "finished the handshake, but no agent has asked for a decision",
            hint="Does an agent have a Decision Requester, and the Behavior Type Default?",
        )

    def _step(self, output: unity.Output) -> unity.Envelope:
        self._unseen.update((behavior.name, behavior) for behavior in output.greeting.behaviors)
        self._channels.receive(unpack(output.step.side_channels))
        names, step = {}, {}
        for name, sent in output.step.behaviors.items():
            if sent.records:
                behavior = self._behaviors.get(name) or self._declare(name, sent.records[0])
                names[behavior] = name
                step[behavior] = read_records(behavior, sent.records, self._options.image_order)
        envelope = unity.Envelope()
        answer = envelope.input.step
        answer.SetInParent()  # after an answer with no step, Unity gives the next actions to the wrong agents
        for behavior, actions in decide(self._life.client, step).items():
            write_actions(actions, answer.behaviors[names[behavior]])
        answer.side_channels = pack(self._channels.outgoing())
        if self._channels.asks_for_reset:
            answer.command = unity.TrainerStep.RESET
            for behavior in self._behaviors.values():
                behavior.forget_episodes()
        return envelope

    def _declare(self, name: str, record: unity.Record) -> Behavior:
        if name not in self._unseen:
            raise SidelineError(f"The game sent agents of the behavior {name!r}, but never described it.")
        sensors = find_sensors(record, self._package_major)
        behavior = Behavior(self._life.client, name, sensors, read_action_spec(self._unseen.pop(name)))
        for sensor in sensors:
            if self._options.no_graphics and sensor.may_be_camera:
                log.warning(
                    "Behavior %r: %s is an image, and cameras see nothing with --no-graphics.",
                    *(behavior.name, sensor),
                )
        self._behaviors[name] = behavior
        self._life.reach("playing", hint="It may be paused.")
        return behavior


def _major(version: str) -> int:
    match = re.match(r"(\d+)\.\d", version)
    return int(match[1]) if match else 0
