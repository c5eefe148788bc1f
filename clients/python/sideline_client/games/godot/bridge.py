"""Stands beside a Godot game as its trainer, and relays its steps to a client."""

import logging
import math
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from sideline_client.errors import RunFinished, SidelineError
from sideline_client.games.builds import find_program
from sideline_client.games.godot.agents import Agents
from sideline_client.games.godot.port import GodotPort, Line, Message
from sideline_client.games.godot.projects import PROJECT_FILE, project_command
from sideline_client.games.godot.scripts import describe, failed_to_load, script_errors
from sideline_client.games.life import Life
from sideline_client.games.options import GameOptions

log = logging.getLogger("sideline")

VERSION = {"major_version": "0", "minor_version": "7"}
TIME_SCALE = 20.0
PHYSICS_HZ = 60  # the plugin's, at a speedup of 1
GRACE_SECONDS = 10.0  # to connect after a script has failed to load, since the agents may not need it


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
        folder = Path(game).expanduser().absolute()
        if folder.name == PROJECT_FILE:
            folder = folder.parent
        if (folder / PROJECT_FILE).is_file():
            return project_command(folder, self._options.no_graphics)
        return [str(find_program(game))]

    def listen(self, port: int) -> GodotPort:
        return GodotPort(port)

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

    def bridge(self, port: GodotPort, life: Life) -> NoReturn:
        try:
            self._relay(port, life)
        except RunFinished:
            raise
        except SidelineError as error:
            if errors := script_errors(life.output):
                raise SidelineError(f"{error}\n{describe(errors)}") from None
            raise

    def _accept(self, port: GodotPort, life: Life) -> Line:
        grace = GRACE_SECONDS if self._options.timeout_wait is None else math.inf

        def accept(timeout: float) -> Line | None:
            nonlocal grace
            if not (line := port.accept(timeout)) and failed_to_load(script_errors(life.output)):
                grace -= timeout
                if grace < 0:
                    raise SidelineError(
                        "A script failed to load, and the game has not connected. If it only needs longer, "
                        "set --timeout-wait."
                    )
            return line

        return life.wait(accept)

    def _relay(self, port: GodotPort, life: Life) -> NoReturn:
        with closing(self._accept(port, life)) as line:
            life.reach("connected, in the handshake")
            line.send("handshake", **VERSION)
            line.send("env_info")
            agents = Agents(life.client, _expect("env_info", line, life), self._options.image_order)
            life.reach("finished the handshake, but has not reset", hint="It may be paused.")
            line.send("reset")
            actions = agents.start(_expect("reset", line, life))
            self._warn(agents, life)
            life.reach("playing", hint="It may be paused.")
            while True:
                line.send("action", action=actions)
                actions = agents.step(_expect("step", line, life))

    def _warn(self, agents: Agents, life: Life) -> None:
        if life.client.parameters or life.client.engine_settings:
            log.warning("Godot's protocol cannot carry the config's parameters or engine. Use --game-args.")
        if errors := script_errors(life.output):
            log.warning("%s plays, but its scripts have errors. %s", life.name, describe(errors))
        for behavior in agents.behaviors:
            for sensor in behavior.sensors:
                if self._options.no_graphics and sensor.space.dtype == "uint8":
                    log.warning(
                        "Behavior %r: if the image %r is a camera's, it sees nothing with --no-graphics.",
                        *(behavior.name, sensor.space.name),
                    )


def _expect(kind: str, line: Line, life: Life) -> Message:
    message = life.wait(line.receive)
    if message.get("type") != kind:
        raise SidelineError(
            f"The game sent a message of the type {message.get('type')!r:.80}, but expected {kind!r}."
        )
    return message
