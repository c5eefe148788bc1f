"""Cloning from Unity's recordings, and GAIL from our own."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import numpy as np

from benchmarks.servers import every_policy, serving
from benchmarks.targets import SEEDS, Target, reach
from sideline import Server
from sideline.demonstrations.format import write_demonstration
from sideline.demonstrations.reading import read_demonstrations
from sideline.experience.segments import Segments
from sideline_client import Policy, PolicyClient
from sideline_client.protocol.spaces import Array, Spaces

DEMOS = "SIDELINE_UNITY_DEMOS"  # names a folder with the recordings from ML-Agents' example project
HELD_OUT = 5  # one episode in so many
_RANDOM = np.random.default_rng(0)


def agreement(policy: Policy, spaces: Spaces, episodes: Segments) -> float:
    """The share of steps in which the greedy policy, fed each episode in order, chooses what was shown."""
    rows, agreed, state = episodes.rows, [], None
    for row, begins in enumerate(episodes.begins):
        observation = spaces.observation.join(column[row] for column in rows.observations)
        action, state, _ = policy.compute_single_action(observation, None if begins else state)
        agreed.append(np.array_equal(action, rows.action[row]))
    return float(np.mean(agreed, where=episodes.learn))


def measure_cloning(name: str, memory: str) -> tuple[str, bool]:
    if DEMOS not in os.environ:
        return f"not run: set {DEMOS} to a folder with {name}", False
    recording = read_demonstrations(Path(os.environ[DEMOS], name))
    held = recording.shown.episode % HELD_OUT == HELD_OUT - 1
    taught, tested = recording.shown.take(~held), recording.shown.take(held).segments()
    commonest = np.bincount(taught.rows.action[taught.rows.is_step, 0].astype(int)).argmax()
    control = float((tested.rows.action[tested.learn, 0] == commonest).mean())
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        write_demonstration(file := Path(scratch, "taught.sldemo"), recording._replace(shown=taught))
        for seed in SEEDS:
            policy = {"algo": "bc", "memory": memory, "cloning": {"demonstrations": file}, "stop_iters": 20}
            run = Path(scratch, str(seed))
            with Server({"port": 0, "seed": seed, "run_dir": run, "defaults": policy}) as server:
                server.wait()
            scores.append(agreement(Policy.from_checkpoint(run), recording.spaces, tested))
    each = "; ".join(f"{score:.1%}" for score in scores)
    text = f"{median(scores):.1%} ({each}) of {tested.steps} steps; the commonest action {control:.1%}"
    return text, median(scores) >= control + 0.1


def record(game: str, choose: Callable[[Array], Any], folder: str, steps: int = 2500) -> None:
    env = gymnasium.make(game)
    spaces: dict[str, Any] = {"observation_space": env.observation_space, "action_space": env.action_space}
    with serving(f"--set=defaults.record={folder}") as server:
        with PolicyClient(server.address, "local", **spaces) as client:
            while steps:
                episode, (observation, _) = client.start_episode(), env.reset(seed=steps)
                ended = cut = False
                while steps and not (ended or cut):
                    client.log_action(episode, observation, action := choose(observation))
                    observation, reward, ended, cut, _ = env.step(action)
                    client.log_returns(episode, float(reward))
                    steps -= 1
                client.end_episode(episode, observation, truncated=not ended)
        server.stop()


def balance(seen: Array) -> int:
    return int(seen @ [0.05, 0.2, 2, 1] > 0)


def swing_up(seen: Array) -> Array:
    """Pump the pendulum's energy to that of standing, and catch it near the top."""
    cos, sin, speed = seen
    energy = speed**2 / 2 + 15 * (cos - 1)
    torque = -10 * sin - 2 * speed if cos > 0.85 else -energy * np.copysign(1, speed)
    return np.clip([torque], -2, 2)


def gail(
    name: str,
    game: str,
    choose: Callable[[Array], Any],
    algo: str,
    reward: int,
    steps: int,
    seeds: Sequence[int],
) -> Target:
    """The game's reward is reported, but not learned from."""

    def measure() -> tuple[str, bool]:
        with tempfile.TemporaryDirectory() as folder:
            record(game, choose, folder)
            settings = ["rewards.game=0", f"rewards.gail.demonstrations={folder}"]
            arguments = ["--env", game, "--algo", algo, *every_policy(*settings)]
            return reach(name, arguments, reward, steps, seeds=seeds).measure()

    return Target(name, f"{reward} within {steps:,} steps", measure)


def reported(target: Target) -> Target:
    return Target(target.name, "reported", lambda: (target.measure()[0], True))


def flail(seen: Array) -> int:
    return int(_RANDOM.integers(2))


_ABOVE = "held-out agreement 10 points above always the commonest action"
TARGETS = [
    Target("Cloning ExpertPushBlock", _ABOVE, partial(measure_cloning, "ExpertPushBlock.demo", "none")),
    Target("Cloning ExpertHallway, LSTM", _ABOVE, partial(measure_cloning, "ExpertHallway.demo", "lstm")),
    gail("GAIL from a script's CartPole", "CartPole-v1", balance, "ppo", 400, 100_000, SEEDS),
    # GAIL pays for every step, and staying alive is all that CartPole asks. Pendulum cannot be won that way.
    reported(
        gail("Control: GAIL from random CartPole, one seed", "CartPole-v1", flail, "ppo", 400, 100_000, [1])
    ),
    gail("GAIL with SAC on Pendulum", "Pendulum-v1", swing_up, "sac", -400, 60_000, SEEDS),
]
