"""The values that the server's config sets for the game's own code."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from sideline_client.protocol import sideline_pb2 as pb


class Parameters(Mapping[str, float]):
    """A view that follows the server. Each read of a parameter that has a sampler is a new draw."""

    def __init__(self, settings: Callable[[], pb.Settings], seed: int | None) -> None:
        self.settings = settings
        (stream,) = np.random.SeedSequence(seed).spawn(1)  # not the actor's
        self.random = np.random.default_rng(stream)

    def __getitem__(self, name: str) -> float:
        settings = self.settings()
        if name in settings.samplers:
            return _draw(settings.samplers[name], self.random)
        if name not in settings.parameters:  # a protobuf map would add it
            raise KeyError(name)
        return settings.parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.settings().parameters))

    def __len__(self) -> int:
        return len(self.settings().parameters)

    def __repr__(self) -> str:
        return repr(dict(self))


def _draw(sampler: pb.Sampler, random: np.random.Generator) -> float:
    if not sampler.ranges:
        return float(random.normal(sampler.mean, sampler.deviation))
    ranges = np.reshape(sampler.ranges, (-1, 2))
    lengths = ranges[:, 1] - ranges[:, 0]
    chosen = random.choice(len(ranges), p=lengths / lengths.sum() if lengths.any() else None)
    return float(random.uniform(*ranges[chosen]))
