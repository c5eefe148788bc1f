"""What `POST /v1/policies/{id}/act` takes and gives, as JSON."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from sideline_client.policy import Policy
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Space

LARGEST_BATCH = 4096  # an answer can be thousands of times the size of its request
MOST_NUMBERS = 1 << 22  # that a batch may grow by, in its choices and states


def _sole(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


Number = Annotated[float, BeforeValidator(_sole)]
Flag = Annotated[bool, BeforeValidator(_sole)]
_FAIL_FAST = Field(fail_fast=True)  # or a list of a million wrong values would make a million errors
State = Annotated[list[Annotated[list[float], _FAIL_FAST]], _FAIL_FAST]
Mask = Annotated[list[bool], _FAIL_FAST]


class Single(BaseModel):
    """One agent's decision."""

    model_config = ConfigDict(extra="forbid")

    observation: Any = Field(
        description="As the game gives it: a number, nested lists, or an object for a dict space.",
        examples=[[0.02, -0.1, 0.03, 0.2]],
    )
    state: State | None = Field(None, description="From the last answer. None at an episode's start.")
    prev_action: Any = Field(None, description="Only if the game did not play the action that it was given.")
    prev_reward: Number | None = Field(None, description="Earned since the last action.")
    mask: Mask | None = Field(None, description="The branches' choices, end to end. True allows one.")
    explore: Flag = Field(False, description="Draw the action at random from the policy, not greedily.")

    def answer(self, policy: Policy) -> dict[str, Any]:
        action, state, info = policy.compute_single_action(
            self.observation, self.state, self.prev_action, self.prev_reward, self.explore, mask=self.mask
        )
        return {"action": action, "state": state, **info}


class Batch(BaseModel):
    """Many agents' decisions. Each list has an entry for each agent, which is as for one agent."""

    model_config = ConfigDict(extra="forbid")

    observations: list[Any] = Field(min_length=1, max_length=LARGEST_BATCH)
    states: Annotated[list[State | None], _FAIL_FAST] | None = None
    prev_actions: list[Any] | None = None
    prev_rewards: Annotated[list[Number], _FAIL_FAST] | None = None
    masks: Annotated[list[Mask], _FAIL_FAST] | None = None
    explore: Flag = False

    def answer(self, policy: Policy) -> dict[str, Any]:
        size, action_space = len(self.observations), policy.action_space
        for name, entries in self:
            if isinstance(entries, list) and len(entries) != size:
                raise SidelineError(f"Got {len(entries)} {name} for {size} observations.")
        if size > (most := _largest_batch(policy)):
            raise SidelineError(
                f"Got {size:,} observations, but this policy has so many choices or so large a state "
                f"that a batch may have {most:,}."
            )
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


def read_question(body: bytes | bytearray) -> Single | Batch:
    try:
        fields = from_json(body)
    except ValueError as error:
        raise SidelineError(f"The body: Invalid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise SidelineError("The body: Input should be an object.")
    kind: type[Single | Batch] = Batch if "observations" in fields else Single
    if unknown := fields.keys() - kind.model_fields.keys():  # pydantic would make an error of each
        raise SidelineError(f"{min(unknown):.200}: Extra inputs are not permitted.")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise SidelineError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None


def _largest_batch(policy: Policy) -> int:
    """One number in a request can stand for a choice among thousands, and `null` for a whole state."""
    choices = sum(sum(leaf.sizes) for leaf in policy.observation_space.leaves + policy.action_space.leaves)
    numbers = choices + policy.action_space.width + sum(map(len, policy.get_initial_state()))
    return max(MOST_NUMBERS // numbers, 1)


def _stack_states(states: Sequence[State | None], initial: list[Any]) -> list[Any]:
    given = [state or initial for state in states]
    if wrong := {len(state) for state in given} - {len(initial)}:
        raise SidelineError(f"Got a state of {wrong.pop()} arrays, but this policy's has {len(initial)}.")
    return list(zip(*given, strict=True))


def _unstack(space: Space, batch: Any, size: int) -> Any:
    return batch if isinstance(batch, np.ndarray) else [space.pick(batch, row) for row in range(size)]
