"""PPO with its defaults, on games of several kinds."""

from statistics import fmean, stdev

from mpe2 import simple_spread_v4

from benchmarks.targets import Target, reach

CARTPOLE = ["--env", "CartPole-v1"]


def random_spread_returns(episodes: int) -> list[float]:
    """The mean of the agents' returns, in each episode."""
    env, returns = simple_spread_v4.parallel_env(), []
    for episode in range(episodes):
        env.reset(seed=episode)
        for number, name in enumerate(env.agents):
            env.action_space(name).seed(episode * len(env.agents) + number)
        returns.append(0.0)
        while env.agents:
            rewards = env.step({name: env.action_space(name).sample() for name in env.agents})[1]
            returns[-1] += fmean(rewards.values())
    return returns


def measure_spread(episodes: int = 500, agents: int = 3) -> tuple[str, bool]:
    """Clearly above means by ten standard errors, with both means taken over as many episodes."""
    at_random = random_spread_returns(episodes)
    error = stdev(at_random) / episodes**0.5
    arguments = [
        "--env-fn",
        "mpe2.simple_spread_v4:parallel_env",
        "--set",
        f"defaults.return_window={episodes * agents}",
    ]
    goal = fmean(at_random) + 10 * error
    measured, met = reach("", arguments, goal, 1_000_000).measure()
    return f"random play {fmean(at_random):.1f} ± {error:.1f}; {goal:.1f} after {measured}", met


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
    Target("mpe2 simple_spread_v4", "clearly above random play within 1,000,000 steps", measure_spread),
]
