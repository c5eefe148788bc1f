"""How sure a figure is. Every interval has 95% confidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

import numpy as np

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """One sample says nothing of its own spread, so it has no bounds."""

    mean: float
    low: float | None = None
    high: float | None = None

    def side_of(self, value: float) -> int:
        """1 if it is clearly above the value, -1 if clearly below, and 0 if that cannot be told."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > value) - (self.high < value)


def mean_of(samples: Sequence[float]) -> Estimate:
    """With Student's interval."""
    return _around(fmean(samples), [samples])


def difference(samples: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """Of the means, with Welch's interval, since the two need not be equally noisy."""
    return _around(fmean(samples) - fmean(baseline), [samples, baseline])


def share_of(count: int, total: int) -> Estimate:
    """With Wilson's interval, which holds also for none and for all."""
    z, share = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), count / total
    middle, margin = count + z**2 / 2, z * math.sqrt(count * (1 - share) + z**2 / 4)
    low, high = ((middle + side * margin) / (total + z**2) for side in (-1, 1))
    return Estimate(share, max(low, 0.0), min(high, 1.0))


def _around(mean: float, groups: Sequence[Sequence[float]]) -> Estimate:
    if min(map(len, groups)) < 2:
        return Estimate(mean)
    parts = [variance(group) / len(group) for group in groups]
    if not (total := sum(parts)):
        return Estimate(mean, mean, mean)
    degrees = 1 / sum(
        (part / total) ** 2 / (len(group) - 1) for part, group in zip(parts, groups, strict=True)
    )
    margin = _student(degrees) * math.sqrt(total)
    return Estimate(mean, mean - margin, mean + margin)


def _student(degrees: float) -> float:
    """The two-sided quantile. With t = sqrt(degrees) tan(angle), the density is a power of the cosine."""
    edges = np.linspace(0, np.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, edges[1:]))
