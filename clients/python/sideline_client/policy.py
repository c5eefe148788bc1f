"""A trained policy in your own program, with no server and no torch."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, find_checkpoint
from sideline_client.acting.masks import find_mask, stack_masks, unstack_masks
from sideline_client.paths import at_home
from sideline_client.protocol.checks import check_observations, check_rows
from sideline_client.protocol.columns import Array, as_column, shape_of, shown
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import Codec, Rows
from sideline_client.protocol.spaces import Space

State = list[Array]


class Policy:
    """Takes observations as the game gives them, and gives actions as the game takes them.

    It keeps nothing of an episode, so any number of agents and threads can share one. What an agent
    remembers is its state: give None at an episode's start, and then whatever the last call returned.

    Make one with `from_checkpoint`. The constructor is not public.
    """

    def __init__(self, actor: Actor) -> None:
        self._actor, self._spaces = actor, actor.spaces
        self._defaults = lru_cache(maxsize=4)(partial(_defaults, Codec(actor.spaces)))
        self._outputs = ["action", "logp", "dist_inputs"] + ["next_state"] * bool(actor.state_size)
        # The last action rides in the state, so that a caller cannot forget it.
        sizes = {"state": actor.state_size, "prev_action": actor.spaces.action.width}
        self._state_sizes = {name: size for name, size in sizes.items() if name in actor.inputs}

    @staticmethod
    def from_checkpoint(
        path: str | os.PathLike[str],
        policy_id: str | None = None,
        *,
        best: bool = False,
        seed: int | None = None,
    ) -> Policy:
        """`path` is a checkpoint, or a run: its newest is taken, or the one with the `best` return.

        `policy_id` is needed if the run has several policies. `seed` seeds exploration.
        """
        checkpoint = find_checkpoint(at_home(path), policy_id, best=best)
        return Policy(Actor(checkpoint.read(ACTOR), checkpoint.version, seed))

    @property
    def observation_space(self) -> Space:
        return self._spaces.observation

    @property
    def action_space(self) -> Space:
        return self._spaces.action

    def get_initial_state(self) -> State:
        """One agent's state at the start of an episode. It is an empty list if the policy has no memory."""
        return [np.zeros(size, np.float32) for size in self._state_sizes.values()]

    def compute_single_action(
        self,
        observation: Any,
        state: Sequence[ArrayLike] | None = None,
        prev_action: Any = None,
        prev_reward: float | None = None,
        explore: bool = False,
        *,
        mask: ArrayLike | None = None,
    ) -> tuple[Any, State, dict[str, Any]]:
        """The action, the next state, and a dict with `action_logp` and `action_dist_inputs`.

        `prev_action` is needed only if the game played another action than the one that it was given.
        In `mask`, True allows a choice. By default it is the observation's `action_mask`, if it has one.
        """
        action_space = self._spaces.action
        _check_state(state)
        actions, state, info = self.compute_actions(
            self._spaces.observation.stack([observation]),
            None if state is None else [[part] for part in state],  # type: ignore[misc]
            None if prev_action is None else action_space.stack([prev_action]),
            None if prev_reward is None else [prev_reward],
            explore,
            masks=stack_masks([mask], sum(self._spaces.branches)),
        )
        return action_space.pick(actions, 0), [part[0] for part in state], {k: v[0] for k, v in info.items()}

    def compute_actions(
        self,
        observations: Any,
        state: Sequence[ArrayLike] | None = None,
        prev_actions: Any = None,
        prev_rewards: ArrayLike | None = None,
        explore: bool = False,
        *,
        masks: ArrayLike | None = None,
    ) -> tuple[Any, State, dict[str, Array]]:
        """`compute_single_action` for many agents. Every array, in and out, has them along its first axis.

        To start one agent's episode afresh, set its row in each array of the state to zero.
        """
        actor, spaces = self._actor, self._spaces
        size = _count(spaces.observation.split(observations)[0])
        rows, no_noise = self._defaults(size)
        rows = rows._replace(observations=spaces.observation_columns(observations, size))
        if masks is None and spaces.branches and spaces.observation.kind == "dict":
            within = find_mask(spaces.observation.join(iter(rows.observations)), None)
            masks = None if within is None else stack_masks(unstack_masks(within), sum(spaces.branches))
        if masks is None and prev_rewards is None and prev_actions is None:
            check_observations(rows, spaces)
        else:
            rows = self._with_columns(rows, masks, prev_rewards, prev_actions)

        inputs = dict(zip(actor.observation_names, rows.observations, strict=True))
        inputs["mask"], inputs["prev_reward"] = rows.mask, rows.reward
        inputs["noise"] = actor.draw_noise(size) if explore else no_noise
        if state is not None or self._state_sizes:
            inputs |= self._recall(state, size)
        if prev_actions is not None:
            inputs["prev_action"] = rows.action
        if prev_rewards is None and "prev_reward" in actor.inputs and inputs["state"].any():
            raise SidelineError(
                "This policy was trained with --prev-reward. After an episode's first step, it needs "
                "prev_reward: what the agent has earned since its last action."
            )
        played, logp, dist_inputs, *memory = actor.run(inputs, self._outputs)
        if not math.isfinite(sum(logp.tolist())):
            raise SidelineError("The observation or the state has numbers so large that they overflow.")
        info = {"action_logp": logp, "action_dist_inputs": dist_inputs}
        return spaces.action_batch(played), [*memory, played][: len(self._state_sizes)], info

    def _with_columns(self, rows: Rows, masks: Any, rewards: Any, actions: Any) -> Rows:
        """The rows with whichever of these were given, all checked."""
        columns: dict[str, Any] = {}
        if masks is not None:
            columns["mask"] = as_column(masks, np.uint8, rows.mask.shape, "the mask")
        if rewards is not None:
            columns["reward"] = as_column(rewards, np.float32, (rows.size,), "prev_reward")
        if actions is not None:
            columns["action"] = self._spaces.action_column(actions, rows.size)
        rows = rows._replace(**columns)
        check_rows(rows, self._spaces, logged=actions is not None)
        return rows

    def _recall(self, state: Sequence[ArrayLike] | None, rows: int) -> dict[str, Array]:
        sizes = self._state_sizes
        _check_state(state)
        if state is None or not len(state):
            return {name: np.zeros((rows, size), np.float32) for name, size in sizes.items()}
        if len(state) != len(sizes):
            raise SidelineError(
                f"Got a state of {len(state)} arrays, but this policy's has {len(sizes)}. "
                "Leave it out at an episode's start, and then pass back the one that you were given."
            )
        return {
            name: _state_column(part, (rows, size))
            for part, (name, size) in zip(state, sizes.items(), strict=True)
        }


def _defaults(codec: Codec, size: int) -> tuple[Rows, Array]:
    """Rows that lack only their observations, and the noise that chooses greedily."""
    noise = np.zeros((size, codec.spaces.noise_width), np.float32)
    return codec.blank(size)._replace(agent=np.arange(size)), noise


def _count(batch: Any) -> int:
    try:
        return len(batch)
    except TypeError:
        raise SidelineError(f"Expected a batch of observations, but got {shown(batch)}.") from None


def _check_state(state: Any) -> None:
    if state is not None and not shape_of(state):
        raise SidelineError(f"Expected the last call's state, a list of arrays, but got {shown(state)}.")


def _state_column(value: ArrayLike, shape: tuple[int, int]) -> Array:
    column = as_column(value, np.float32, shape, "the state")
    if not (finite := np.isfinite(column)).all():
        raise SidelineError(f"Got {column[~finite][0]} in the state, but expected finite numbers.")
    return column
