"""Returns and advantages, as pure functions over rows laid out as in `Segments`.

Every argument is [N]. Row i + 1 holds the outcome of row i wherever learn[i] is set. A discount is 0 after a
true ending and gamma after any other step, so a time limit bootstraps with no flag of its own.
"""

import torch
from torch import Tensor


def accumulate(terms: Tensor, factors: Tensor) -> Tensor:
    """Solve x[i] = terms[i] + factors[i] * x[i + 1], with x[N] = 0, in log2(N) passes over the rows."""
    total, factors, reach = terms.clone(), factors.clone(), 1
    while reach < len(total) and factors[:-reach].any():
        total[:-reach] += factors[:-reach] * total[reach:]
        factors[:-reach] = factors[:-reach] * factors[reach:]
        reach *= 2
    return total


def td_errors(rewards: Tensor, discounts: Tensor, values: Tensor, learn: Tensor) -> Tensor:
    """One-step errors, and 0 in the rows that are not learned from."""
    return torch.where(learn, rewards + discounts * values.roll(-1) - values, 0)


def gae(rewards: Tensor, discounts: Tensor, values: Tensor, learn: Tensor, lam: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016). A trace stops at a row that is not learned."""
    return accumulate(td_errors(rewards, discounts, values, learn), lam * discounts * learn)
