"""The algorithms. To add one, write its module and give it a line here and in config/algorithms.py."""

from sideline.algorithms import bc, dqn, frugal, impala, poca, ppo, sac
from sideline.algorithms.algorithm import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    "ppo": ppo.Ppo,
    "dqn": dqn.Dqn,
    "impala": impala.Impala,
    "sac": sac.Sac,
    "poca": poca.Poca,
    "bc": bc.Bc,
    "frugal": frugal.Frugal,
}
