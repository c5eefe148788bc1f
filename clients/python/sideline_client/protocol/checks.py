"""The contract's rules about values. A client checks them to fail early, and a gateway to stay safe."""

import math
from typing import NoReturn

import numpy as np

from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import EXPLORE, FIRST, OUTSIDE, TRUNCATED_UNSEEN, PackedRows, Rows
from sideline_client.protocol.spaces import Array, Space, Spaces, observation_label

LARGEST = 1e12  # of any real number, since its square and sums of those must fit in a float32
MAX_CHOICE = 2**24  # a float32 holds whole numbers up to here
MAX_RANK = 8
_RANKS = {"image_hwc": (3, 4), "image_chw": (2, 3, 4), "entities": (2,)}
_REALS = {"reward", "group_reward", "action", "logp", "state"}
_HIGHEST = {"status": TRUNCATED_UNSEEN, "purpose": EXPLORE, "chooser": OUTSIDE, "mask": 1, "has_state": 1}


_GLANCED_AT = {"agent", "status", "reward", "tick", "purpose", "group", "group_reward"}
_STATUSES, _PURPOSES = (bytes(range(_HIGHEST[name] + 1)) for name in ("status", "purpose"))
# A number's last byte has its sign, and a float32's also the top of its exponent: under 83 is under 2**39.
_SMALL_ENDS = bytes(byte for byte in range(256) if byte % 128 < 83)
_FEW_BYTES = 4096  # for more, NumPy is the quicker


def check_spaces(spaces: Spaces) -> None:
    for role, space in (("observation", spaces.observation), ("action", spaces.action)):
        if fault := _space_fault(space, is_action=role == "action"):
            raise SidelineError(f"The {role} space has {fault}.")


def _space_fault(space: Space, is_action: bool) -> str | None:
    if space.kind in ("dict", "tuple"):
        names = [part.name for part in space.parts]
        if not names:
            return f"an empty {space.kind}"
        if space.kind == "dict" and len(set(names)) < len(names):
            return f"a dict whose keys repeat: {names}"
        return next(filter(None, (_space_fault(part, is_action) for part in space.parts)), None)
    if space.parts:
        return f"a {space.kind} with parts, which only a dict or a tuple may have"
    if min(space.shape, default=1) < 1 or len(space.shape) > MAX_RANK:
        return f"the shape {list(space.shape)}, but a shape has at most {MAX_RANK} dimensions and none is 0"
    if space.kind == "box":
        return _box_fault(space, is_action)
    if space.kind == "discrete" and space.shape:
        return f"a discrete with the shape {list(space.shape)}, which only a multi_discrete may have"
    if space.kind == "multi_binary":
        return "a multi_binary with sizes or starts" if space.sizes or space.starts else None
    if len(space.sizes) != space.width or len(space.starts) not in (0, space.width):
        return f"a {space}, whose shape {list(space.shape)} needs {space.width} sizes"
    starts, sizes = space.choices
    if sizes.min() < 1 or (np.abs(starts) + sizes).max() > MAX_CHOICE:
        return f"a {space}, but each size must be at least 1 and each choice within {MAX_CHOICE:,}"
    return None


def _box_fault(space: Space, is_action: bool) -> str | None:
    if (ranks := _RANKS.get(space.layout)) and len(space.shape) not in ranks:
        return f"a box of {space}, but that layout needs {' or '.join(map(str, ranks))} dimensions"
    if not is_action:
        return None
    if space.dtype != "float32":
        return f"a box of {space.dtype}. Whole numbers need Discrete or MultiDiscrete"
    if not {len(space.low), len(space.high)} <= {0, 1, space.width}:
        return f"a box of {space}, which needs 0, 1 or {space.width} bounds on each side"
    low, high = space.bounds
    if not ((low <= high) & (low < math.inf) & (high > -math.inf)).all() or not 0.01 <= space.spread <= 100:
        return f"a box of {space}, but low must not pass high, and spread must be from 0.01 to 100"
    return None


def check_packed(rows: PackedRows, logged: bool = False) -> None:
    """`check_rows`, which most ticks are spared by a look at their bytes. A tick's rows are not `logged`."""
    if logged or not _is_plainly_fine(rows):
        check_rows(rows.unpack(), rows.codec.spaces, logged)
    if rows.size > 1 and not logged:
        _check_one_step_each(rows)


def _is_plainly_fine(rows: PackedRows) -> bool:
    """False says nothing. Masks, actions and observed choices always need a closer look."""
    get = rows.columns.get
    reals = get("reward", b"") + get("group_reward", b"")
    for index, leaf in enumerate(rows.codec.spaces.observation.leaves):
        if leaf.kind != "box":
            return False
        if leaf.dtype == "float32":
            if len(data := rows.observations[index]) <= _FEW_BYTES:
                reals += data
            elif not _is_small(rows.observation(index)):
                return False
    return (  # deleting the bytes that are fine leaves the others
        _GLANCED_AT.issuperset(rows.columns)
        and not reals[3::4].translate(None, _SMALL_ENDS)
        and not get("status", b"").translate(None, _STATUSES)
        and not get("purpose", b"").translate(None, _PURPOSES)
        and get("tick", b"")[7::8].isascii()
    )


def check_rows(rows: Rows, spaces: Spaces, logged: bool = False) -> None:
    """Raise an error that names the agent and the field of the first value that breaks a rule.

    In `logged` rows, as a local game sends them, every step has an action. In others, only outside steps do.
    """
    check_observations(rows, spaces)
    given = rows.given()
    for name, column in given.items():
        if name in _REALS and not _is_small(column):
            _check_reals(rows, name, column)
        elif name in _HIGHEST and not _all(fine := column <= _HIGHEST[name]):
            _refuse(rows, name, column, fine, f"0 to {_HIGHEST[name]}")
        elif name == "tick" and not _all(fine := column >= 0):
            _refuse(rows, name, column, fine, "0 or more")
    if "mask" in given and spaces.branches:
        _check_mask(rows, spaces)
    if logged or "chooser" in given:
        _check_actions(rows, spaces, rows.is_step & (logged | (rows.chooser == OUTSIDE)))


def check_observations(rows: Rows, spaces: Spaces) -> None:
    for index, leaf in enumerate(spaces.observation.leaves):
        column = rows.observations[index]
        if leaf.kind != "box":
            flat = column.reshape(rows.size, leaf.width)
            _check_choices(rows, observation_label(index, leaf), flat, *leaf.choices, excused=False)
        elif leaf.dtype == "float32" and not _is_small(column):
            _check_reals(rows, observation_label(index, leaf), column)


def _is_small(column: Array) -> bool:
    """One fast pass that clears nearly every column. A NaN fails it."""
    return float(np.vdot(column, column)) <= LARGEST**2


def _check_reals(rows: Rows, label: str, column: Array) -> None:
    if not _all(fine := np.abs(column) <= LARGEST):
        _refuse(rows, label, column, fine, f"a finite number within {LARGEST:g}")


def _check_one_step_each(rows: PackedRows) -> None:
    """Within one tick, an agent can decide only once."""
    agents = rows.column("agent")
    if not _all(agents[1:] > agents[:-1]):  # most games list their agents in order
        agents = np.sort(agents[rows.column("status") <= FIRST])
        if np.count_nonzero(repeated := agents[1:] == agents[:-1]):
            raise SidelineError(f"Agent {agents[1:][repeated][0]} decides twice in one tick.")


def _check_mask(rows: Rows, spaces: Spaces) -> None:
    edges = np.cumsum((0, *spaces.branches[:-1]))
    closed = (np.maximum.reduceat(rows.mask, edges, axis=1) == 0) & rows.is_step[:, None]
    if closed.any():
        row, branch = np.argwhere(closed)[0]
        raise SidelineError(
            f"Agent {rows.agent[row]} has a mask that forbids every choice of branch {branch}. "
            "Allow at least one, such as a choice that does nothing."
        )


def _check_actions(rows: Rows, spaces: Spaces, chosen: Array) -> None:
    start = 0
    for leaf in spaces.action.leaves:
        if leaf.kind != "box":
            column = rows.action[:, start : start + leaf.width]
            _check_choices(rows, "action", column, *leaf.choices, excused=~chosen[:, None])
        start += leaf.width


def _check_choices(
    rows: Rows, label: str, column: Array, starts: Array, sizes: Array, excused: Array | bool
) -> None:
    fine = (column >= starts) & (column < starts + sizes) & (column % 1 == 0) | excused
    if not _all(fine):
        at = np.argwhere(~fine)[0][1]
        _refuse(
            rows, label, column, fine, f"a whole number from {starts[at]} to {starts[at] + sizes[at] - 1}"
        )


def _all(flags: Array) -> bool:
    # Several times faster than flags.all() on the small arrays of one tick.
    return bool(np.count_nonzero(flags) == flags.size)


def _refuse(rows: Rows, label: str, column: Array, fine: Array, expected: str) -> NoReturn:
    row, *within = np.argwhere(~fine)[0].tolist()
    place = f" at {within}" if within else ""
    value = column[(row, *within)]
    raise SidelineError(f"Agent {rows.agent[row]} has {value} in {label}{place}, but expected {expected}.")
