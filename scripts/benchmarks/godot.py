"""The example game in the real Godot 4, which must be on the PATH or named by the variable GODOT."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import SCRIPTS
from benchmarks.targets import Target, reach
from sideline_client.games.builds import Build
from sideline_client.games.godot.bridge import Godot
from sideline_client.games.godot.port import GodotConnection, Message
from sideline_client.games.options import GameOptions

HOVER = str(SCRIPTS.parent / "clients" / "godot" / "hover")
REWARD, STEPS, SECONDS = 85, 400_000, 120
NEAR, EPISODES = 0.9, 320
PATIENCE_SECONDS = 60

Pilot = Callable[[Any], dict[str, Any]]


def fly(pilot: Pilot) -> float:
    """Its mean return, with no server."""
    godot = Godot(GameOptions(game=HOVER, no_graphics=True))
    returns: list[float] = []
    with tempfile.TemporaryDirectory() as scratch, closing(godot.listen(0)) as port:
        log = Path(scratch, "hover.log")
        game = Build([*godot.program(HOVER), *godot.arguments(port.number, 1, log)], log)
        try:
            if not (connection := port.accept(PATIENCE_SECONDS)):
                raise SystemExit(f"Godot did not connect.\n{game.last_lines()}")
            with closing(connection):
                message, earned = ask(connection, "reset"), np.zeros(1)
                while len(returns) < EPISODES:
                    actions = [pilot(np.array(seen["obs"])) for seen in message["obs"]]
                    message = ask(connection, "action", action=actions)
                    earned = earned + message["reward"]
                    returns += earned[message["done"]].tolist()
                    earned[message["done"]] = 0
        finally:
            game.end(patience=5)
    return float(np.mean(returns))


def ask(connection: GodotConnection, kind: str, **fields: Any) -> Message:
    connection.send(kind, **fields)
    if not (answer := connection.receive(PATIENCE_SECONDS)):
        raise SystemExit(f"Godot did not answer {kind!r}.")
    return answer


def measure_pilots() -> tuple[str, bool]:
    random = np.random.default_rng(0)
    by_chance = fly(lambda _: {"thrust": random.uniform(-1, 1, 2).tolist(), "brake": int(random.integers(2))})
    # Towards the beacon, against its own speed, and against gravity.
    by_rule = fly(
        lambda seen: {"thrust": (5 * seen[:2] - 2 * seen[2:4] - [0, 1 / 3]).clip(-1, 1).tolist(), "brake": 0}
    )
    return f"random {by_chance:.1f}, scripted {by_rule:.1f}", NEAR * by_rule <= REWARD


TARGETS = [
    Target(
        "Hover's yardsticks", f"{REWARD} is at least {NEAR:.0%} of a scripted pilot's return", measure_pilots
    ),
    reach("Hover in Godot", ["--engine", "godot", "--game", HOVER, "--no-graphics"], REWARD, STEPS, SECONDS),
]
