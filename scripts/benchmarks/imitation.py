"""Cloning from Unity's recordings, and GAIL from our own."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np

from benchmarks.commands import serving, train
from benchmarks.targets import SEEDS, Target, reach
from sideline import Server
from sideline.demonstrations.format import write_demonstration
from sideline.demonstrations.reading import read_demonstrations
from sideline.experience.segments import Segments
from sideline_client import Policy, PolicyClient
from sideline_client.protocol.spaces import Array, Spaces

DEMOS = "SIDELINE_UNITY_DEMOS"  # names a folder with the recordings from ML-Agents' example project
HELD_OUT = 5  # one episode in so many
GAIL_STEPS = 100_000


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


def record_cartpole(folder: str, choose: Callable[[Array], int], steps: int) -> None:
    env = gymnasium.make("CartPole-v1")
    with (
        serving(["--set", f"defaults.record={folder}"]) as address,
        PolicyClient(
            address, observation_space=env.observation_space, action_space=env.action_space
        ) as client,
    ):
        while steps > 0:
            episode, (observation, _), ended, cut = (
                client.start_episode(),
                env.reset(seed=steps),
                False,
                False,
            )
            while not (ended or cut):
                client.log_action(episode, observation, action := choose(observation))
                observation, _, ended, cut, _ = env.step(action)
                steps -= 1
            client.end_episode(episode, observation, truncated=not ended)


def gail_arguments(folder: str) -> list[str]:
    rewards = ["defaults.rewards.game=0", f"defaults.rewards.gail.demonstrations={folder}"]
    return ["--env", "CartPole-v1", *(f"--set={setting}" for setting in rewards)]


def measure_gail() -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        record_cartpole(folder, lambda seen: int(seen @ [0.05, 0.2, 2, 1] > 0), steps=2500)
        return reach("", gail_arguments(folder), 400, GAIL_STEPS).measure()


def measure_gail_control() -> tuple[str, bool]:
    """GAIL pays for every step, which by itself rewards staying alive."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        record_cartpole(folder, lambda _: int(random.integers(2)), steps=2500)
        run = train([*gail_arguments(folder), f"--stop-timesteps={GAIL_STEPS}", "--stop-reward=400"], seed=1)
    return f"{run.final_return:.0f} at {run.steps:,} steps", True


_ABOVE = "held-out agreement 10 points above always the commonest action"
TARGETS = [
    Target("Cloning ExpertPushBlock", _ABOVE, partial(measure_cloning, "ExpertPushBlock.demo", "none")),
    Target("Cloning ExpertHallway, LSTM", _ABOVE, partial(measure_cloning, "ExpertHallway.demo", "lstm")),
    Target("GAIL from a script's CartPole, no game reward", f"400 within {GAIL_STEPS:,} steps", measure_gail),
    Target("Control: GAIL from random play, one seed", "reported", measure_gail_control),
]
