"""The rows that wait for a policy's next update."""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sideline.experience.groups import with_mates
from sideline.experience.segments import BatchSpec, Segments, needed_for, regroup
from sideline_client.protocol.rows import FIRST, POLICY, SNAPSHOT, TRAIN, Rows
from sideline_client.protocol.spaces import Array

BATCHES_HELD = 4  # of rows that were not paced. The pacing bounds the others, so all of those are held


@dataclass
class RowCounts:
    """As in the contract. Each is counted where it happens, so their balance is a real check."""

    received: int = 0
    trained: int = 0
    dropped: int = 0
    not_for_training: int = 0


class Demand(IntEnum):
    """How badly the learner is wanted for something other than the update that it is making."""

    NONE = 0
    WAITING = 1  # a batch is ready, so its games may be held
    OVERFLOWING = 2  # games that are never held are about to lose steps


class _Chunk(NamedTuple):
    rows: Rows
    episode: Array
    age: Array
    due: Array
    paced: Array

    def take(self, index: Array) -> "_Chunk":
        return _Chunk(self.rows.take(index), *(column[index] for column in self[1:]))

    @property
    def unpaced(self) -> int:
        return self.rows.size - int(np.count_nonzero(self.paced))


class Queue:
    def __init__(self, batch_spec: BatchSpec, counts: RowCounts) -> None:
        self.surplus = 0  # the dropped steps that pacing would have saved
        self._batch_spec = batch_spec
        self._counts = counts
        self._kept: list[_Chunk] = []  # from before `_chunks`, and never dropped for want of space
        self._chunks: deque[_Chunk] = deque()
        self._unpaced = 0  # rows in `_chunks`
        self._first_version: int | None = None
        self._wanted = batch_spec.batch_size
        self._arrived = 0  # towards `_wanted`: rows that give an earlier step its outcome

    @property
    def queued(self) -> int:
        return sum(int(np.count_nonzero(chunk.due)) for chunk in (*self._kept, *self._chunks))

    @property
    def lacking(self) -> int:
        """How many more steps an update needs, as far as is known before regrouping."""
        return self._wanted - self._arrived

    @property
    def room(self) -> int:
        """How many more steps games may play. The slack saves a last round of tiny grants."""
        return max(self.lacking + self._wanted // 8, 0)

    @property
    def demand(self) -> Demand:
        if 2 * self._unpaced >= self._most_rows:
            return Demand.OVERFLOWING
        return Demand.NONE if self.lacking > 0 else Demand.WAITING

    @property
    def _most_rows(self) -> int:
        return 2 * BATCHES_HELD * self._wanted  # episodes of one step have two rows for each

    def put(self, rows: Rows, episode: Array, age: Array, paced: Array, open_episodes: int) -> None:
        steps = rows.steps
        useful = (rows.purpose == TRAIN) & (rows.chooser != SNAPSHOT) & (rows.is_step | (age > 0))
        if not useful.all():
            rows, episode, age, paced = rows.take(useful), episode[useful], age[useful], paced[useful]
        # An outside step stays even if it cannot be learned from, because the agent's memory saw it.
        due = rows.is_step & np.where(rows.chooser == POLICY, self._batch_spec.own, self._batch_spec.outside)
        self._counts.not_for_training += steps - int(np.count_nonzero(due))
        self._arrived += int(np.count_nonzero(rows.status != FIRST))
        if rows.size:
            self._chunks.append(_Chunk(rows, episode, age, due, paced))
            self._unpaced += self._chunks[-1].unpaced
            self._wanted = max(self._batch_spec.batch_size, open_episodes * self._batch_spec.horizon)
        while self._chunks and self._unpaced - self._chunks[0].unpaced >= self._most_rows:
            oldest = self._chunks.popleft()
            self._unpaced -= oldest.unpaced
            if oldest.paced.any():
                self._kept.append(oldest.take(oldest.paced))
            surplus = int(np.count_nonzero(oldest.due & ~oldest.paced))
            self._counts.dropped += surplus
            self.surplus += surplus

    def take(self, open_episodes: Array, version: int) -> Segments | None:
        """Everything that can be learned from, if that makes a batch."""
        if self._first_version is None:
            self._first_version = version
        if self.lacking > 0:
            return None
        chunks = [*self._kept, *self._chunks]
        columns = ((*c[1:], c.rows.status, c.rows.has_state, c.rows.version) for c in chunks)
        episode, age, due, paced, status, has_state, acted = map(np.concatenate, zip(*columns, strict=True))
        fresh = due
        if self._batch_spec.max_lag is not None:
            # An earlier learner's versions are not this one's forebears, so no pacing saves their steps.
            oldest = np.where(paced, self._first_version, version - self._batch_spec.max_lag)
            fresh = due & (acted <= version) & (acted >= oldest)
        split = regroup(episode, age, status, has_state, fresh, open_episodes, self._batch_spec)
        steps = int(np.count_nonzero(split.learn))
        if (short := max(self._batch_spec.batch_size - steps, 0)) and len(due) < self._most_rows:
            self._arrived = self._wanted - short
            return None

        rows = Rows.concat([chunk.rows for chunk in chunks])
        if self._batch_spec.groups:
            split = with_mates(split, rows, episode, earlier=sum(chunk.rows.size for chunk in self._kept))
        learn, waits, kept = np.zeros((3, rows.size), bool)
        learn[split.batch], waits[split.kept], kept[split.kept] = split.learn, split.waits, True
        self._counts.dropped += int(np.count_nonzero(due & ~learn & ~waits))
        self.surplus += int(np.count_nonzero(due & ~fresh))
        if short:  # it is full of rows that teach nothing, such as a person's, and lets those go
            waits, kept = waits | learn, kept | needed_for(learn, episode, self._batch_spec)
        self._kept = [_Chunk(rows, episode, age, waits, paced).take(np.flatnonzero(kept))]
        self._chunks.clear()
        self._unpaced, self._arrived = 0, self._wanted - short if short else 0
        if short:
            return None
        self._counts.trained += steps
        return Segments(rows.take(split.batch), episode[split.batch], age[split.batch], split.learn)
