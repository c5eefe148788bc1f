"""Making a policy's algorithm, with the reward signals and the cloning that its settings add."""

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.imitation.cloning import Cloning
from sideline.algorithms.imitation.examples import Examples
from sideline.algorithms.imitation.gail import Gail
from sideline.algorithms.rewards.curiosity import Curiosity
from sideline.algorithms.rewards.rnd import Rnd
from sideline.algorithms.rewards.signal import Signal
from sideline.config.policy import PolicySettings
from sideline_client.protocol.spaces import Spaces

SIGNALS: dict[str, type[Signal]] = {"curiosity": Curiosity, "rnd": Rnd, "gail": Gail}
ADDITIONS = ("cloning.", *(f"rewards.{name}." for name in SIGNALS))  # how their keys in a `state_dict` start


def assemble(spaces: Spaces, settings: PolicySettings) -> Algorithm:
    """It opens no file. The additions come after the constructor, so no algorithm's optimiser holds them."""
    algorithm = ALGORITHMS[settings.algo](spaces, settings)
    for name, kind in SIGNALS.items():
        if own := getattr(settings.rewards, name):
            algorithm.rewards.add_module(name, kind(spaces, own))
    if settings.cloning:
        algorithm.cloning = Cloning(algorithm.network, settings, settings.cloning)
    return algorithm


def examples_of(algorithm: Algorithm) -> list[Examples]:
    """What its imitating parts learn from, for the learner to fill."""
    return [part.examples for part in algorithm.modules() if isinstance(part, Cloning | Gail)]
