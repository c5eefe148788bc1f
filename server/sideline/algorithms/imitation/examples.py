"""The steps that are to be imitated: those of recordings, and the latest that were played live."""

import threading
from collections import deque
from typing import NamedTuple

import numpy as np

from sideline.config.policy import ImitationSettings
from sideline.experience.outside import Shown
from sideline.experience.segments import Segments
from sideline.models.actions import ActionLayout
from sideline.models.batch import Batch
from sideline_client.protocol.rows import FIRST, TRAIN
from sideline_client.protocol.spaces import Array


class Material(NamedTuple):
    segments: Segments
    batch: Batch


class Examples:
    """A checkpoint keeps none of them: recordings are read again, and live play is kept by recording it."""

    def __init__(self, settings: ImitationSettings) -> None:
        self.settings = settings
        self.unread_steps = 0  # that were played live since the last `material`
        self._recorded: list[Shown] = []
        self._live: deque[Shown] = deque()
        self._live_rows = 0
        self._material: Material | None = None
        self._changed = False
        self._lock = threading.Lock()  # live rows come on the links' threads

    @property
    def has_recording(self) -> bool:
        return bool(self._recorded)

    @property
    def taught(self) -> Segments | None:
        """Those of the last `material`."""
        return self._material.segments if self._material else None

    def add_recording(self, shown: Shown) -> None:
        self._recorded, self._changed = [shown._replace(episode=-1 - shown.episode)], True

    def watch(self, shown: Shown | None, open_episodes: Array) -> None:
        if not (shown and self.settings.live_rows):
            return
        shown = shown.take(np.flatnonzero(shown.rows.purpose == TRAIN)[-self.settings.live_rows :])
        if not shown.rows.size:
            return
        with self._lock:
            self._live.append(shown)
            self._live_rows += shown.rows.size
            while self._live_rows - self._live[0].rows.size >= self.settings.live_rows:
                self._live_rows -= self._live.popleft().rows.size
            self.unread_steps, self._changed = self.unread_steps + shown.steps, True

    def close(self) -> None:
        """There is nothing to write."""

    def material(self, layout: ActionLayout) -> Material | None:
        """None until there is a step. Each segment starts with a blank memory, and no state is logged."""
        with self._lock:
            parts = [*self._recorded, *self._live] if self._changed else []
            self.unread_steps, self._changed = 0, False
        if parts:
            stateless = [p._replace(rows=p.rows._replace(state=p.rows.state[:, :0])) for p in parts]
            segments = Shown.concat(stateless).segments()
            segments.rows.status[segments.begins & segments.rows.is_step] = FIRST
            self._material = Material(segments, Batch.of(segments, layout)) if segments.steps else None
        return self._material
