"""Where a policy's examples come from: the recordings that its settings name, and live play."""

import logging

from sideline.algorithms.assembly import examples_of
from sideline.algorithms.off_policy import OffPolicy
from sideline.config.algorithms import ReplaySettings, ReplaySize
from sideline.config.policy import ImitationSettings, PolicySettings
from sideline.config.schema import Config
from sideline.demonstrations.format import Demonstration
from sideline.demonstrations.reading import demonstration_files, read_demonstrations
from sideline.learner.training_policy import TrainingPolicy
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


def check_demonstrations(settings: PolicySettings, config: Config) -> Demonstration | None:
    """Refuse a bad file before any game has come. Returns what the policy can learn from with no game."""
    if settings.frozen:
        return None
    if gail := settings.rewards.gail:
        _recorded(gail, settings, config, None)
    if isinstance(settings, ReplaySettings):
        _recorded(settings.replay, settings, config, None)
    cloned = _recorded(settings.cloning, settings, config, None) if settings.cloning else None
    return None if settings.needs_a_game else cloned


def supply(policy: TrainingPolicy, config: Config) -> None:
    """Give its recordings to each part of a policy that learns from them."""
    algorithm, spaces = policy.algorithm, policy.codec.spaces
    for examples in examples_of(algorithm):
        if recorded := _recorded(examples.settings, policy.settings, config, spaces):
            examples.add_recording(recorded.shown)
            steps = f"{recorded.shown.steps:,}"
            log.info(
                "Policy %r imitates %s steps from %s", policy.name, steps, examples.settings.demonstrations
            )
        if examples.settings.live_rows:
            policy.intake.watchers.append(examples)
    if not isinstance(algorithm, OffPolicy) or not (path := algorithm.settings.replay.demonstrations):
        return
    if len(algorithm.replay.ring):
        log.info("Policy %r has its replay back, so %s is not added to it.", policy.name, path)
    elif recorded := _recorded(algorithm.settings.replay, policy.settings, config, spaces):
        algorithm.add_recording(recorded.shown)
        log.info(
            "Policy %r has %s steps from %s in its replay.", policy.name, f"{recorded.shown.steps:,}", path
        )


def _recorded(
    imitation: ImitationSettings | ReplaySize, settings: PolicySettings, config: Config, spaces: Spaces | None
) -> Demonstration | None:
    if (path := imitation.demonstrations) is None:
        return None
    if path == settings.record and not (path.exists() and demonstration_files(path)):
        return None  # this run is to make the first
    return read_demonstrations(path, spaces, config.game.image_order)
