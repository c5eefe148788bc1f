"""Whether planted mistakes are named, sound games are left alone, and what that costs."""

from collections.abc import Mapping, Sequence
from typing import Any

from gymnasium import make

from benchmarks.findings.cases import HELD_OUT_PLANTED, HELD_OUT_SOUND, PLANTED, SOUND, Case
from benchmarks.findings.training import Trainer, train
from benchmarks.targets import Target

STEPS, SEED = 40_000, 1


def trained(case: Case) -> Trainer:
    return train(case.make, case.copies, case.settings | {"stop_timesteps": STEPS}, SEED, is_strict=True)


def naming(name: str, planted: Mapping[str, Sequence[Case]]) -> Target:
    def measure() -> tuple[str, bool]:
        levels = {
            f"{code} in {case.name}": trained(case).levels.get(code, "missed")
            for code, cases in planted.items()
            for case in cases
        }
        named = sum(level != "missed" for level in levels.values())
        others = "".join(f"; {what}: {level}" for what, level in levels.items() if level != "warning")
        return f"{named} of {len(levels)}{others}", named >= 0.9 * len(levels)

    return Target(name, f"90% are named at {STEPS:,} steps", measure)


def silence(name: str, cases: Sequence[Case]) -> Target:
    def measure() -> tuple[str, bool]:
        alarms = [f"{code} in {case.name}" for case in cases for code in trained(case).warned]
        return "; ".join([f"{len(alarms)} in {len(cases)} games", *alarms]), not alarms

    return Target(name, "no warning at any time", measure)


def cost(algo: str, steps: int, **settings: Any) -> Target:
    """A small game and network leave the findings the largest share."""

    def measure() -> tuple[str, bool]:
        trainer = train(
            lambda: make("CartPole-v1"), 32, {"algo": algo, "stop_timesteps": steps, **settings}, SEED
        )
        share = trainer.seconds["findings"] / trainer.seconds["learning"]
        return f"{share:.1%}, or {1e6 * trainer.seconds['findings'] / steps:.2f} µs a step", share < 0.03

    return Target(f"Cost, {algo}, over {steps:,} steps", "under 3% of the learner's processor time", measure)


TARGETS = [
    naming("Planted mistakes", PLANTED),
    silence("Sound games", SOUND),
    naming("Held-out mistakes", HELD_OUT_PLANTED),
    silence("Held-out sound games", HELD_OUT_SOUND),
    cost("ppo", 100_000),
    cost("impala", 300_000),
    cost("dqn", 20_000),
]
