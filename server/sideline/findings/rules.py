"""From a policy's evidence to its findings."""

from sideline.findings import observations, returns
from sideline.findings.case import Case
from sideline.findings.report import Finding

MOST_SIGNS = 4  # in one message

# Each has its code for a name. A cause comes before what it causes.
RULES = (
    returns.no_reward,
    returns.no_endings,
    observations.constant_observation,
    observations.drifting_observation,
    observations.unscaled_observation,
    returns.reward_outlier,
    observations.action_ignored,
    returns.time_limit_as_ending,
    returns.rewarded_for_quitting,
    returns.stopped_exploring,
    returns.collapsed,
)


def judge(case: Case) -> list[Finding]:
    """At most one for each code, with the warnings first."""
    who = (
        f"Behavior {' and '.join(map(repr, case.behaviors))}" if case.behaviors else f"Policy {case.policy!r}"
    )
    findings = []
    for rule in RULES:
        if signs := sorted(rule(case), key=lambda sign: not sign.is_sure):
            told = signs[:MOST_SIGNS]
            sentences = [sign.evidence[0].upper() + sign.evidence[1:] for sign in told]
            sentences += [f"So it is with {len(signs) - len(told)} more."] * (len(signs) > len(told))
            message = " ".join([f"{who}:", *sentences, *dict.fromkeys(sign.advice for sign in told)])
            findings.append(
                Finding(
                    code=rule.__name__,
                    level="warning" if signs[0].is_sure else "note",
                    policy=case.policy,
                    message=message,
                )
            )
    return sorted(findings, key=lambda finding: finding.level != "warning")
