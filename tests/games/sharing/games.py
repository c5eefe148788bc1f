"""Games that tell, in files in the working folder, which process plays them and with what seeds."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium.spaces import Discrete

from sideline_client import SidelineError
from sideline_client.games.sharing.timing import TIMED_TICKS
from tests.toys import NUMBER


def note(folder, kind, value=""):
    Path(folder, f"{kind} {os.getpid()} {value}".strip()).touch()


def notes(folder, kind):
    """Each note's process and value."""
    return [tuple(map(int, path.name.split()[1:])) for path in Path(folder).glob(f"{kind} *")]


class Teller:
    """PettingZoo's interface, which lets it have a behavior of its own."""

    possible_agents = agents = ("teller",)

    def __init__(self, **_):
        self.folder = Path.cwd()

    def observation_space(self, agent):
        return NUMBER

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None):
        if seed is not None:
            note(self.folder, "seed", seed)
        return {"teller": np.zeros(1)}, {}

    def step(self, actions):
        time.sleep(0.02)
        return {"teller": np.zeros(1)}, {"teller": 1}, {"teller": True}, {}, {}

    def close(self):
        note(self.folder, "closed")


class Faulty(Teller):
    def step(self, actions):
        print("about to fail")
        raise ValueError("the dragon is missing")


class Malformed(Teller):
    def step(self, actions):
        return None


class Stuck(Teller):
    """It starts a program of its own, and never finishes a step."""

    def step(self, actions):
        note(
            self.folder,
            "helper",
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid,
        )
        time.sleep(600)


def unborn():
    os._exit(7)


class Numbered(Teller):
    levels = itertools.count()

    def __init__(self):
        super().__init__()
        self.level = next(self.levels)


class Dealt(Teller):
    deck = np.random.default_rng(0)


class Ending(Teller):
    """It ends the play, in words that say who played, once it would have been timed."""

    def __init__(self, **_):
        super().__init__()
        self.steps = 0

    def step(self, actions):
        self.steps += 1
        if self.steps > 3 * TIMED_TICKS:
            raise SidelineError(f"played by {os.getpid()}")
        return super().step(actions)
