"""Names the settings that are written, but have no effect because of others."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from sideline.config.mapping import deciding_rule
from sideline.config.policy import PolicySettings
from sideline.config.schema import Config, Limits, Rule

log = logging.getLogger("sideline")

_READ_WHEN_FROZEN = {"frozen", "checkpoint", "record", "return_window"}
_READ_WHEN_UNTRAINED = {
    "algo",
    "network",
    "modules",
    "memory",
    "dueling",
    "epsilon",
    "init_path",
    "init_match",
}
_ANYTHING = "\0"  # a character that only a pattern matches


def warn_of_unused(config: Config, named: Mapping[str | None, PolicySettings]) -> None:
    of_run = (*_of_server(config), *_of_mapping(config), *_of_lessons(config))
    for sentence in (*_of_policies(config, named), *of_run):
        log.warning("%s", sentence)


def _of_policies(config: Config, named: Mapping[str | None, PolicySettings]) -> Iterator[str]:
    """A key of `defaults` is named only if no policy has a use for it. `named` has the others under None."""
    unused = {name: _of_policy(settings) for name, settings in named.items()}
    found: dict[tuple[str, str], list[str]] = {}
    for name, reasons in unused.items():
        for key, reason in reasons.items():
            if name and _at(config.policies[name], key) is not None:
                found.setdefault((f"Policy {name!r}", reason), []).append(key)
            elif _at(config.defaults, key) is not None and all(key in other for other in unused.values()):
                found.setdefault(("defaults", reason), []).append(key)
    for (source, reason), keys in found.items():
        yield f"{source}: {_no_effect(list(dict.fromkeys(keys)), reason)}"


def _of_policy(settings: PolicySettings) -> dict[str, str]:
    """Each unused key's reason. One at its default is left out, since --dry-run writes them all."""
    given, usual = settings.model_dump(), type(settings)(algo=settings.algo).model_dump()
    kind = settings.memory.kind
    reasons: dict[str, str] = {}
    if kind != "attention":
        keys = ["memory.window", "memory.layers", "memory.heads"]
        keys += ["memory.size", "memory.sequence_length"] if kind == "none" else []
        reasons |= dict.fromkeys(keys, f"memory.kind is {kind}")
    if kind != "lstm":
        reasons["burn_in"] = f"memory.kind is {kind}"
    if not settings.eval_freq:
        reasons["eval_episodes"] = "there is no eval_freq"
    if not given.get("priority"):
        reasons["priority_correction"] = "priority is 0"
    if settings.algo == "bc":
        reasons["gamma"] = "bc learns from no reward"
    if settings.frozen:
        read = _READ_WHEN_FROZEN if settings.checkpoint else _READ_WHEN_FROZEN | _READ_WHEN_UNTRAINED
        reason = "a frozen policy " + ("plays its checkpoint" if settings.checkpoint else "does not train")
        reasons = {key: why for key, why in reasons.items() if key.split(".")[0] in read}
        reasons |= dict.fromkeys((key for key in given if key not in read), reason)
    return {key: reason for key, reason in reasons.items() if _at(given, key) != _at(usual, key)}


def _of_server(config: Config) -> Iterator[str]:
    if config.http_port is None and config.limits.http_body_bytes != Limits().http_body_bytes:
        yield _no_effect(["limits.http_body_bytes"], "there is no http_port")
    if config.http_port is None and config.security.origins:
        yield _no_effect(["security.origins"], "there is no http_port")
    if config.frozen:
        training = config.model_dump(
            include={"restore", "device", "num_cpus", "own_learners"}, exclude_defaults=True
        )
        for own in (config.defaults, *config.policies.values()):
            training |= {
                key: value for key, value in own.items() if value and key not in ("checkpoint", "frozen")
            }
        if training:
            yield _no_effect(list(training), "a frozen server only plays checkpoints")


def _of_mapping(config: Config) -> Iterator[str]:
    teams = {rule.team for rule in config.mapping if rule.team is not None}
    teams.add(other_team := max(teams, default=0) + 1)  # stands for all that no rule names

    def is_reached(rule: Rule) -> bool:
        names = [rule.behavior.replace("?", _ANYTHING).replace("*", _ANYTHING * count) for count in (0, 9)]
        team = other_team if rule.team is None else rule.team
        return any(deciding_rule(config, name, team) is rule for name in names)

    given = set()
    for number, rule in enumerate(config.mapping):
        if is_reached(rule):
            given.add(rule.policy)
        else:
            yield _no_effect([f"mapping.{number}"], f"an earlier rule matches {rule.behavior!r} first")
    if config.frozen:  # the run's own mapping may apply, and HTTP asks for a policy by its name
        return
    for name in dict.fromkeys([*config.policies, *config.own_learners]):
        rules = (deciding_rule(config, name, team) for team in teams)
        is_open = name in config.policies or not (config.policies or config.mapping)
        if name not in given and not any(rule.policy is None if rule else is_open for rule in rules):
            yield f"No game can reach the policy {name!r}, since no behavior is mapped to it."


def _of_lessons(config: Config) -> Iterator[str]:
    for name, parameter in config.parameters.items():
        if parameter.lessons and parameter.lessons[-1].reset:
            yield _no_effect([f"`reset` in the last lesson of {name!r}"], "that lesson never ends")


def _no_effect(keys: list[str], reason: str) -> str:
    return f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect: {reason}."


def _at(document: Any, key: str) -> Any:
    for name in key.split("."):
        document = document.get(name) if isinstance(document, Mapping) else None
    return document
