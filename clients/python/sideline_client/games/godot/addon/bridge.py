"""Stands beside a launched game as its server, and relays its ticks to a client.

The game could dial the real server, as it does from the editor. But through a client it is scored, matched
against opponents and reconnected like any other game, and ONNX Runtime chooses far faster than GDScript.
"""

from contextlib import closing
from pathlib import Path
from typing import NoReturn

from sideline_client.acting.squad import Squad, Tick
from sideline_client.client import Summary
from sideline_client.games.godot.addon.finding import game_command
from sideline_client.games.godot.addon.port import AddonConnection
from sideline_client.games.godot.port import GodotPort
from sideline_client.games.godot.scripts import (
    accept_unless_broken,
    errors_shown,
    raise_mistakes,
    warn_of_errors,
)
from sideline_client.games.options import GameOptions
from sideline_client.games.session import HANDSHAKE, PLAYING, GameLeft, Session
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import OUTSIDE, Codec, PackedRows
from sideline_client.protocol.spaces import Spaces

FRAMES_PER_SECOND = 60
_SUMMARIES: dict[int, Summary] = {pb.Stat.LATEST: "latest", pb.Stat.SUM: "sum"}


class GodotAddon:
    """The `Engine` for games made with the addon."""

    name = "Godot"
    editor_port = 0  # from the editor, the addon dials the server itself

    def __init__(self, options: GameOptions) -> None:
        if options.num_areas > 1:
            raise SidelineError("--num-areas is for Unity. A Godot game sets its own number of agents.")
        self._options = options
        self._is_watched = options.render or options.realtime

    def program(self, game: str) -> list[str]:
        return game_command(game)

    def listen(self, port: int) -> GodotPort[AddonConnection]:
        return GodotPort(port, AddonConnection)

    def arguments(self, port: int, seed: int, log_file: Path) -> list[str]:
        options = self._options
        headless = ["--headless"] if options.no_graphics or not self._is_watched else []
        # A fixed rate frees Godot from the clock.
        pace = [] if self._is_watched or options.time_scale else ["--fixed-fps", str(FRAMES_PER_SECOND)]
        return [*headless, *pace, f"--sideline-port={port}", f"--sideline-seed={seed}"]

    def bridge(self, port: GodotPort[AddonConnection], session: Session) -> NoReturn:
        time_scale = self._options.time_scale or (1.0 if self._is_watched else None)
        with errors_shown(session):
            try:
                with closing(accept_unless_broken(port, session, self._options)) as connection:
                    _Relay(connection, session, time_scale).run()
            except GameLeft:
                raise_mistakes(session.output)  # which another launch would only repeat
                raise


class _Relay:
    def __init__(self, connection: AddonConnection, session: Session, time_scale: float | None) -> None:
        self._connection, self._session, self._client = connection, session, session.client
        self._time_scale = time_scale
        self._squads: dict[int, tuple[Squad, Codec]] = {}
        self._settings: pb.Settings | None = None
        self._ticks, self._has_warned = 0, False

    def run(self) -> NoReturn:
        self._session.reach(HANDSHAKE)
        while True:
            message = self._session.wait(self._connection.receive)
            match message.WhichOneof("body"):
                case "hello":
                    self._connection.send(pb.ServerMessage(welcome={"settings": self._new_settings()}))
                    self._session.reach(
                        "connected, but no agent has decided",
                        hint="Has an agent the Controller Auto, and a Decision Period above 0?",
                    )
                case "declare":
                    self._declare(message.declare)
                case "tick":
                    self._step(message.tick)
                case "report":
                    self._client.report(list(map(_as_stat, message.report.stats)))
                case "goodbye":
                    raise GameLeft

    def _new_settings(self) -> pb.Settings | None:
        if (settings := self._client.parameters.settings()) is self._settings:
            return None
        self._settings, own = settings, pb.Settings()
        own.CopyFrom(settings)
        if self._time_scale:
            own.engine["time_scale"] = self._time_scale
        return own

    def _declare(self, declare: pb.Declare) -> None:
        spaces = Spaces.from_proto(declare.spaces)
        squad = self._client.declare(
            spaces.observation, spaces.action, declare.behavior, declare.team, engine=declare.engine
        )
        self._squads[declare.squad] = squad, Codec(spaces)
        if not self._session.has_played:
            self._session.reach(PLAYING, hint="It may be paused.")

    def _step(self, tick: pb.Tick) -> None:
        ticks = {}
        for block in tick.blocks:
            if block.squad not in self._squads:
                raise SidelineError(
                    f"The game sent a block for squad {block.squad}, which it never declared."
                )
            squad, codec = self._squads[block.squad]
            ticks[squad] = _as_tick(codec.read(block))
        batches, answer = self._client.step(ticks), pb.ServerMessage()
        for squad in ticks:
            steps = len(squad.spaces.action.split(batches[squad])[0])
            answer.actions.blocks.append(squad.spaces.action_column(batches[squad], steps).tobytes())
        if (settings := self._new_settings()) is not None:
            self._connection.send(pb.ServerMessage(settings=settings))
        self._look_for_errors()  # while the game waits, so that none is half printed
        self._connection.send(answer)

    def _look_for_errors(self) -> None:
        """A script that fails in `_act` trains on, in vain. Most do so early, so look less and less."""
        self._ticks += 1
        if self._ticks.bit_count() == 1 and not self._has_warned:
            self._has_warned = warn_of_errors(self._session)


def _as_stat(stat: pb.Stat) -> tuple[str, float, Summary]:
    return stat.name, stat.value, _SUMMARIES.get(stat.summary, "mean")


def _as_tick(rows: PackedRows) -> Tick:
    spaces = rows.codec.spaces
    observations = spaces.observation.join(map(rows.observation, range(len(rows.observations))))
    tick = Tick(rows.column("agent"), rows.column("status"), rows.column("reward"), observations)
    if "mask" in rows.columns:
        tick.masks = rows.column("mask")
    if "group" in rows.columns:
        tick.groups, tick.group_rewards = rows.column("group"), rows.column("group_reward")
    if "chooser" in rows.columns:
        tick.actions = spaces.action_batch(rows.column("action"))
        tick.outside = rows.column("chooser") == OUTSIDE
    return tick
