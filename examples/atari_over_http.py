"""Play Ms. Pac-Man with actions from a Sideline server. This program needs only the game and HTTP.

    sideline train --env ALE/MsPacman-v5 --preset atari --run-dir runs/pacman
    sideline serve --frozen --run-dir runs/pacman --http-port 9901
    python examples/atari_over_http.py --server 127.0.0.1:9901

The server can start as soon as there is a checkpoint, and plays better as the training goes on.
"""

import argparse
import http.client
import json
from typing import Any

import ale_py
import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation


def ask(connection: http.client.HTTPConnection, observation: Any) -> int:
    body = json.dumps({"observation": observation.tolist()})
    connection.request("POST", "/v1/policies/default/act", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = json.load(response)
    if response.status != 200:
        raise SystemExit(answer["detail"])
    return answer["action"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--server", default="127.0.0.1:9901", metavar="HOST:PORT")
    parser.add_argument("--episodes", type=int, default=1)
    parser.add_argument("--render", action="store_true")
    options = parser.parse_args()

    gymnasium.register_envs(ale_py)
    game = gymnasium.make("ALE/MsPacman-v5", frameskip=1, render_mode="human" if options.render else None)
    env = FrameStackObservation(AtariPreprocessing(game), 4)  # the game as `sideline train` plays it
    connection = http.client.HTTPConnection(options.server)
    for episode in range(options.episodes):
        observation, _ = env.reset(seed=episode)
        score, steps, done = 0.0, 0, False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(ask(connection, observation))
            score, steps, done = score + float(reward), steps + 1, terminated or truncated
        print(f"Episode {episode}: {score:g} points in {steps} steps")


if __name__ == "__main__":
    main()
