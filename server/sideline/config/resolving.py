"""A policy's settings, checked against its algorithm."""

from sideline.config.algorithms import SETTINGS
from sideline.config.documents import Document, merge, validate
from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline_client.protocol.errors import SidelineError


def policy_document(config: Config, policy: str | None) -> Document:
    """One policy's settings as written, over the defaults."""
    own = config.policies.get(policy, {}) if policy else {}
    written = {key: value for key, value in own.items() if value is not None}
    return merge(config.defaults, written, {"frozen": True} if config.frozen else {})


def algo_of(config: Config, policy: str | None) -> str:
    return str(policy_document(config, policy).get("algo") or "ppo").lower()


def policy_settings(config: Config, policy: str | None) -> PolicySettings:
    """The settings of this policy. With None, those of one that the config does not name."""
    document = policy_document(config, policy)
    source = f"Policy {policy!r}" if policy in config.policies else "defaults"
    algo = algo_of(config, policy)
    if algo not in SETTINGS:
        raise SidelineError(
            f"{source}: algo is {document['algo']!r}, but must be one of: {', '.join(SETTINGS)}."
        )
    return validate(SETTINGS[algo], document, source)


def all_settings(config: Config) -> dict[str | None, PolicySettings]:
    """The settings of every policy that the config names, and the defaults if any other can arise."""
    others = not config.policies or any(rule.policy not in config.policies for rule in config.mapping)
    return {policy: policy_settings(config, policy) for policy in [*[None] * others, *config.policies]}
