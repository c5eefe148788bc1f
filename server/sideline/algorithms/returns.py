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


def vtrace(
    rewards: Tensor, discounts: Tensor, values: Tensor, ratios: Tensor, learn: Tensor, lam: float
) -> tuple[Tensor, Tensor]:
    """V-trace (Espeholt et al., 2018), with both ratios truncated at 1.

    `ratios` are each action's probability now, over its probability when it was chosen. Gives the values'
    targets, and the advantages before their own step's ratio is applied.
    """
    weights, errors = ratios.clamp(max=1), td_errors(rewards, discounts, values, learn)
    onward = lam * discounts * learn
    corrections = accumulate(weights * errors, weights * onward)
    return values + corrections, errors + onward * corrections.roll(-1)


def standardize(advantages: Tensor, learn: Tensor) -> Tensor:
    """Shifted and scaled to a mean of 0 and a deviation of 1, over the rows that are learned from."""
    deviation, mean = torch.std_mean(advantages[learn], correction=0)
    return (advantages - mean) / (deviation + 1e-8)


def n_step(rewards: Tensor, discounts: Tensor, learn: Tensor, n: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each row: the discounted sum of n rewards, the discount on what follows, and the row where it does.

    The sum stops short at a row that is not learned.
    """
    rewards, discounts = torch.where(learn, rewards, 0), torch.where(learn, discounts, 1)
    total, discount = torch.zeros_like(rewards), torch.ones_like(rewards)
    row = torch.arange(len(rewards), device=rewards.device)
    for _ in range(n):
        total, discount, row = total + discount * rewards[row], discount * discounts[row], row + learn[row]
    return total, discount, row
