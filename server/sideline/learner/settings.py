"""A policy's settings, checked against its algorithm."""

from sideline.algorithms import ALGORITHMS
from sideline.config.documents import validate
from sideline.config.loading import policy_document
from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline_client.errors import SidelineError


def policy_settings(config: Config, policy: str | None) -> PolicySettings:
    """The settings of this policy. With None, those of one that the config does not name."""
    document = policy_document(config, policy)
    source = f"Policy {policy!r}" if policy in config.policies else "defaults"
    algo = str(document.get("algo") or "ppo").lower()
    if algo not in ALGORITHMS:
        raise SidelineError(
            f"{source}: algo is {document['algo']!r}, but must be one of: {', '.join(ALGORITHMS)}."
        )
    return validate(ALGORITHMS[algo].Settings, document, source)


def all_settings(config: Config) -> dict[str | None, PolicySettings]:
    """The settings of every policy that the config names, and the defaults if any other can arise."""
    others = not config.policies or any(rule.policy not in config.policies for rule in config.mapping)
    return {policy: policy_settings(config, policy) for policy in [*[None] * others, *config.policies]}
