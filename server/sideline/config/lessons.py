"""Whether the run has the policies that its curricula are measured on."""

from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline_client.protocol.errors import SidelineError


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
