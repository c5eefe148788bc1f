"""The algorithms. To add one, write its module and give it a line here."""

from sideline.algorithms import ppo
from sideline.algorithms.algorithm import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    "ppo": ppo.Ppo,
}
