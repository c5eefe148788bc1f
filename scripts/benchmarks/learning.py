"""PPO on games of several kinds, with its defaults on all but simple_spread."""

from benchmarks import spread
from benchmarks.targets import reach

CARTPOLE = ["--env", "CartPole-v1"]

TARGETS = [
    reach("CartPole-v1, local", CARTPOLE, 450, 160_000, seconds=30),
    reach("CartPole-v1, remote", [*CARTPOLE, "--inference-mode", "remote"], 450, 160_000),
    reach("Pendulum-v1", ["--env", "Pendulum-v1"], -300, 400_000),
    reach("LunarLander-v3", ["--env", "LunarLander-v3"], 200, 1_500_000),
    reach(
        "Two CartPoles, both policies' steps summed",
        ["--env-fn", "benchmarks.games:TwoCartPoles"],
        400,
        300_000,
    ),
    spread.TARGET,
]
