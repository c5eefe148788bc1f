"""One loop for RLlib's PolicyClient and for Sideline's. Takes: rllib|sideline ADDRESS local|remote SECONDS.

Prints the time of its first action, and its rate once it has warmed up.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import gymnasium


def connect(library: str, address: str, mode: str, game: Any) -> Any:
    if library == "rllib":
        return import_module("ray.rllib.env.policy_client").PolicyClient(f"http://{address}", mode)
    return import_module("sideline_client").PolicyClient(
        address, mode, observation_space=game.observation_space, action_space=game.action_space
    )


def play(client: Any, game: Any) -> Iterator[None]:
    """Yields at each action."""
    game.reset(seed=0)
    while True:
        episode, (observation, _), over = client.start_episode(), game.reset(), False
        while not over:
            action = client.get_action(episode, observation)
            yield
            observation, reward, fell, timed_out, _ = game.step(action)
            client.log_returns(episode, reward)
            over = fell or timed_out
        client.end_episode(episode, observation)


def rate(steps: Iterator[None], seconds: float) -> float:
    began, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds:
        next(steps)
        count += 1
    return count / elapsed


def main(library: str, address: str, mode: str, seconds: str) -> None:
    game = gymnasium.make("CartPole-v1")
    steps = play(connect(library, address, mode, game), game)
    next(steps)
    first_action = time.time()
    rate(steps, float(seconds) / 4)
    print(json.dumps({"first_action": first_action, "rate": rate(steps, float(seconds))}), flush=True)
    os._exit(0)  # RLlib's client has threads that never end


main(*sys.argv[1:])
