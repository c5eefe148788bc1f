"""One policy's side of the stream: blocks in, scores and batches out."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sideline.experience.episodes import Episodes
from sideline.experience.outside import OutsideFilter, Shown, Watcher
from sideline.experience.queue import Queue, RowCounts
from sideline.experience.scores import Score
from sideline.experience.segments import BatchSpec, Segments
from sideline_client.protocol.rows import Rows


@dataclass
class _Source:
    """A squad of some game. It gets a new key at each gap, so that nothing is joined across one."""

    key: int
    team: int
    sequence: int = 0


class Intake:
    """Blocks gather until `digest`, which costs about as much for many as for one."""

    def __init__(self, batch_spec: BatchSpec | None, return_window: int, orphan_ticks: int) -> None:
        self.counts = RowCounts()
        self.episodes = Episodes(orphan_ticks)
        self.episodes_finished = 0
        self.score = Score(return_window, "training")
        self.evaluation_score = Score(return_window, "evaluation")
        self.scores = [self.score, self.evaluation_score]  # all that are kept up to date
        self.queue = Queue(batch_spec, self.counts) if batch_spec else None
        self.env_steps = 0
        self.watchers: list[Watcher] = []  # of what is played from outside
        self.row_readers: list[Callable[[Rows], None]] = []  # each is given all that arrives
        self._outside = OutsideFilter()
        self._by_group = batch_spec is not None and batch_spec.groups
        self._keys = itertools.count()
        self._games: dict[str, dict[int, _Source]] = {}
        self._deadlines: dict[str, float] = {}  # of the games that are away
        self._inbox: list[tuple[int, int, bool, Rows]] = []  # with their key, team and pacing
        self._inbox_rows = 0
        self._abandoned: list[int] = []

    @property
    def is_urgent(self) -> bool:
        """Whether the blocks that have gathered may complete a batch."""
        return self.queue is not None and 0 < self.queue.lacking <= self._inbox_rows

    @property
    def has_games(self) -> bool:
        return bool(self._games)

    def receive(
        self, game_id: str, squad: int, first: int, last: int, rows: Rows, team: int = 0, paced: bool = False
    ) -> None:
        """Take a squad's blocks, numbered `first` to `last`."""
        self._deadlines.pop(game_id, None)
        sources = self._games.setdefault(game_id, {})
        source = sources[squad] = sources.get(squad) or _Source(next(self._keys), team)
        if first <= source.sequence:
            return
        if first > source.sequence + 1:
            self._abandoned.append(source.key)
            source.key = next(self._keys)
        source.sequence = last
        if rows.size:
            self._inbox.append((source.key, source.team, paced, rows))
            self._inbox_rows += rows.size

    def lose(self, steps: int) -> None:
        """Count steps that a game or a gateway could not pass on."""
        self.counts.received += steps
        self.counts.dropped += steps

    def depart(self, game_id: str, grace_seconds: float) -> None:
        if game_id in self._games:
            self._deadlines[game_id] = time.monotonic() + grace_seconds

    def digest(self) -> None:
        shown = None
        if self._inbox:
            *labels, parts = zip(*self._inbox, strict=True)
            self._inbox, self._inbox_rows = [], 0
            sizes = [part.size for part in parts]
            shown = self._place(Rows.concat(parts), *(np.repeat(label, sizes) for label in labels))
        now = time.monotonic()
        for game_id in [game_id for game_id, deadline in self._deadlines.items() if deadline <= now]:
            del self._deadlines[game_id]
            self._abandoned += [source.key for source in self._games.pop(game_id).values()]
        if self._abandoned:
            cut, self._abandoned = self.episodes.abandon(self._abandoned), []
            for score in self.scores:
                score.forget(cut)
                score.add(cut[:0], self.episodes)
        for watcher in self.watchers:
            watcher.watch(shown, self.episodes.open)

    def take(self, version: int) -> Segments | None:
        segments = self.queue.take(self.episodes.open, version) if self.queue else None
        if segments:
            self.episodes.reset_active()
        return segments

    def crowded_games(self, limit: int) -> dict[str, int]:
        """The games that have more open episodes than this."""
        if len(self.episodes.open) <= limit:
            return {}
        keys = {game_id: [source.key for source in game.values()] for game_id, game in self._games.items()}
        return {
            game_id: count for game_id, own in keys.items() if (count := self.episodes.count(own)) > limit
        }

    def close_queue(self) -> None:
        """The policy trains no more, and its score stays the one that it finished with."""
        if self.queue:
            self.scores.remove(self.score)
            self.counts.not_for_training += self.queue.queued
            self.queue = None

    def _place(self, rows: Rows, keys: np.ndarray, teams: np.ndarray, paced: np.ndarray) -> Shown | None:
        if self._by_group:
            rows = rows._replace(group=np.where(rows.group, (keys << 32) + rows.group.astype(np.uint32), 0))
        placed = self.episodes.place(keys, teams, rows)
        self.episodes_finished += len(placed.finished)
        for score in self.scores:
            score.add(placed.finished, self.episodes)
        for read in self.row_readers:
            read(rows)
        self.counts.received += rows.steps
        if self.queue:
            self.env_steps += rows.training_steps
            self.queue.put(rows, placed.episode, placed.age, paced, self.episodes.active)
        else:
            self.counts.not_for_training += rows.steps
        if not self.watchers:
            return None
        return self._outside.sift(Shown(rows, placed.episode, placed.age), self.episodes.open)
