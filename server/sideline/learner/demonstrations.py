"""Where a policy's examples come from: the recordings that its settings name, and live play."""

import logging

from sideline.algorithms.imitation.examples import Examples
from sideline.config.policy import ImitationSettings, PolicySettings
from sideline.config.schema import Config
from sideline.demonstrations.format import Demonstration
from sideline.demonstrations.reading import demonstration_files, read_demonstrations
from sideline.policies.policy import Policy
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


def check_demonstrations(settings: PolicySettings, config: Config) -> Demonstration | None:
    """Refuse a bad file before any game has come. Returns what the policy can learn from with no game."""
    if settings.frozen:
        return None
    if gail := settings.rewards.gail:
        _recorded(gail, settings, config, None)
    cloned = _recorded(settings.cloning, settings, config, None) if settings.cloning else None
    return None if settings.needs_a_game else cloned


def supply(examples: Examples, policy: Policy, config: Config) -> None:
    if recorded := _recorded(examples.settings, policy.settings, config, policy.codec.spaces):
        examples.add_recording(recorded.shown)
        steps = f"{recorded.shown.steps:,}"
        log.info("Policy %r imitates %s steps from %s", policy.name, steps, examples.settings.demonstrations)
    if examples.settings.live_rows:
        policy.intake.watchers.append(examples)


def _recorded(
    imitation: ImitationSettings, settings: PolicySettings, config: Config, spaces: Spaces | None
) -> Demonstration | None:
    if (path := imitation.demonstrations) is None:
        return None
    if path == settings.record and not (path.exists() and demonstration_files(path)):
        return None  # this run is to make the first
    return read_demonstrations(path, spaces, config.game.image_order)
