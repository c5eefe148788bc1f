"""Refuses the settings that are each valid, but cannot go together."""

from sideline.config.policy import PolicySettings
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline.config.unused import warn_of_unused
from sideline_client.protocol.errors import SidelineError


def check_config(config: Config, source: str) -> None:
    """Raise for what cannot work, and warn of what has no effect."""
    check_repeatable(config)
    _check_curricula(config, source)
    # A frozen server reads no setting of a policy but its checkpoint.
    named = {} if config.frozen else all_settings(config)
    if named:
        _check_measures(config, named)
        _check_self_play(config, named)
        _check_init_paths(config, named)
        game = config.game
        if any(each.eval_freq for each in named.values()) and not (game.env or game.env_fn or game.game):
            raise SidelineError(
                "eval_freq needs a game that `sideline train` can start again: a Python one, or a build. "
                "Otherwise, have the game mark some episodes as not for training."
            )
    warn_of_unused(config, named)


def check_repeatable(config: Config) -> None:
    if not config.repeatable:
        return
    if config.seed is None:
        raise SidelineError("--repeatable needs a seed. Add --seed.")
    game = config.game
    obstacles = (
        (game.realtime, "--realtime, since such a game does not wait for its turn"),
        (game.game and (game.num_envs or 1) > 1, "--num-envs above 1 for a build, since the copies race"),
        ((game.num_processes or 1) > 1, "--num-processes above 1, since the processes race"),
        (config.num_workers > 1, "--num-workers above 1, since the gateways race"),
        (config.ray, "--ray, since it picks the machine, and machines round differently"),
        (config.device in ("cuda", "mps"), f"--device {config.device}, since a GPU sums in any order"),
        (config.frozen, "--frozen, which trains nothing"),
    )
    if found := [reason for applies, reason in obstacles if applies]:
        raise SidelineError("\n".join(f"--repeatable cannot go with {reason}." for reason in found))


def _check_curricula(config: Config, source: str) -> None:
    known = dict.fromkeys([*config.policies, *(rule.policy for rule in config.mapping if rule.policy)])
    for name, parameter in config.parameters.items():
        learners: set[str] = set()
        for number, criterion in enumerate(parameter.criteria):
            if criterion.policy is not None and criterion.policy not in known:
                raise SidelineError(
                    f"{source}: lesson {number} of {name!r} is measured on {criterion.policy!r}, but the "
                    f"config names {', '.join(map(repr, known)) or 'no policy'}. Correct it, or list it."
                )
            measured = [criterion.policy] if criterion.policy else ["", *config.own_learners]
            learners.update(map(config.learner_of, measured))
        if len(learners) > 1:
            raise SidelineError(
                f"{source}: the lessons of {name!r} are measured on policies that own_learners sets apart. "
                "Give each `until` a policy, all on one learner."
            )


def _check_measures(config: Config, named: dict[str | None, PolicySettings]) -> None:
    """Refuse a lesson that nothing could end. `named` has the defaults under None, if they can apply."""
    for name, parameter in config.parameters.items():
        for number, criterion in enumerate(parameter.criteria):
            measured = [named.get(criterion.policy) or named[None]] if criterion.policy else named.values()
            training = [settings for settings in measured if not settings.frozen]
            if criterion.progress is not None and not any(each.stop_timesteps for each in training):
                lacking = "trains and has a stop_timesteps"
            elif criterion.elo is not None and not any(each.self_play for each in training):
                lacking = "trains and has self_play"
            elif not training:
                lacking = "trains"
            else:
                continue
            raise SidelineError(f"Lesson {number} of {name!r} must be measured on a policy that {lacking}.")


def _check_self_play(config: Config, named: dict[str | None, PolicySettings]) -> None:
    playing = [policy or "" for policy, own in named.items() if own.self_play and not own.frozen]
    playing += [policy for policy in config.own_learners if "" in playing and policy not in named]
    if len(set(map(config.learner_of, playing))) > 1:
        raise SidelineError("Policies with self_play take turns, so own_learners cannot set them apart.")


def _check_init_paths(config: Config, named: dict[str | None, PolicySettings]) -> None:
    """Starting afresh moves a run's checkpoints aside, so no policy could then start from them."""
    run = config.run_dir.resolve()
    for settings in () if config.restore else named.values():
        if (path := settings.init_path) and (
            path.resolve() == run or path.resolve().is_relative_to(run / "checkpoints")
        ):
            raise SidelineError(
                f"A run cannot start afresh from {path}, which is its own. Choose another --run-dir."
            )
