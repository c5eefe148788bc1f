"""The sound games, and the games with a mistake planted in them."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gymnasium import make

from benchmarks.findings import mistakes as m
from benchmarks.findings.games import Arms, Corridor, Day, Escort, Gallery, Game, Grid, Late, Quiz, Reach


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Any]
    settings: dict[str, Any] = field(default_factory=dict)
    copies: int = 8


def gym(name: str, copies: int = 8, **settings: Any) -> Case:
    label = ", ".join([name, *map(str, settings.values())]) + f", {copies} copies" * (copies != 8)
    return Case(label, lambda: make(name), settings, copies)


def zoo(module: str, maker: str = "parallel_env") -> Case:
    return Case(module.rpartition(".")[2], lambda: getattr(importlib.import_module(module), maker)())


def pole(**options: Any) -> Game:
    return make("CartPole-v1", **options)


def swing() -> Game:
    return make("Pendulum-v1")


def lander() -> Game:
    return make("LunarLander-v3")


RAW = {"network": {"normalize": False}}
RASH = {"learning_rate": 0.1, "max_grad_norm": 100, "clip": 10}
THRIFTY = {"replay_ratio": 4}

SOUND = [
    *map(gym, ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"]),
    *map(gym, ["LunarLander-v3", "FrozenLake-v1", "Taxi-v4", "CliffWalking-v1", "Blackjack-v1"]),
    gym("FrozenLake8x8-v1"),
    gym("CartPole-v1", algo="dqn", **THRIFTY),
    gym("CartPole-v1", algo="impala"),
    gym("Pendulum-v1", algo="sac", **THRIFTY),
    gym("Pendulum-v1", copies=256),
    Case("CartPole, paid only for falling", lambda: pole(sutton_barto_reward=True)),
    Case("Pendulum, 6 steps late", lambda: Late(swing(), 6)),
    Case("Grid", Grid),
    Case("Grid, a map with pits", lambda: Grid(view="map", pit=-1)),
    Case("Grid, a camera", lambda: Grid(view="camera"), {"epochs": 2}),
    Case("Grid, only a step penalty", lambda: Grid(4, cost=1, goal=-1)),
    Case("Grid, a great prize", lambda: Grid(cost=1, goal=1000)),
    Case("Reach", Reach, RAW),
    Case("Reach, rays and padding", lambda: Reach(senses=True, bonus=10)),
    Case("Quiz", Quiz),
    Case("Quiz from memory, with none", lambda: Quiz(delay=2)),
    Case("Gallery", Gallery),
    Case("Arms", Arms),
    Case("Corridor", Corridor, copies=16),
    Case("Corridor, a race", lambda: Corridor(12, back=0, cost=1, goal=0), copies=16),
    Case("Escort", Escort, copies=16),
    Case("Day", Day, copies=16),
    zoo("mpe2.simple_spread_v4"),
    zoo("mpe2.simple_speaker_listener_v4"),
    zoo("pettingzoo.classic.tictactoe_v3", "env"),
]

PLANTED = {
    "no_reward": [
        Case("CartPole", lambda: m.paying(pole(), 0)),
        Case("Pendulum, always 1", lambda: m.paying(swing(), 1)),
        Case("Grid", lambda: m.paying(Grid(), 0)),
    ],
    "no_endings": [
        Case("Pendulum", lambda: m.endless(swing())),
        Case("Grid", lambda: m.endless(Grid())),
        Case("Reach, 64 copies", lambda: m.endless(Reach()), copies=64),
    ],
    "constant_observation": [
        Case("CartPole", lambda: m.stuck(pole(), 2)),
        Case("LunarLander", lambda: m.stuck(lander(), 3, 0.5)),
        Case("Reach, a camera", lambda: m.with_dead_camera(Reach()), {"epochs": 2}),
    ],
    "drifting_observation": [
        Case("CartPole", lambda: m.clocked(pole())),
        Case("Pendulum", lambda: m.clocked(swing(), -1)),
        Case("Grid, dqn", lambda: m.clocked(Grid()), {"algo": "dqn", **THRIFTY}),
    ],
    "unscaled_observation": [
        Case("CartPole", lambda: m.scaled(pole(), 1000), RAW),
        Case("Pendulum, tiny", lambda: m.scaled(swing(), 1e-8)),
        Case("Reach, a million for unseen", lambda: m.far_when_unseen(Reach())),
        Case(
            "Grid, floats up to 255",
            lambda: m.filmed(Grid(view="camera"), lambda seen: seen, "float32"),
            {"epochs": 2},
        ),
    ],
    "reward_outlier": [
        Case("CartPole", lambda: m.jackpot(pole(), 1000, 0.001)),
        Case("Pendulum", lambda: m.jackpot(swing(), -1e5, 0.0002)),
        Case("Grid", lambda: m.jackpot(Grid(), 5000, 0.0005)),
    ],
    "action_ignored": [
        Case("CartPole, a spare branch", lambda: m.with_spare_action(pole())),
        Case("Pendulum, a spare number", lambda: m.with_spare_action(swing())),
        Case("Grid, a spare branch, dqn", lambda: m.with_spare_action(Grid()), {"algo": "dqn", **THRIFTY}),
        Case("LunarLander, a spare branch", lambda: m.with_spare_action(lander())),
        Case("CartPole, played at random", lambda: m.deaf(pole(), at_random=True)),
        Case("Pendulum, never played", lambda: m.deaf(swing())),
    ],
    "time_limit_as_ending": [
        Case("Pendulum", lambda: m.limit_as_ending(swing())),
        Case("CartPole, 100 steps", lambda: m.limit_as_ending(pole(max_episode_steps=100))),
        Case("Grid", lambda: m.limit_as_ending(Grid(10))),
        Case("Reach", lambda: m.limit_as_ending(Reach())),
    ],
    "rewarded_for_quitting": [
        Case("CartPole", lambda: m.paying(pole(), -1)),
        Case("LunarLander", lambda: m.taxed(lander(), 10)),
        Case("Grid with pits", lambda: Grid(cost=1, goal=2, pit=-2)),
    ],
    "stopped_exploring": [
        Case("CartPole", pole, RASH | {"learning_rate": 1}),
        Case("Pendulum", swing, RASH),
        Case("LunarLander", lander, RASH),
    ],
    "collapsed": [
        Case("CartPole", lambda: m.breaking(pole(), 3500)),
        Case("Grid", lambda: m.breaking(Grid(), 3000)),
        Case("Quiz", lambda: m.breaking(Quiz(), 3000)),
    ],
}

# The rules' thresholds were set without these. MuJoCo is the extra `mujoco`.
HELD_OUT_SOUND = [
    *(gym(name, copies=16) for name in ("Hopper-v5", "Swimmer-v5", "InvertedPendulum-v5")),
    gym("CliffWalkingSlippery-v1", copies=16),
    zoo("pettingzoo.classic.rps_v2"),
]

HELD_OUT_PLANTED = {
    "no_reward": [Case("Blackjack", lambda: m.paying(make("Blackjack-v1"), 0), copies=16)],
    "no_endings": [Case("MountainCar", lambda: m.endless(make("MountainCar-v0")))],
    "constant_observation": [Case("Swimmer", lambda: m.stuck(make("Swimmer-v5"), 6), copies=16)],
    "drifting_observation": [Case("MountainCar", lambda: m.clocked(make("MountainCar-v0")), copies=16)],
    "unscaled_observation": [Case("MountainCar", lambda: m.scaled(make("MountainCar-v0"), 500), RAW, 16)],
    "reward_outlier": [Case("Taxi", lambda: m.jackpot(make("Taxi-v4"), 1e4, 0.0005), copies=16)],
    "action_ignored": [Case("FrozenLake", lambda: m.with_spare_action(make("FrozenLake-v1")), copies=16)],
    "time_limit_as_ending": [Case("Taxi", lambda: m.limit_as_ending(make("Taxi-v4")), copies=16)],
    "rewarded_for_quitting": [
        Case("InvertedPendulum", lambda: m.paying(make("InvertedPendulum-v5"), -1), copies=16)
    ],
    "stopped_exploring": [Case("InvertedPendulum", lambda: make("InvertedPendulum-v5"), RASH, 16)],
    "collapsed": [Case("InvertedPendulum", lambda: m.breaking(make("InvertedPendulum-v5"), 1900), copies=16)],
}
