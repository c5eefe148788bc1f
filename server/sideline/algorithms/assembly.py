"""Making a policy's algorithm, with the reward signals and the cloning that its settings add."""

import logging

import torch

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.effects import without_effect
from sideline.algorithms.imitation.cloning import Cloning
from sideline.algorithms.imitation.examples import Examples
from sideline.algorithms.imitation.gail import Gail
from sideline.algorithms.off_policy import OffPolicy
from sideline.algorithms.rewards.curiosity import Curiosity
from sideline.algorithms.rewards.rnd import Rnd
from sideline.algorithms.rewards.signal import Signal
from sideline.algorithms.sizing import Sketch, check_memory
from sideline.config.policy import PolicySettings
from sideline.config.schema import Limits
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")

SIGNALS: dict[str, type[Signal]] = {"curiosity": Curiosity, "rnd": Rnd, "gail": Gail}
ADDITIONS = ("cloning.", *(f"rewards.{name}." for name in SIGNALS))  # how their keys in a `state_dict` start


def assemble(spaces: Spaces, settings: PolicySettings) -> Algorithm:
    """It opens no file. The additions come after the constructor, so no algorithm's optimiser holds them."""
    algorithm = ALGORITHMS[settings.algo](spaces, settings)
    for name, kind in SIGNALS.items():
        if own := getattr(settings.rewards, name):
            signal = kind(spaces, own)
            signal.rows_at_once = min(signal.rows_at_once, algorithm.network.rows_at_once)
            if isinstance(signal, Gail) and isinstance(algorithm, OffPolicy):
                signal.own_play = algorithm.replay.as_many_as
            algorithm.rewards.add_module(name, signal)
    if settings.cloning:
        algorithm.cloning = Cloning(algorithm.network, settings, settings.cloning)
    return algorithm


def assemble_within(limits: Limits, name: str, spaces: Spaces, settings: PolicySettings) -> Algorithm:
    """For a policy that is to train. What is too large raises `LimitError` before it is allocated."""
    with torch.random.fork_rng(devices=[]), Sketch(name, limits) as sketch:
        check_memory(assemble(spaces, settings), settings, sketch)
    for remark in without_effect(spaces, settings):
        log.warning("Policy %r: %s", name, remark)
    return assemble(spaces, settings)


def examples_of(algorithm: Algorithm) -> list[Examples]:
    """What its imitating parts learn from, for the learner to fill."""
    return [part.examples for part in algorithm.modules() if isinstance(part, Cloning | Gail)]
