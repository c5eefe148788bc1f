"""Times a learner's whole iterations on made-up rows, in whichever Sideline this Python imports.

Each line of input is a work as JSON, and asks for one iteration. The answer is a line of JSON, with the
processor's seconds for each gradient step. With "floor", they are those of its matrix products alone.
"""

import functools
import importlib
import json
import sys
import time
from typing import Any, cast

import numpy as np
import torch

from sideline.algorithms import ALGORITHMS
from sideline.config.schema import Config
from sideline.experience.segments import Segments
from sideline_client import Space, Status
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Spaces

if hasattr(ALGORITHMS["ppo"], "Settings"):  # release 621deb4
    SETTINGS = {name: cast(Any, kind).Settings for name, kind in ALGORITHMS.items()}
    Trainer = importlib.import_module("sideline.learner.trainee").Trainee
else:
    SETTINGS = importlib.import_module("sideline.config.algorithms").SETTINGS
    Trainer = importlib.import_module("sideline.learner.training_policy").TrainingPolicy

NUMBERS = Space("box", (2,), low=(-1, -1), high=(1, 1), name="aim")
SPACES = {
    "vector": Space("box", (8,)),
    "camera": Space("box", (84, 84, 3), dtype="uint8", layout="image_hwc", low=(0,), high=(255,)),
    "continuous": NUMBERS,
    "discrete": Space("discrete", sizes=(4,)),
    "branches": Space("multi_discrete", (2,), sizes=(3, 4)),
    "hybrid": Space("dict", parts=(NUMBERS, Space("discrete", sizes=(4,), name="pick"))),
}
SEGMENT = 64  # steps
random = np.random.default_rng(0)


@functools.lru_cache(maxsize=1)
def trainer_for(work: str) -> Any:
    sees, acts, settings = json.loads(work)
    torch.manual_seed(0)
    checked = SETTINGS[settings["algo"]].model_validate(settings)
    config = Config.model_validate({"device": "cpu", "num_cpus": 1})
    return Trainer("policy", Spaces(SPACES[sees], SPACES[acts]), checked, config, None)


def played(trainer: Any) -> Segments:
    """Whole episodes of random play. As from real games, a batch has a few steps more than it must."""
    network = trainer.algorithm.network
    spaces, leaf = network.spaces, network.spaces.observation
    lengths = np.full(trainer.settings.batch_size // SEGMENT, SEGMENT + 1)
    lengths[-1] += random.integers(SEGMENT // 4)
    age = np.concatenate([np.arange(length) for length in lengths])
    size, learn = len(age), np.roll(age, -1) > 0
    episode = np.repeat(np.arange(len(lengths)), lengths) + trainer.iteration * len(lengths)
    choices = [random.integers(count, size=(size, 1)) for count in spaces.branches]
    legal = [
        (random.random((size, count)) < 0.7) | (np.arange(count) == chosen) | (len(choices) == 1)
        for count, chosen in zip(spaces.branches, choices, strict=True)
    ]
    numbers = random.normal(size=(size, spaces.continuous)).clip(-0.99, 0.99)
    blank = Codec(spaces, network.state_size).blank(size)
    rows = blank._replace(
        status=np.select([age == 0, learn], [Status.FIRST, Status.RUNNING], Status.TERMINATED).astype(
            np.uint8
        ),
        observations=(random.integers(256, size=(size, *leaf.shape), dtype=np.uint8).astype(leaf.dtype),),
        reward=random.random(size, np.float32),
        action=np.concatenate([numbers, *choices], 1, dtype=np.float32),
        mask=np.concatenate([blank.mask[:, :0], *legal], 1, dtype=np.uint8),
        logp=np.full(size, -1.3 * spaces.action.width, np.float32),
        has_state=(learn & (age % (network.state_interval or 1) == 0)).astype(blank.has_state.dtype),
    )
    return Segments(rows, episode, age, learn)


def iterate(trainer: Any) -> tuple[float, int]:
    """Its seconds and its gradient steps."""
    segments, steps = played(trainer), trainer.algorithm.optimizer.steps
    before, began = int(steps), time.process_time()
    trainer.learn(segments)
    return time.process_time() - began, int(steps) - before


def floor(trainer: Any) -> tuple[float, int]:
    """The arithmetic of an iteration's products, at the rate of a product that suits the processor."""
    from torch.utils.flop_counter import FlopCounterMode

    with (
        FlopCounterMode(display=False) as counter,
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
    ):
        _, steps = iterate(trainer)
    a, b, out = torch.randn(3, 256, 256)
    times = []
    for _ in range(10):
        began = time.process_time()
        for _ in range(10):
            torch.mm(a, b, out=out)
        times.append((time.process_time() - began) / 10)
    return counter.get_total_flops() / (2 * 256**3) * float(np.median(times)), steps


if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        kind, work = line.split(maxsplit=1)
        seconds, steps = (floor if kind == "floor" else iterate)(trainer_for(work))
        print(seconds / steps, flush=True)
