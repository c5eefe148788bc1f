"""Stands beside a Unity game as its trainer, and relays its steps to a client."""

import logging
import re
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from sideline_client.games.builds import find_program, split_arguments
from sideline_client.games.options import GameOptions, ImageOrder
from sideline_client.games.session import HANDSHAKE, PLAYING, Session
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import Behavior, decide
from sideline_client.games.unity.port import UnityConnection, UnityPort
from sideline_client.games.unity.sensors import Sensor, find_sensors
from sideline_client.games.unity.side_channels import SideChannels, pack, unpack
from sideline_client.games.unity.wire import read_action_spec, read_records, write_actions
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

COMMUNICATOR_VERSION = "1.5.0"
LAST_CHANNELS_LAST = (4, 0, 0)  # later packages write an uncompressed image in the order that they declare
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
        has_own_log = "-logfile" in map(str.lower, split_arguments(self._options.game_args or ""))
        logged = [] if has_own_log else ["-logFile", str(log_file)]
        return [*headless, "--mlagents-port", str(port), *logged]

    def bridge(self, port: UnityPort, session: Session) -> NoReturn:
        with closing(session.wait(port.accept)) as connection:
            _Bridge(connection, session, self._options).run()


class _Bridge:
    def __init__(self, connection: UnityConnection, session: Session, options: GameOptions) -> None:
        self._connection, self._session, self._options = connection, session, options
        self._channels = SideChannels(session.client, options.realtime or options.render, options.time_scale)
        self._unseen: dict[str, unity.Behavior] = {}  # its sensors are known only from its first record
        self._behaviors: dict[str, Behavior] = {}
        self._package = (0, 0, 0)
        self._image_order = options.image_order

    def run(self) -> NoReturn:
        self._shake_hands()
        while True:
            self._connection.answer(self._step(self._session.wait(self._connection.receive)))

    def _shake_hands(self) -> None:
        game = self._session.wait(self._connection.receive).greeting
        self._session.reach(HANDSHAKE)
        if _version(game.communicator_version)[0] != _version(COMMUNICATOR_VERSION)[0]:
            raise SidelineError(
                f"Version mismatch: the game has ML-Agents {game.package_version!r} with communicator "
                f"{game.communicator_version!r}, but expected 1.x, as in ML-Agents 1.0 and later."
            )
        self._package = _version(game.package_version)
        if self._image_order == ImageOrder.AUTO:
            self._image_order = ImageOrder.CHW if self._package > LAST_CHANNELS_LAST else ImageOrder.HWC
        if self._package[0] == 1:
            log.warning(
                "The game has ML-Agents %s. It trains, but needs 2.0 or later to load the trained model.",
                game.package_version,
            )
        greeting = unity.TrainerGreeting(
            seed=self._session.seed,
            communicator_version=COMMUNICATOR_VERSION,
            # The 1.0 packages accept only the trainers of their day.
            package_version="0.20.0" if self._package[:2] == (1, 0) else "1.1.0",
            capabilities=CAPABILITIES,
            num_areas=self._options.num_areas,
        )
        self._connection.answer(unity.Envelope(input={"greeting": greeting}))
        self._connection.answer(self._step(self._session.wait(self._connection.receive)))
        self._session.reach(
            "finished the handshake, but no agent has asked for a decision",
            hint="Does an agent have a Decision Requester, and the Behavior Type Default?",
        )

    def _step(self, output: unity.Output) -> unity.Envelope:
        self._unseen.update((behavior.name, behavior) for behavior in output.greeting.behaviors)
        self._channels.receive(unpack(output.step.side_channels))
        names, step = {}, {}
        for name, sent in sorted(output.step.behaviors.items()):  # a map's order differs between runs
            if sent.records:
                behavior = self._behaviors.get(name) or self._declare(name, sent.records[0])
                names[behavior] = name
                step[behavior] = read_records(behavior, sent.records, self._image_order)
        envelope = unity.Envelope()
        answer = envelope.input.step
        answer.SetInParent()  # after an answer with no step, Unity gives the next actions to the wrong agents
        for behavior, actions in decide(self._session.client, step).items():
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
        sensors, spec = find_sensors(record, self._package[0]), read_action_spec(self._unseen.pop(name))
        # Before 3.0, Barracuda runs the model, and it feeds a sensor with two sides in an order of its own.
        is_transposed = self._package[0] < 3 and any(len(sensor.shape) == 2 for sensor in sensors)
        behavior = Behavior(
            self._session.client, name, sensors, spec, "unity-barracuda" if is_transposed else "unity"
        )
        self._warn_of_limits(behavior.name, sensors)
        self._behaviors[name] = behavior
        self._session.reach(PLAYING, hint="It may be paused.")
        return behavior

    def _warn_of_limits(self, behavior: str, sensors: list[Sensor]) -> None:
        for sensor in sensors:
            if self._options.no_graphics and sensor.may_be_camera:
                log.warning(
                    "Behavior %r: %s is an image, and cameras see nothing with --no-graphics.",
                    behavior,
                    sensor,
                )
        if empty := [place for place, sensor in enumerate(sensors) if sensor.index != place]:
            log.warning(
                "Behavior %r: sensor %d has the size 0. Remove it before you give the agent its model, or "
                "Unity will feed the model the wrong sensors.",
                *(behavior, empty[0]),
            )


def _version(text: str) -> tuple[int, int, int]:
    """A preview, such as 3.0.0-exp.1, counts as its release."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", text)
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else (0, 0, 0)
