"""What a rule is given, and the words in which it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sideline.config.policy import PolicySettings
from sideline.findings.evidence import Evidence
from sideline.findings.steps import Steps
from sideline_client.protocol.spaces import Array, Space, Spaces

PATIENCE = 34_000  # steps, before anything is made of what has not happened


class Sign(NamedTuple):
    """What a rule has found."""

    is_sure: bool | np.bool_
    """Whether no sound game that we know of looks like this."""
    evidence: str
    advice: str


Signs = Iterator[Sign]


class Role(NamedTuple):
    """A squad that some game has declared."""

    policy: str
    behavior: str
    team: int
    engine: str


class Words(NamedTuple):
    """Where a game does each thing, and how it does the last two."""

    observes: str
    acts: str
    pays: str
    ends: str
    limits: str
    can_truncate: bool = True


_PYTHON = "the observation that step() returns", "step()", "the reward that step() returns"
WORDS = {
    "unity": Words(
        "CollectObservations() or the sensor's component",
        "OnActionReceived()",
        "the calls of AddReward() and SetReward()",
        "call EndEpisode() at a win or a loss, and set the Agent's Max Step",
        "set the Agent's Max Step, or call EpisodeInterrupted() there in place of EndEpisode()",
    ),
    "godot": Words(
        "get_obs()",
        "set_action()",
        "get_reward()",
        "set done and needs_reset on the AIController at a win, a loss or a time limit",
        "add the time that is left to get_obs(), since every done counts as a true ending",
        can_truncate=False,
    ),
    "godot-addon": Words(
        "_observe()",
        "_act()",
        "the calls of add_reward()",
        "call end_episode() at a win or a loss, and set the agent's max_steps",
        "set the agent's max_steps, or call truncate_episode() there in place of end_episode()",
    ),
    "gymnasium": Words(
        *_PYTHON,
        "return terminated=True at a win or a loss, and wrap the game in gymnasium.wrappers.TimeLimit",
        "return truncated=True and terminated=False there, as gymnasium.wrappers.TimeLimit does",
    ),
    "pettingzoo": Words(
        "the observations that step() or observe() returns",
        "step()",
        "the rewards that step() sets",
        "set the agent's entry in terminations at a win or a loss, and in truncations at a time limit",
        "set the agent's entry in truncations there, and not in terminations",
    ),
    "": Words(
        "the code that fills the observation",
        "the code that applies the action",
        "the code that sets the reward",
        "send a TERMINATED row at a win or a loss, and a TRUNCATED one at a time limit",
        "send that row as TRUNCATED, and not as TERMINATED",
    ),
}


@dataclass(frozen=True)
class Case:
    policy: str
    spaces: Spaces
    settings: PolicySettings
    evidence: Evidence
    behaviors: tuple[str, ...] = ()
    engine: str = ""
    has_rivals: bool = False
    """Whether other teams or policies play too, so that its return is not its own doing alone."""

    @cached_property
    def sample(self) -> Steps | None:
        return Steps.concat(self.evidence.samples) if self.evidence.samples else None

    @property
    def words(self) -> Words:
        return WORDS.get(self.engine.removesuffix("-barracuda"), WORDS[""])

    @property
    def wants_rewards(self) -> bool:
        return self.settings.algo != "bc" and self.settings.rewards.game > 0


def named(kind: str, index: int, leaf: Space) -> str:
    return f"{kind} {index} ({leaf.name!r})" if leaf.name else f"{kind} {index}"


def numbered(places: Array, label: str) -> str:
    """As in "numbers 2 and 5 of sensor 0"."""
    *others, last = [*map(str, places[:6]), *[f"{len(places) - 6} more"] * (len(places) > 6)]
    return f"numbers {', '.join(others)} and {last} of {label}" if others else f"number {last} of {label}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0:.3g}"
