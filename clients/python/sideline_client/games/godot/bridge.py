"""Stands beside a Godot game as its trainer, and relays its steps to a client."""

import logging
import os
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from sideline_client.games.builds import expand, find_program
from sideline_client.games.godot.agents import Agents
from sideline_client.games.godot.port import GodotConnection, GodotPort, Message
from sideline_client.games.godot.projects import PROJECT_FILE, project_command
from sideline_client.games.godot.scripts import accept_unless_broken, errors_shown, warn_of_errors
from sideline_client.games.options import GameOptions
from sideline_client.games.session import HANDSHAKE, PLAYING, Session
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

VERSION = {"major_version": "0", "minor_version": "7"}
TIME_SCALE = 20.0
PHYSICS_HZ = 60  # the plugin's, at a speedup of 1


class Godot:
    """The `Engine` for games made with godot_rl_agents."""

    name = "Godot"
    editor_port = 11008

    def __init__(self, options: GameOptions) -> None:
        if options.num_areas > 1:
            raise SidelineError("--num-areas is for Unity. A Godot game sets its own number of agents.")
        if options.time_scale and not options.game:
            log.warning("--time-scale has no effect on the Godot editor. Set Speed Up on the Sync node.")
        self._options = options

    def program(self, game: str) -> list[str]:
        folder = expand(game)
        if folder.name == PROJECT_FILE:
            folder = folder.parent
        if os.path.isfile(folder / PROJECT_FILE):  # noqa: PTH113, since Path's own raises for a bad path
            return project_command(folder, self._options.no_graphics)
        return [str(find_program(game))]

    def listen(self, port: int) -> GodotPort[GodotConnection]:
        return GodotPort(port, GodotConnection)

    def arguments(self, port: int, seed: int, log_file: Path) -> list[str]:
        options = self._options
        headless = ["--headless", "--disable-render-loop"] if options.no_graphics else []
        if options.time_scale:
            pace = [f"--speedup={options.time_scale}"]
        elif options.realtime or options.render:
            pace = ["--speedup=1"]
        elif headless:  # a fixed rate frees Godot from the clock
            pace = ["--speedup=1", "--fixed-fps", str(PHYSICS_HZ)]
        else:
            pace = [f"--speedup={TIME_SCALE}"]
        return [*headless, *pace, f"--port={port}", f"--env_seed={seed}"]

    def bridge(self, port: GodotPort[GodotConnection], session: Session) -> NoReturn:
        with errors_shown(session), closing(accept_unless_broken(port, session, self._options)) as connection:
            session.reach(HANDSHAKE)
            connection.send("handshake", **VERSION)
            connection.send("env_info")
            agents = Agents(
                session.client, _expect("env_info", connection, session), self._options.image_order
            )
            session.reach("finished the handshake, but has not reset", hint="It may be paused.")
            connection.send("reset")
            actions = agents.start(_expect("reset", connection, session))
            self._warn(agents, session)
            session.reach(PLAYING, hint="It may be paused.")
            while True:
                connection.send("action", action=actions)
                actions = agents.step(_expect("step", connection, session))

    def _warn(self, agents: Agents, session: Session) -> None:
        if session.client.parameters or session.client.engine_settings:
            log.warning("Godot's protocol cannot carry the config's parameters or engine. Use --game-args.")
        warn_of_errors(session)
        for behavior in agents.behaviors:
            for sensor in behavior.sensors:
                if self._options.no_graphics and sensor.space.dtype == "uint8":
                    log.warning(
                        "Behavior %r: if the image %r is a camera's, it sees nothing with --no-graphics.",
                        *(behavior.name, sensor.space.name),
                    )


def _expect(kind: str, connection: GodotConnection, session: Session) -> Message:
    message = session.wait(connection.receive)
    if message.get("type") != kind:
        raise SidelineError(
            f"The game sent a message of the type {message.get('type')!r:.80}, but expected {kind!r}."
        )
    return message
