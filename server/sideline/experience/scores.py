"""The returns of a policy's latest episodes, counted so that no kind of episode and no team is favoured."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from sideline.experience.episodes import ENTRY, PAUSED_AFTER, Episodes, join
from sideline_client.protocol.spaces import Array

STRAGGLERS = 0.01  # the share of episodes that a score does not wait for, since some may never end

_NONE = np.empty(0, ENTRY)


class Score:
    """The latest `size` episodes to *begin*, shared equally among the teams.

    The latest to end would be the shortest, whenever many begin together. So an episode counts once those
    that began before it have ended too. A cohort, whose episodes began in one tick, counts whole or not at
    all, or its last seats would stand for all of them.
    """

    def __init__(self, size: int, kind: Literal["training", "evaluation"], since: int = 0) -> None:
        """Episodes with a number below `since` are left out."""
        self.size, self._kind, self._since = size, kind, since
        self.earlier: Sequence[float] = ()  # from a checkpoint; they are shown until there are enough others
        self._stranded: list[float] = []  # are shown so too, but never saved: see `forget`
        self._held = _NONE  # ended, and waiting for their elders
        self._settled_before = 0  # a cohort
        self._counted: dict[int, Array] = {}  # by team
        self._heard_at: dict[int, int] = {}  # by team

    @property
    def is_full(self) -> bool:
        """Whether anything may be decided by it."""
        return bool(self._counted) and all(len(own) >= self._share for own in self._counted.values())

    @property
    def returns(self) -> list[float]:
        return self._padded(self._window()["score"].tolist(), self.earlier)

    @property
    def lengths(self) -> list[int]:
        return (self._window()["rows"] - 1).tolist()

    @property
    def mean(self) -> float | None:
        return mean(self._padded(self.returns, self._stranded))

    def add(self, finished: Array, episodes: Episodes) -> None:
        playing = episodes.playing
        for some in (finished, playing):
            self._note_teams(some, episodes.clock)
        self._held = join(self._held, self._own(finished))
        if not len(self._held):
            return
        self._settle(self._own(playing)["cohort"])
        settled = self._held["cohort"] < self._settled_before
        if not settled.any():
            return
        newcomers, self._held = self._held.compress(settled), self._held.compress(~settled)
        newcomers = newcomers.take(newcomers["episode"].argsort())
        for team, own in self._counted.items():
            self._counted[team] = _latest(join(own, newcomers.compress(newcomers["team"] == team)), self.size)

    def forget(self, cut: Array) -> None:
        """A game has left with these episodes open. Those that it ended since they began are its shortest."""
        cut = self._own(cut)
        for squad in np.unique(cut["squad"]):
            since = cut["cohort"][cut["squad"] == squad].min()
            short = (self._held["squad"] == squad) & (self._held["cohort"] >= since)
            self._stranded = [*self._stranded, *self._held["score"][short].tolist()][-self.size :]
            self._held = self._held[~short]

    @property
    def _share(self) -> int:
        return -(-self.size // len(self._counted))

    def _padded(self, returns: list[float], spare: Sequence[float]) -> list[float]:
        """Spares that stand alone are kept whole, since a cohort may have made their window larger."""
        replaced = max(len(spare) + len(returns) - self.size, 0) if returns else 0
        return [*spare[replaced:], *returns]

    def _window(self) -> Array:
        return join(_NONE, *(_latest(own, self._share) for own in self._counted.values()))

    def _own(self, episodes: Array) -> Array:
        return episodes.compress(
            episodes[self._kind] & episodes["whole"] & (episodes["episode"] >= self._since)
        )

    def _note_teams(self, episodes: Array, clock: int) -> None:
        """A team whose turn it is not keeps its share. One that has left the games loses it."""
        present = episodes["team"][episodes[self._kind] | episodes["opposing"]]
        if len(present):
            self._heard_at |= dict.fromkeys(present.tolist(), clock)
            self._heard_at = {team: at for team, at in self._heard_at.items() if clock - at < PAUSED_AFTER}
            self._counted = {team: self._counted.get(team, _NONE) for team in self._heard_at}

    def _settle(self, unfinished: Array) -> None:
        """Move on to the last cohort up to which all episodes have ended, but for stragglers."""
        ended, unfinished = (
            np.sort(cohorts[cohorts >= self._settled_before])
            for cohorts in (self._held["cohort"], unfinished)
        )
        complete = unfinished.searchsorted(ended, "right") <= STRAGGLERS * ended.searchsorted(ended, "right")
        if complete.any():
            self._settled_before = int(ended[complete][-1]) + 1


def _latest(episodes: Array, count: int) -> Array:
    """The last so many, with the rest of the cohort that they start in."""
    start = max(len(episodes) - count, 0)
    starts = np.flatnonzero(np.diff(episodes["cohort"][: start + 1], prepend=-1))
    return episodes[starts[-1] :] if len(starts) else episodes


def mean(values: Collection[float]) -> float | None:
    return fmean(values) if values else None
