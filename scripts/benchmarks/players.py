"""Several CartPole games in one process, half remote and half local: players ADDRESS NUMBER GAMES"""

import os
import sys
import threading
import time
from typing import Any

import gymnasium

from sideline_client import Client
from sideline_client.games.gymnasium import play_gymnasium

TICK_SECONDS = 0.1  # like a game in real time, so that many fit on a small machine


class Unhurried(gymnasium.vector.VectorWrapper):
    def step(self, actions: Any) -> Any:
        time.sleep(TICK_SECONDS)
        return super().step(actions)


def play(address: str, number: int) -> None:
    envs = Unhurried(gymnasium.make_vec("CartPole-v1", 4))
    try:
        with Client(
            address, "local" if number % 2 else "remote", name=f"player {number}", seed=number
        ) as client:
            play_gymnasium(client, envs, number)
    finally:
        os._exit(1)  # the soak sees a game that has given up by its process's end


if __name__ == "__main__":
    process, games = int(sys.argv[2]), int(sys.argv[3])
    for game in range(process * games, (process + 1) * games):
        threading.Thread(target=play, args=(sys.argv[1], game)).start()
