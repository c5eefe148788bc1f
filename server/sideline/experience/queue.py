"""The rows that wait for a policy's next update."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sideline.experience.groups import with_mates
from sideline.experience.segments import Appetite, Segments, regroup
from sideline_client.protocol.rows import FIRST, POLICY, SNAPSHOT, TRAIN, Rows
from sideline_client.protocol.spaces import Array

BATCHES_HELD = 4  # paced games stay well below this, so only realtime ones lose rows


@dataclass
class RowCounts:
    """As in the contract. Each is counted where it happens, so their balance is a real check."""

    received: int = 0
    trained: int = 0
    dropped: int = 0
    not_for_training: int = 0


class _Chunk(NamedTuple):
    rows: Rows
    episode: Array
    age: Array
    due: Array


class Queue:
    def __init__(self, appetite: Appetite, counts: RowCounts) -> None:
        self._appetite = appetite
        self._counts = counts
        self._kept: list[_Chunk] = []  # from the last batch, if there was one
        self._chunks: deque[_Chunk] = deque()
        self._rows_held = 0
        self._wanted = appetite.batch_size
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

    def put(self, rows: Rows, episode: Array, age: Array, open_episodes: int) -> None:
        steps = rows.steps
        if not (useful := (rows.purpose == TRAIN) & (rows.chooser != SNAPSHOT)).all():
            rows, episode, age = rows.take(useful), episode[useful], age[useful]
        # An outside step stays even if it cannot be learned from, because the agent's memory saw it.
        due = rows.is_step & np.where(rows.chooser == POLICY, self._appetite.own, self._appetite.outside)
        self._counts.not_for_training += steps - int(np.count_nonzero(due))
        self._arrived += int(np.count_nonzero(rows.status != FIRST))
        if rows.size:
            self._chunks.append(_Chunk(rows, episode, age, due))
            self._rows_held += rows.size
            self._wanted = max(self._appetite.batch_size, open_episodes * self._appetite.horizon)
        # Episodes of one step have two rows for each.
        while self._chunks and self._rows_held - self._chunks[0].rows.size >= 2 * BATCHES_HELD * self._wanted:
            oldest = self._chunks.popleft()
            self._rows_held -= oldest.rows.size
            self._counts.dropped += int(np.count_nonzero(oldest.due))

    def take(self, open_episodes: Array, version: int) -> Segments | None:
        """Everything that can be learned from, if that makes a batch."""
        if self.lacking > 0:
            return None
        chunks = [*self._kept, *self._chunks]
        columns = ((c.episode, c.age, c.due, c.rows.status, c.rows.has_state, c.rows.version) for c in chunks)
        episode, age, due, status, has_state, acted = map(np.concatenate, zip(*columns, strict=True))
        fresh = due
        if self._appetite.max_lag is not None:
            fresh = due & (acted <= version) & (acted >= version - self._appetite.max_lag)
        split = regroup(episode, age, status, has_state, fresh, open_episodes, self._appetite)
        steps = int(np.count_nonzero(split.learn))
        if steps < self._appetite.batch_size:
            self._arrived = self._wanted - (self._appetite.batch_size - steps)
            return None

        rows = Rows.concat([chunk.rows for chunk in chunks])
        if self._appetite.groups:
            split = with_mates(split, rows, episode, earlier=sum(chunk.rows.size for chunk in self._kept))
        self._kept = [_Chunk(rows.take(split.kept), episode[split.kept], age[split.kept], split.waits)]
        self._chunks.clear()
        self._rows_held = self._arrived = 0
        self._counts.trained += steps
        lost = due.copy()
        lost[split.batch[split.learn]] = lost[split.kept[split.waits]] = False
        self._counts.dropped += int(np.count_nonzero(lost))
        return Segments(rows.take(split.batch), episode[split.batch], age[split.batch], split.learn)
