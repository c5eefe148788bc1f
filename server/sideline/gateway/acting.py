"""What `POST /v1/policies/{id}/act` takes and gives, as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sideline_client.errors import SidelineError
from sideline_client.policy import Policy
from sideline_client.protocol.spaces import Space

State = list[list[float]]
LARGEST_BATCH = 4096  # an answer can be thousands of times the size of its request


class Single(BaseModel):
    """One agent's decision."""

    model_config = ConfigDict(extra="forbid")

    observation: Any = Field(
        description="As the game gives it: a number, nested lists, or an object for a dict space.",
        examples=[[0.02, -0.1, 0.03, 0.2]],
    )
    state: State | None = Field(None, description="From the last answer. None at an episode's start.")
    prev_action: Any = Field(None, description="Only if the game did not play the action that it was given.")
    prev_reward: float | None = Field(None, description="Earned since the last action.")
    mask: list[bool] | None = Field(None, description="The branches' choices, end to end. True allows one.")
    explore: bool = Field(False, description="Draw the action at random from the policy, not greedily.")

    def answer(self, policy: Policy) -> dict[str, Any]:
        action, state, info = policy.compute_single_action(
            self.observation, self.state, self.prev_action, self.prev_reward, self.explore, mask=self.mask
        )
        return {"action": action, "state": state, **info}


class Batch(BaseModel):
    """Many agents' decisions. Each list has an entry for each agent, which is as for one agent."""

    model_config = ConfigDict(extra="forbid")

    observations: list[Any] = Field(min_length=1, max_length=LARGEST_BATCH)
    states: list[State | None] | None = None
    prev_actions: list[Any] | None = None
    prev_rewards: list[float] | None = None
    masks: list[list[bool]] | None = None
    explore: bool = False

    def answer(self, policy: Policy) -> dict[str, Any]:
        size, action_space = len(self.observations), policy.action_space
        for name, entries in self:
            if isinstance(entries, list) and len(entries) != size:
                raise SidelineError(f"Got {len(entries)} {name} for {size} observations.")
        actions, state, info = policy.compute_actions(
            policy.observation_space.stack(self.observations),
            _stack_states(self.states, policy.get_initial_state()) if self.states else None,
            action_space.stack(self.prev_actions) if self.prev_actions else None,
            self.prev_rewards,
            self.explore,
            masks=self.masks,
        )
        states = [[part[row] for part in state] for row in range(size)]
        return {"actions": _unstack(action_space, actions, size), "states": states, **info}


class SingleAnswer(BaseModel):
    action: Any = Field(description="Ready to play.")
    state: State = Field(description="For the agent's next request. Empty if the policy has no memory.")
    action_logp: float
    action_dist_inputs: list[float]
    version: int = Field(description="Of the weights that chose.")


class BatchAnswer(BaseModel):
    actions: list[Any]
    states: list[State]
    action_logp: list[float]
    action_dist_inputs: list[list[float]]
    version: int


def _stack_states(states: Sequence[State | None], initial: list[Any]) -> list[Any]:
    given = [state or initial for state in states]
    if wrong := {len(state) for state in given} - {len(initial)}:
        raise SidelineError(f"Got a state of {wrong.pop()} arrays, but this policy's has {len(initial)}.")
    return list(zip(*given, strict=True))


def _unstack(space: Space, batch: Any, size: int) -> Any:
    return batch if isinstance(batch, np.ndarray) else [space.pick(batch, row) for row in range(size)]
