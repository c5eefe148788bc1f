r"""Restore a policy that has memory and play it, carrying its state, last action and last reward.

    sideline train --env FrozenLake-v1 --memory lstm --prev-action --prev-reward \
        --stop-reward 0.6 --run-dir runs/lake
    python examples/frozen_lake.py runs/lake

Playing needs only the light client, so no torch.
"""

import argparse
from statistics import fmean

import gymnasium

from sideline_client import Policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", help="a run folder, or one checkpoint")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()

    policy, env = Policy.from_checkpoint(options.run), gymnasium.make("FrozenLake-v1")
    returns, steps = [], 0
    for episode in range(options.episodes):
        observation, _ = env.reset(seed=None if episode else 0)
        state, action, reward = policy.get_initial_state(), None, 0.0
        score, done = 0.0, False
        while not done:
            action, state, _ = policy.compute_single_action(observation, state, action, reward)
            observation, earned, terminated, truncated, _ = env.step(action)
            reward, done = float(earned), terminated or truncated
            score, steps = score + reward, steps + 1
        returns.append(score)
    print(f"Mean return {fmean(returns):g}, mean length {steps / options.episodes:g}")


if __name__ == "__main__":
    main()
