"""Lining up the members of a group, who may decide at different ticks, and come and go.

A *moment* is one group at one tick: first its endings, and then its steps. An agent is *present* from each of
its steps until its next row, and in a truncated row.
"""

from typing import NamedTuple

import numpy as np

from sideline.experience.segments import Regrouped, Segments
from sideline_client.protocol.rows import FIRST, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN, Rows
from sideline_client.protocol.spaces import Array

NOBODY = -1


class Lineup(NamedTuple):
    """Each field has an entry for each row. A row that is in no group has no mates, and no heir."""

    mates: Array  # [rows, any]: the latest row of each other member who is present, padded with NOBODY
    mates_reward: Array  # what the other members earned for themselves during this row's step
    heir: Array  # for an agent who leaves while its group plays on: a row of one who stays; else NOBODY
    bequest: Array  # what the group earned between this row and its heir


def line_up(segments: Segments) -> Lineup:
    rows, index = segments.rows, np.arange(segments.rows.size)
    moment, opens = _moments(segments)
    has_next = ~np.roll(segments.begins, -1)
    later = index + has_next
    company = _present(moment, _departures(rows, moment, opens, has_next))[moment]

    own = np.where(rows.status == FIRST, 0, rows.reward)
    so_far = np.cumsum(np.bincount(moment, own))[moment]
    mates_reward = np.where(has_next, so_far[later] - so_far - own[later], 0)

    # The heir's next row is the first that can show what the leaver did.
    stays = company[:, 0]
    onward = np.where(rows.status[later] == TRUNCATED_UNSEEN, index, later)
    heir = np.where((rows.status == TERMINATED) & (stays != NOBODY), onward[stays], NOBODY)
    # Each member reports all of the group's reward, so the leaver has had a part of what its heir reports.
    shared = np.where(rows.tick[heir] > rows.tick, rows.group_reward[heir] - rows.group_reward, 0)
    bequest = np.where((heir != NOBODY) & (moment[heir] > moment), so_far[heir] - so_far + shared, 0)

    mates = np.where(company == index[:, None], NOBODY, company)
    return Lineup(mates, mates_reward.astype(np.float32), heir, bequest.astype(np.float32))


def with_mates(split: Regrouped, rows: Rows, episode: Array, earlier: int) -> Regrouped:
    """Widen a split, so that each step is in a batch with its mates' rows, whether it is learned or waits.

    The first `earlier` rows were kept before. One of them that still waits may be an agent that has vanished,
    and must not make its group's rows pile up.
    """
    learn, waits, kept = np.zeros((3, rows.size), bool)
    learn[split.batch], waits[split.kept], kept[split.kept] = split.learn, split.waits, True
    groups, group = np.unique(rows.group, return_inverse=True)
    needed_from = np.full(len(groups), np.iinfo(np.int64).max)
    recent = earlier + np.flatnonzero(waits[earlier:])
    np.minimum.at(needed_from, group[recent], rows.tick[recent])
    kept |= (rows.group != 0) & (rows.tick >= needed_from[group])
    order = np.argsort(episode, kind="stable")
    return Regrouped(order, learn[order], np.flatnonzero(kept), waits[kept])


def _moments(segments: Segments) -> tuple[Array, Array]:
    """Each row's moment, and for each moment a row of it. A group's moments are consecutive, and in order."""
    rows = segments.rows
    group = np.where(rows.group == 0, -1 - segments.episode, rows.group)
    keys = np.stack([rows.is_step, rows.tick, group])
    order = np.lexsort(keys)
    new = np.append(True, np.diff(keys[:, order]).any(0))
    moment = np.empty(rows.size, np.int64)
    moment[order] = np.cumsum(new) - 1
    return moment, order[new]


def _departures(rows: Rows, moment: Array, opens: Array, has_next: Array) -> Array:
    """For each row, the first moment at which it no longer stands for its agent."""
    following = np.roll(moment, -1)
    in_company = has_next & (rows.group != 0) & (rows.group == np.roll(rows.group, -1))
    until = np.where(in_company, following, moment + (rows.is_step | (rows.status == TRUNCATED)))
    # A step whose outcome is yet to come stands for as long as any step has been seen to last.
    longest = np.diff(rows.tick)[has_next[:-1]].max(initial=0)
    group, tick = np.append(rows.group[opens], 0), np.append(rows.tick[opens], 0)
    pending = np.flatnonzero(rows.is_step & ~has_next & (rows.group != 0))
    while len(pending):
        at = until[pending]
        pending = pending[(group[at] == rows.group[pending]) & (tick[at] - rows.tick[pending] <= longest)]
        until[pending] += 1
    return until


def _present(moment: Array, until: Array) -> Array:
    """[moments, the most who are present at once]: their rows, padded with NOBODY."""
    spans = np.maximum(until - moment, 0)
    row = np.repeat(np.arange(len(moment)), spans)
    at = moment[row] + _places(spans)
    order = np.argsort(at, kind="stable")
    counts = np.bincount(at, minlength=moment.max() + 1)
    present = np.full((len(counts), max(counts.max(), 1)), NOBODY)
    present[at[order], _places(counts)] = row[order]
    return present


def _places(lengths: Array) -> Array:
    """0, 1, 2... within each of several runs that are laid end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
