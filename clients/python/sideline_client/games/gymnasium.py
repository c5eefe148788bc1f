"""Playing a Gymnasium vector environment, in any of its autoreset modes."""

from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from sideline_client.client import Client
from sideline_client.games.masks import find_mask
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED
from sideline_client.protocol.spaces import Array, Space
from sideline_client.squad import Tick


def play_gymnasium(client: Client, envs: VectorEnv[Any, Any, Any], seed: int | None) -> NoReturn:
    squad = client.declare(envs.single_observation_space, envs.single_action_space)
    space, count = squad.spaces.observation, envs.num_envs
    mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    agents, status, rewards = np.arange(count), np.full(count, FIRST, np.uint8), np.zeros(count)
    observations, info = envs.reset(seed=seed)
    actions = squad.spaces.action_batch(np.zeros((count, squad.spaces.action.width)))
    endings: Tick | None = None
    while True:
        tick = Tick(agents, status, rewards, observations, masks=_masks(observations, info))
        chosen = client.step({squad: _after(endings, tick, space) if endings else tick})[squad]
        # A copy that has just ended resets at its next step, and ignores its action.
        acting = status <= FIRST
        actions = chosen if acting.all() else _overwrite(actions, acting, chosen, squad.spaces.action)

        observations, rewards, terminated, truncated, info = envs.step(actions)
        status = np.where(acting, RUNNING, FIRST).astype(np.uint8)
        status[truncated], status[terminated] = TRUNCATED, TERMINATED
        endings, done = None, terminated | truncated
        if mode != AutoresetMode.NEXT_STEP and done.any():
            if mode == AutoresetMode.SAME_STEP:
                final = space.stack(list(info["final_obs"][done]))
            else:
                final, earlier_info = space.pick(observations, done), info
                observations, info = envs.reset(options={"reset_mask": done})
                if "action_mask" in info:  # a reset says nothing of the copies that play on
                    info["action_mask"][~done] = earlier_info["action_mask"][~done]
            endings = Tick(agents[done], status[done], rewards[done], final)
            status[done] = FIRST


def _masks(observations: Any, info: dict[str, Any]) -> Array | None:
    given = info.get("_action_mask")
    if given is None:
        return find_mask(observations, info)
    masks = info["action_mask"]
    if masks.dtype == object:  # Gymnasium stacks only arrays, not a tuple of them or a list
        rows = [find_mask(None, {"action_mask": mask}) for mask in masks]
        width = next(len(row) for row in rows if row is not None)
        return np.array([np.ones(width) if row is None else row for row in rows])
    # The copies that gave no mask have zeros.
    return np.where(masks.any(axis=1, keepdims=True) | given[:, None], masks, 1)


def _overwrite(batch: Any, rows: Array, values: Any, space: Space) -> Any:
    leaves = [np.array(leaf) for leaf in space.split(batch)]
    for leaf, new in zip(leaves, space.split(values), strict=True):
        leaf[rows] = new
    return space.join(iter(leaves))


def _after(endings: Tick, tick: Tick, space: Space) -> Tick:
    """The ending rows, and then a row for every copy."""
    pairs = zip(space.split(endings.observations), space.split(tick.observations), strict=True)
    return Tick(
        np.append(endings.agents, tick.agents),
        np.append(endings.status, tick.status),
        np.append(endings.rewards, tick.rewards),
        space.join(np.concatenate(pair) for pair in pairs),
        masks=None if tick.masks is None else np.pad(tick.masks, ((np.size(endings.agents), 0), (0, 0))),
    )
