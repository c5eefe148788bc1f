"""Which policy plays a behavior and team."""

from fnmatch import fnmatchcase

from sideline.config.schema import Config, Rule
from sideline_client.protocol.errors import Mismatch


def deciding_rule(config: Config, behavior: str, team: int) -> Rule | None:
    for rule in config.mapping:
        # In a behavior's name, [ is just a character.
        if rule.team in (None, team) and fnmatchcase(behavior, rule.behavior.replace("[", "[[]")):
            return rule
    return None


def map_to_policy(config: Config, behavior: str, team: int) -> str:
    """The first rule that matches decides. With none, a behavior's policy bears its name."""
    if rule := deciding_rule(config, behavior, team):
        return rule.policy or behavior
    if behavior in config.policies or not (config.policies or config.mapping):
        return behavior
    # A config that lists its policies most likely means all of them, so this is a slip in a name.
    rules = (
        rule.behavior + ("" if rule.team is None else f" of team {rule.team}") for rule in config.mapping
    )
    known = ", ".join(map(repr, dict.fromkeys([*rules, *config.policies])))
    raise Mismatch(
        f"The game has behavior {behavior!r} (team {team}), but the config has only {known}. "
        "Correct the name, or add it under `policies` or `mapping`."
    )
