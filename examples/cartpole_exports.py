"""Play CartPole with each of Sideline's exports, and without Sideline.

    sideline train --env CartPole-v1 --stop-reward 450 --run-dir runs/cartpole
    sideline export runs/cartpole --format onnx --out cartpole.onnx
    sideline export runs/cartpole --format unity --out cartpole-unity.onnx
    sideline export runs/cartpole --format torch --out cartpole.pt2
    python examples/cartpole_exports.py --onnx cartpole.onnx --unity cartpole-unity.onnx --torch cartpole.pt2

Each format needs only its own library: onnxruntime or torch.
"""

import argparse
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

Act = Callable[[Any], int]


def load_onnx(path: str) -> Act:
    import onnxruntime

    session, mask = onnxruntime.InferenceSession(path), np.ones((1, 2), bool)
    return lambda observation: session.run(["action"], {"observation": [observation], "mask": mask})[0][0]


def load_unity(path: str) -> Act:
    """This is what Unity does with the file when Deterministic Inference is ticked."""
    import onnxruntime

    session, mask = onnxruntime.InferenceSession(path), np.ones((1, 2), np.float32)
    wanted = ["deterministic_discrete_actions"]
    return lambda observation: session.run(wanted, {"obs_0": [observation], "action_masks": mask})[0][0, 0]


def load_torch(path: str) -> Act:
    import torch

    module, mask = torch.export.load(path).module(), torch.ones(1, 2, dtype=torch.bool)
    return lambda observation: int(module(torch.tensor(observation[None]), mask)[0])


def play(act: Act) -> float:
    env, score, done = gymnasium.make("CartPole-v1"), 0.0, False
    observation, _ = env.reset(seed=0)
    while not done:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        score, done = score + float(reward), terminated or truncated
    return score


def main() -> None:
    loaders = {"onnx": load_onnx, "unity": load_unity, "torch": load_torch}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in loaders:
        parser.add_argument(f"--{name}", metavar="FILE")
    for name, path in vars(parser.parse_args()).items():
        if path:
            print(f"{name}: return {play(loaders[name](path)):g}")


if __name__ == "__main__":
    main()
