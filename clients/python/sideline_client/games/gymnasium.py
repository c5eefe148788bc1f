"""Playing a Gymnasium vector environment, in any of its autoreset modes."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from sideline_client.acting.masks import KEY, find_mask, stack_masks, unstack_masks
from sideline_client.acting.squad import Tick
from sideline_client.client import Client
from sideline_client.games.copies import results_of
from sideline_client.protocol.columns import Array, as_column
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED
from sideline_client.protocol.spaces import Space, Spaces


def play_gymnasium(client: Client, envs: VectorEnv[Any, Any, Any], seed: int | None) -> NoReturn:
    squad = client.declare(envs.single_observation_space, envs.single_action_space, engine="gymnasium")
    spaces, count = squad.spaces, envs.num_envs
    mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    agents, status, rewards = np.arange(count), np.full(count, FIRST, np.uint8), np.zeros(count)
    observations, info = results_of("reset", envs.reset(seed=seed))
    observations, masks = _seen(spaces, observations, _by_copy(info, KEY, count))
    actions = spaces.action_batch(np.zeros((count, spaces.action.width)))
    endings: Tick | None = None
    while True:
        tick = Tick(agents, status, rewards, observations, masks=masks)
        chosen = client.step({squad: _after(endings, tick, spaces) if endings else tick})[squad]
        # A copy that has just ended resets at its next step, and ignores its action.
        acting = status <= FIRST
        actions = chosen if acting.all() else _overwrite(actions, acting, chosen, spaces.action)

        observations, rewards, terminated, truncated, info = results_of("step", envs.step(actions))
        rewards = as_column(rewards, np.float32, (count,), "the rewards")
        terminated = as_column(terminated, np.bool_, (count,), "terminated")
        truncated = as_column(truncated, np.bool_, (count,), "truncated")
        offered = _by_copy(info, KEY, count)
        observations, masks = _seen(spaces, observations, offered)
        status = np.where(acting, RUNNING, FIRST).astype(np.uint8)
        status[truncated], status[terminated] = TRUNCATED, TERMINATED
        endings = None
        if mode != AutoresetMode.NEXT_STEP and (done := terminated | truncated).any():
            if mode == AutoresetMode.SAME_STEP:
                final, final_masks = _final(spaces, info, done)
            else:
                final = spaces.observation.pick(observations, done)
                final_masks = None if masks is None else masks[done]
                observations, info = results_of("reset", envs.reset(options={"reset_mask": done}))
                fresh = _by_copy(info, KEY, count)  # a reset says nothing of the copies that play on
                offered = [fresh[copy] if done[copy] else offered[copy] for copy in range(count)]
                observations, masks = _seen(spaces, observations, offered)
            endings = Tick(agents[done], status[done], rewards[done], final, masks=final_masks)
            status[done] = FIRST


def _seen(spaces: Spaces, observations: Any, offered: list[Any]) -> tuple[Any, Array | None]:
    """The observations as arrays, and their masks, or else those that the infos have `offered`."""
    observations = spaces.observation.join(iter(spaces.observation_columns(observations, len(offered))))
    within = find_mask(observations, None)
    return observations, stack_masks(
        offered if within is None else unstack_masks(within), sum(spaces.branches)
    )


def _final(spaces: Spaces, info: Any, done: Array) -> tuple[Any, Array | None]:
    """What the copies saw that have ended, and were reset in the same step."""
    copies, finals = np.flatnonzero(done), _by_copy(info, "final_obs", len(done))
    if any(finals[copy] is None for copy in copies):
        raise SidelineError("The game resets in the same step, but its info has no `final_obs`.")
    infos = _by_copy(info, "final_info", len(done))
    observations = spaces.observation.stack([finals[copy] for copy in copies])
    return _seen(spaces, observations, [find_mask(None, infos[copy]) for copy in copies])


def _by_copy(info: Any, key: str, count: int) -> list[Any]:
    """Each copy's entry, or None. The info is a list by copy, or is merged as Gymnasium merges them."""
    if isinstance(info, list | tuple) and len(info) == count:
        return [own.get(key) if isinstance(own, Mapping) else None for own in info]
    entries = info.get(key) if isinstance(info, Mapping) else None
    if entries is None:
        return [None] * count
    if key == "final_info" and isinstance(entries, Mapping):
        return [{KEY: mask} for mask in _by_copy(entries, KEY, count)]
    if key == KEY and isinstance(entries, tuple):
        entries = unstack_masks(entries)
    if isinstance(entries, Mapping) or not hasattr(entries, "__len__") or len(entries) != count:
        raise SidelineError(f"The `{key}` in the game's info needs an entry for each of its {count} copies.")
    given = info.get(f"_{key}", [True] * count)
    return [entry if has_one else None for entry, has_one in zip(entries, given, strict=True)]


def _overwrite(batch: Any, rows: Array, values: Any, space: Space) -> Any:
    leaves = [np.array(leaf) for leaf in space.split(batch)]
    for leaf, new in zip(leaves, space.split(values), strict=True):
        leaf[rows] = new
    return space.join(iter(leaves))


def _after(endings: Tick, tick: Tick, spaces: Spaces) -> Tick:
    """The ending rows, and then a row for every copy."""
    space, both = spaces.observation, (endings, tick)
    pairs = zip(space.split(endings.observations), space.split(tick.observations), strict=True)
    masks: list[Any] = []
    for own in both:
        masks += [None] * np.size(own.agents) if own.masks is None else list(np.asarray(own.masks))
    return Tick(
        np.append(endings.agents, tick.agents),
        np.append(endings.status, tick.status),
        np.append(endings.rewards, tick.rewards),
        space.join(np.concatenate(pair) for pair in pairs),
        masks=stack_masks(masks, sum(spaces.branches)),
    )
