"""`--init-from` after each kind of change to a game or its policy. A fresh run is the control.

The policies take turns on two servers, one for the old ones and one for their heirs, since a server's start
would cost as much as their training.
"""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import fmean, median
from typing import Any

import gymnasium
import numpy as np

from benchmarks.targets import SEEDS, Target
from benchmarks.variants import Handicapped, Variant, Version
from sideline import Server
from sideline_client import Client
from sideline_client.games.copies import Copies
from sideline_client.games.gymnasium import play_gymnasium

GAMES = ("CartPole-v1", "Pendulum-v1", "Acrobot-v1")
COPIES, WINDOW = 8, 20  # a return is the mean of this many episodes in a row
OLD_STEPS, FRESH_STEPS = 60_000, 80_000
EXACT_STEPS, TAUGHT_STEPS, REPLAY_STEPS = 16_000, 30_000, 72_000  # each outlasts an undisturbed handover

Make = Callable[[], gymnasium.Env[Any, Any]]
POSE, SPEED, CLOCK = Version().sensors
KEEPING: dict[str, tuple[Version, dict[str, Any], int]] = {
    "A sensor added, all reordered": (Version(sensors=(CLOCK, ("radio", 4), SPEED, POSE)), {}, EXACT_STEPS),
    "A sensor and a branch removed": (Version(sensors=(POSE, SPEED), emotes=0), {}, EXACT_STEPS),
    "A sensor resized": (Version(sensors=(("pose", 3), SPEED, CLOCK)), {}, EXACT_STEPS),
    "More actions and choices": (Version(horn=True, more_moves=True), {}, EXACT_STEPS),
    "Wider": (Version(), {"network": {"hidden": [128, 128]}}, EXACT_STEPS),
    "An LSTM added": (Version(), {"memory": "lstm"}, EXACT_STEPS),
    "Deeper": (Version(), {"network": {"hidden": [64, 64, 64]}}, TAUGHT_STEPS),
    "To SAC": (Version(), {"algo": "sac"}, REPLAY_STEPS),
    "To DQN": (Version(), {"algo": "dqn"}, REPLAY_STEPS),
}


class _Enough(Exception):
    pass


class Scored(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Copies share `episodes`, which gets the steps so far and the return, and `steps`, which counts."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], episodes: list[tuple[int, float]], steps: Iterator[int]
    ) -> None:
        super().__init__(env)
        self._episodes, self._steps, self._earned = episodes, steps, 0.0

    def step(self, action: Any) -> Any:
        if (step := next(self._steps, None)) is None:
            raise _Enough
        _, reward, terminated, truncated, _ = outcome = self.env.step(action)
        self._earned += float(reward)
        if terminated or truncated:
            self._episodes.append((step, self._earned))
            self._earned = 0.0
        return outcome


def play(server: Server, policy: str, make: Make, seed: int, steps: int) -> tuple[Any, Any]:
    """The steps at the end of each window of episodes, and its mean return."""
    episodes: list[tuple[int, float]] = []
    counter = iter(range(steps))
    with Client(server.address, "local", seed=seed) as client, contextlib.suppress(_Enough):
        client.declare = functools.partial(client.declare, behavior=policy)  # type: ignore[method-assign]
        play_gymnasium(client, Copies([Scored(make(), episodes, counter) for _ in range(COPIES)]), seed)
    ends, returns = np.array(episodes).T
    return ends[WINDOW - 1 :], np.convolve(returns, np.ones(WINDOW) / WINDOW, "valid")


class Nursery:
    """Trains each old policy when it is first needed."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._returns: dict[str, float] = {}

    def raise_all(self, makers: Mapping[str, tuple[Make, int]]) -> dict[str, tuple[Path, float]]:
        """For each, where it is and its last return."""
        run = Path(self._folder.name)
        if missing := {name: each for name, each in makers.items() if name not in self._returns}:
            with Server({"port": 0, "seed": 0, "run_dir": run}) as server:
                for name, (make, seed) in missing.items():
                    self._returns[name] = play(server, name, make, seed, OLD_STEPS)[1][-1]
        return {name: (run / "checkpoints" / name, self._returns[name]) for name in makers}


NURSERY = Nursery()


@contextlib.contextmanager
def serving(policies: Mapping[str, Any]) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as run,
        Server({"port": 0, "seed": 1, "run_dir": run, "policies": policies}) as server,
    ):
        yield server


@functools.cache
def random_return(game: str) -> float:
    env, returns = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(game)), []
    env.action_space.seed(0)
    for seed in range(WINDOW):
        info = env.reset(seed=seed)[1]
        while "episode" not in info:
            info = env.step(env.action_space.sample())[4]
        returns.append(info["episode"]["r"])
    return fmean(returns)


def keeping(
    name: str, version: Version, settings: dict[str, Any], steps: int, inherits: bool = True
) -> Target:
    """A run's lowest return as a share of the old policy's last, where random play counts as 0."""

    def measure() -> tuple[str, bool]:
        games = [game for game in GAMES if not (settings.get("algo") == "dqn" and game == "Pendulum-v1")]
        cases = {f"{game}-{seed}": (game, seed) for game in games for seed in SEEDS}
        olds = NURSERY.raise_all(
            {key: (functools.partial(Variant, game, Version()), seed) for key, (game, seed) in cases.items()}
        )
        shares: dict[str, list[float]] = {game: [] for game in games}
        with serving(
            {key: settings | {"init_path": olds[key][0] if inherits else None} for key in cases}
        ) as server:
            for key, (game, seed) in cases.items():
                lowest = play(server, key, functools.partial(Variant, game, version), 100 * seed, steps)[
                    1
                ].min()
                shares[game].append((lowest - random_return(game)) / (olds[key][1] - random_return(game)))
        text = "; ".join(
            f"{game.split('-')[0]} {', '.join(f'{s:.0%}' for s in own)}" for game, own in shares.items()
        )
        return text, all((share >= 0.9) == inherits for own in shares.values() for share in own)

    return Target(name, "never below 90%" if inherits else "below 90%", measure)


def gaining(name: str, game: str, gyro: bool, upgrade: bool) -> Target:
    """The new best is nine tenths of the way from the old policy's last return to a fresh run's highest."""

    def measure() -> tuple[str, bool]:
        before, after = (
            functools.partial(Handicapped, game, *has) for has in ((gyro, upgrade), (True, True))
        )
        olds = NURSERY.raise_all({f"{game}-{gyro}-{upgrade}-{seed}": (before, seed) for seed in SEEDS})
        policies: dict[str, Any] = {f"fresh-{key}": {} for key in olds} | {
            key: {"init_path": path} for key, (path, _) in olds.items()
        }
        ratios, texts = [], []
        with serving(policies) as server:
            for seed, (key, (_, old)) in zip(SEEDS, olds.items(), strict=True):
                if (game, seed) not in FRESH:
                    FRESH[game, seed] = play(server, f"fresh-{key}", after, 100 * seed, FRESH_STEPS)
                goal = old + 0.9 * (FRESH[game, seed][1].max() - old)
                fresh = reached(*FRESH[game, seed], goal)
                heir = reached(*play(server, key, after, 100 * seed, int(min(fresh, FRESH_STEPS))), goal)
                ratios.append(heir / fresh)
                texts.append(f"{old:.0f} to {goal:.0f} in {heir:,.0f} steps against {fresh:,.0f}")
        return f"{median(ratios):.2f} ({'; '.join(texts)})", median(ratios) <= 1 / 3

    return Target(f"{name}, {game}", "a third of a fresh run's steps", measure)


FRESH: dict[tuple[str, int], tuple[Any, Any]] = {}  # both of a game's rows end in the same version of it


def reached(ends: Any, returns: Any, goal: float) -> float:
    return float(ends[returns >= goal].min(initial=np.inf))


TARGETS = [
    *(keeping(name, *change) for name, change in KEEPING.items()),
    keeping("No change, a fresh run", Version(), {}, EXACT_STEPS, inherits=False),
    *(gaining("A needed sensor", game, gyro=False, upgrade=True) for game in GAMES),
    *(gaining("A needed action", game, gyro=True, upgrade=False) for game in GAMES),
]
