"""Where the curricula stand."""

from collections.abc import Iterable

from sideline.config.schema import Config
from sideline.processes.link_pb2 import Publication


def lessons_reached(config: Config, publications: Iterable[Publication]) -> dict[str, int]:
    """A lesson is part of the version that reached it, and so is saved, lost and served with that version."""
    own = [each for each in publications if not _is_borrowed(config, each.policy)]
    return {
        name: min(max((each.lessons.get(name, 0) for each in own), default=0), len(parameter.criteria))
        for name, parameter in config.parameters.items()
        if parameter.lessons
    }


def _is_borrowed(config: Config, policy: str) -> bool:
    """`eval` names checkpoints too, but they are the run's own."""
    source = config.checkpoint_of(policy)
    return source is not None and not source.absolute().is_relative_to(config.run_dir.absolute())
