"""Where the curricula stand, and whether the run has the policies that they are measured on."""

from collections.abc import Iterable

from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline.link_pb2 import Publication
from sideline_client.errors import SidelineError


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


def check_curricula(config: Config, source: str) -> None:
    known = dict.fromkeys([*config.policies, *(rule.policy for rule in config.mapping if rule.policy)])
    for name, parameter in config.parameters.items():
        learners: set[str] = set()
        for number, criterion in enumerate(parameter.criteria):
            if criterion.policy is not None and criterion.policy not in known:
                raise SidelineError(
                    f"{source}: lesson {number} of {name!r} is measured on {criterion.policy!r}, but the "
                    f"config names {', '.join(map(repr, known)) or 'no policy'}. Correct it, or list it."
                )
            judges = [criterion.policy] if criterion.policy else ["", *config.own_learners]
            learners.update(map(config.learner_of, judges))
        if len(learners) > 1:
            raise SidelineError(
                f"{source}: the lessons of {name!r} are measured on policies that own_learners sets apart. "
                "Give each `until` a policy, all on one learner."
            )


def check_measures(config: Config, named: dict[str | None, PolicySettings]) -> None:
    """Refuse a lesson that nothing could end. `named` has the defaults under None, if they can apply."""
    if config.frozen:  # it only plays the lesson that was reached
        return
    for name, parameter in config.parameters.items():
        for number, criterion in enumerate(parameter.criteria):
            judges = [named.get(criterion.policy) or named[None]] if criterion.policy else named.values()
            training = [settings for settings in judges if not settings.frozen]
            if criterion.progress is not None and not any(each.stop_timesteps for each in training):
                lacking = "trains and has a stop_timesteps"
            elif criterion.elo is not None and not any(each.self_play for each in training):
                lacking = "trains and has self_play"
            elif not training:
                lacking = "trains"
            else:
                continue
            raise SidelineError(f"Lesson {number} of {name!r} must be measured on a policy that {lacking}.")
