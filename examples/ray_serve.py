"""Serve a trained policy from a Ray Serve deployment, and play CartPole with it. It needs ray[serve].

    sideline train --env CartPole-v1 --stop-reward 450 --run-dir runs/cartpole
    python examples/ray_serve.py runs/cartpole

It joins the cluster that `ray start` has made. Every node with a replica must be able to read the run.
"""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

import gymnasium
import ray
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

from sideline_client import Policy, SidelineError

URL = "http://127.0.0.1:8000"


class Coach:
    def __init__(self, run: Path) -> None:
        self._policy = Policy.from_checkpoint(run)

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            action, _, _ = self._policy.compute_single_action((await request.json())["observation"])
        except SidelineError as error:
            return JSONResponse({"detail": str(error)}, status_code=422)
        return JSONResponse({"action": int(action)})


def ask(observation: Any) -> int:
    body = json.dumps({"observation": observation.tolist()}).encode()
    with urllib.request.urlopen(URL, body) as answer:
        return json.load(answer)["action"]


def main(run: Path) -> None:
    ray.init("auto")
    deployment: Any = serve.deployment(Coach)
    serve.run(deployment.bind(run.resolve()))
    try:
        game = gymnasium.make("CartPole-v1")
        (observation, _), total, over = game.reset(seed=0), 0.0, False
        while not over:
            observation, reward, fell, timed_out, _ = game.step(ask(observation))
            total, over = total + float(reward), fell or timed_out
        print(f"Return {total:g}")
    finally:
        serve.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
