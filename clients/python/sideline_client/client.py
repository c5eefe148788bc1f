"""The batched client: a whole tick goes in as arrays, and its actions come out."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from sideline_client.acting.local import LocalInference
from sideline_client.acting.parameters import Parameters
from sideline_client.acting.remote import RemoteInference
from sideline_client.acting.squad import Squad, Tick, to_rows
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_spaces
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.gymnasium_spaces import action_converter, as_space
from sideline_client.protocol.spaces import Spaces
from sideline_client.transport.channel import DEFAULT_ADDRESS, Channel
from sideline_client.transport.connection import Connection
from sideline_client.transport.credentials import Credentials

InferenceMode = Literal["local", "remote"]
Summary = Literal["mean", "latest", "sum"]


class Client:
    """One game's link to a server. Use it from one thread at a time.

    It connects in the background, and again whenever the server goes away. A call that needs the server
    waits for it: for ever, or for `timeout` seconds before it raises `ServerUnavailable`. Once the run has
    met its stop condition, calls raise `RunFinished`.

    Of several addresses, in a list or with commas between, it picks one and fails over to the next.
    A `realtime` game is never made to wait for the learner or the network, and is warned in the log when that
    costs steps. `seed` seeds local exploration, and samplers.
    """

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        inference_mode: InferenceMode = "local",
        *,
        name: str = "",
        realtime: bool = False,
        timeout: float | None = None,
        seed: int | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        if inference_mode not in ("local", "remote"):
            raise SidelineError(f"inference_mode is 'local' or 'remote'. Got {inference_mode!r}.")
        local = inference_mode == "local"
        mode = pb.INFERENCE_MODE_LOCAL if local else pb.INFERENCE_MODE_REMOTE
        hello = pb.Hello(game_id=uuid.uuid4().hex, name=name, inference_mode=mode, realtime=realtime)
        hello.repeatable = local and seed is not None
        addresses = address.split(",") if isinstance(address, str) else address or [""]
        channels = [Channel(one.strip(), credentials) for one in addresses]
        connection = self._connection = Connection(channels, hello, timeout)
        self._inference = LocalInference(connection, realtime, seed) if local else RemoteInference(connection)
        self._squads: dict[tuple[str, int], Squad] = {}
        self._converters: dict[Squad, Callable[[Any], Any]] = {}  # of actions
        self._parameters = Parameters(self._settings, seed)
        self._clock = 0
        connection.start(self._inference)

    def declare(
        self,
        observation_space: Any,
        action_space: Any,
        behavior: str = "default",
        team: int = 0,
        *,
        engine: str = "",
        sensor_names: Sequence[str] = (),
    ) -> Squad:
        """Introduce a behavior and team, at any time, and wait until the server has a policy for them.

        The spaces are Gymnasium's, or `Space`s. With the `engine` "unity" or "godot", the run keeps a model
        for it. `sensor_names`, for the parts of a tuple, tell `--init-from` which is which.
        """
        given = Spaces(as_space(observation_space), as_space(action_space, for_actions=True))
        declare = pb.Declare(
            squad=len(self._squads),
            behavior=behavior,
            team=team,
            spaces=given.to_proto(),
            engine=engine,
            sensor_names=sensor_names,
        )
        spaces = Spaces.from_proto(declare.spaces)
        check_spaces(spaces)
        if (behavior, team) not in self._squads:
            squad = self._squads[behavior, team] = Squad(declare.squad, behavior, team, spaces)
            self._converters[squad] = action_converter(action_space)
            self._inference.add(squad)
            self._connection.declare(declare)
        squad = self._squads[behavior, team]
        if difference := spaces.difference(squad.spaces):
            raise SidelineError(f"Behavior {behavior!r} now has {difference[0]}, but had {difference[1]}.")
        self._connection.wait(lambda: self._inference.is_ready(squad))
        return squad

    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        """Each squad's actions: one for each row that is not an ending, in order.

        They have the structure and types of the action space, with the rows along each array's first axis.
        A tick with a bad value raises before anything is sent, and the client stays usable.
        """
        self._connection.check()
        self._clock += 1
        rows = {}
        for squad, tick in ticks.items():
            try:
                rows[squad] = to_rows(tick, self._inference.codec(squad), self._clock)
            except SidelineError as error:
                raise SidelineError(f"Behavior {squad.behavior!r}: {error}") from None
        actions = self._inference.act(rows)
        for squad, batch in actions.items():
            actions[squad] = self._converters[squad](batch)
        return actions

    def report(self, stats: Iterable[tuple[str, float, Summary]] = (), *, stage: str = "") -> None:
        """Add (name, value, summary) to the run's metrics, or tell `sideline status` what the game is at."""
        self._connection.check()
        try:
            entries = [pb.Stat(name=name, value=value, summary=how.upper()) for name, value, how in stats]
        except (AttributeError, TypeError, ValueError) as error:
            raise SidelineError(f"A stat is a name, a number, and mean, latest or sum: {error}") from None
        if self._connection.make_room():
            self._connection.send(pb.GameMessage(report=pb.Report(stage=stage, stats=entries)))

    @property
    def parameters(self) -> Parameters:
        """The config's `parameters`, as a mapping that follows the lessons. Each read of a sampler draws."""
        return self._parameters

    @property
    def engine_settings(self) -> dict[str, float]:
        """The config's `engine` section."""
        return dict(self._settings().engine)

    def _settings(self) -> pb.Settings:
        while (settings := self._connection.settings) is None:
            self._connection.wait(lambda: self._connection.settings is not None)
        return settings

    def close(self) -> None:
        """Send what is left, however long that takes a paced game, and leave.

        Episodes that are still open are cut, not counted as finished.
        """
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
