"""What the agents of one squad remember between their decisions."""

import numpy as np

from sideline_client.protocol.rows import FIRST, PackedRows
from sideline_client.protocol.spaces import Array


class Memories:
    """Each agent's state and last action, for as long as its episode is open.

    Call `recall` and then `store` with the same tick's rows. An agent keeps its slot in the arrays while
    others come and go, because a state can be too large to move about.
    """

    def __init__(self, orphan_ticks: int) -> None:
        self._orphan_ticks = orphan_ticks
        self._reset(0, 0)

    def _reset(self, state_size: int, action_width: int) -> None:
        self._agents = np.empty(0, np.int64)  # sorted
        self._slots = np.empty(0, np.int64)  # the slot of each of those agents
        self._state = np.empty((0, state_size), np.float32)
        self._action = np.empty((0, action_width), np.float32)
        self._steps = np.empty(0, np.int64)
        self._last_tick = np.empty(0, np.int64)
        self._tick_slots = np.empty(0, np.int64)  # the slot of each row that was last recalled

    def __len__(self) -> int:
        return len(self._agents)

    def recall(self, rows: PackedRows, state_size: int) -> tuple[Array, Array]:
        """Each row's state and previous action. They are zeros in a first row, and for a stranger."""
        if self._state.shape[1] != state_size:
            self._reset(state_size, rows.codec.spaces.action.width)
        slots = self._tick_slots = self._admit(rows.column("agent"))
        self._clear(slots[rows.column("status") == FIRST])
        return self._state[slots], self._action[slots]

    def store(self, rows: PackedRows, next_state: Array, played: Array) -> Array:
        """Remember the tick, and forget who has gone. Returns how many steps each agent had taken before."""
        is_step, ticks = rows.is_step, rows.column("tick")
        steps_before, slots = self._steps[self._tick_slots], self._tick_slots[is_step]
        self._state[slots], self._action[slots] = next_state[is_step], played[is_step]
        self._steps[slots] += 1
        if rows.size:
            oldest_kept = int(ticks.max()) - self._orphan_ticks
            self._last_tick[self._tick_slots[~is_step]] = np.iinfo(np.int64).min
            self._last_tick[slots] = ticks[is_step]
            kept = self._last_tick[self._slots] >= oldest_kept
            self._agents, self._slots = self._agents[kept], self._slots[kept]
        return steps_before

    def _admit(self, agents: Array) -> Array:
        """The slot of each agent. Strangers get empty ones."""
        places = np.searchsorted(self._agents, agents)
        if len(self._agents) and (self._agents.take(places, mode="clip") == agents).all():
            return self._slots[places]
        strangers = np.setdiff1d(agents, self._agents)
        if (needed := len(self._agents) + len(strangers)) > len(self._steps):
            self._grow(max(needed, len(self._steps) * 5 // 4))
        free = np.setdiff1d(np.arange(len(self._steps)), self._slots, assume_unique=True)[: len(strangers)]
        self._clear(free)
        places = np.searchsorted(self._agents, strangers)
        self._agents = np.insert(self._agents, places, strangers)
        self._slots = np.insert(self._slots, places, free)
        return self._slots[np.searchsorted(self._agents, agents)]

    def _clear(self, slots: Array) -> None:
        self._state[slots] = self._action[slots] = self._steps[slots] = 0

    def _grow(self, capacity: int) -> None:
        more = capacity - len(self._steps)
        self._state, self._action = (np.pad(a, ((0, more), (0, 0))) for a in (self._state, self._action))
        self._steps, self._last_tick = (np.pad(a, (0, more)) for a in (self._steps, self._last_tick))
