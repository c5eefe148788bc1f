"""Rows in, segments out."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from sideline.experience.intake import Intake
from sideline.experience.segments import BatchSpec
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.rows import (
    EVALUATE,
    FIRST,
    OUTSIDE,
    RUNNING,
    SNAPSHOT,
    TERMINATED,
    TRUNCATED,
    TRUNCATED_UNSEEN,
    Codec,
)
from sideline_client.protocol.spaces import Spaces

CODEC = Codec(Spaces(as_space(Box(-np.inf, np.inf, ())), as_space(Discrete(2))))


class Feed:
    """Each row is (agent, status, observation), and its reward is its observation."""

    def __init__(self, orphan_ticks=100, **batch_spec):
        self.intake = Intake(BatchSpec(**{"batch_size": 1, "horizon": 0} | batch_spec), 1000, orphan_ticks)
        self.sequence = 0

    def send(self, *rows, game="game", sequence=None, paced=False, **columns):
        self.sequence = sequence or self.sequence + 1
        agent, status, number = np.array(rows).T
        blank = CODEC.blank(len(rows))
        columns = {"agent": agent, "status": status, "reward": number, "tick": self.sequence} | columns
        columns = {n: np.full(len(rows), v, getattr(blank, n).dtype) for n, v in columns.items()}
        rows = blank._replace(observations=(np.float32(number),), **columns)
        self.intake.receive(game, 0, self.sequence, self.sequence, rows, paced=paced)

    def transitions(self, version=0):
        """(observation, next observation, next status) for each step in the next batch."""
        self.intake.digest()
        self.segments = segments = self.intake.take(version)
        counts = self.intake.counts
        assert (
            counts.received
            == counts.trained + self.intake.queue.queued + counts.dropped + counts.not_for_training
        )
        if segments is None:
            return []
        (seen,), status = segments.rows.observations, segments.rows.status
        return sorted((seen[i], seen[i + 1], status[i + 1]) for i in np.flatnonzero(segments.learn))


def test_an_agent_that_ends_and_restarts_in_one_block_has_two_episodes():
    feed = Feed()
    feed.send((7, FIRST, 1))
    feed.send((7, TRUNCATED, 9), (7, FIRST, 0))
    feed.send((7, TERMINATED, 5))
    assert feed.transitions() == [(0, 5, TERMINATED), (1, 9, TRUNCATED)]
    assert feed.intake.score.returns == [9, 5]


def test_ending_rows_alone_can_complete_a_batch():
    feed = Feed(batch_size=2)
    feed.send((0, FIRST, 1), (1, FIRST, 2))
    assert feed.transitions() == []
    feed.send((0, TERMINATED, 3), (1, TERMINATED, 4))
    assert len(feed.transitions()) == 2


def test_a_step_waits_for_its_outcome_across_batches():
    feed = Feed()
    feed.send((0, FIRST, 1))
    feed.send((0, RUNNING, 2))
    assert feed.transitions() == [(1, 2, RUNNING)]
    assert feed.intake.queue.queued == 1
    feed.send((0, RUNNING, 3))
    assert feed.transitions() == [(2, 3, RUNNING)]


def test_an_unseen_final_observation_is_never_bootstrapped_from():
    feed = Feed()
    for row in [(0, FIRST, 1), (0, RUNNING, 2), (0, TRUNCATED_UNSEEN, 0)]:
        feed.send(row)
    assert feed.transitions() == [(1, 2, RUNNING)]
    assert (feed.intake.counts.dropped, feed.intake.score.returns) == (1, [2])


def test_a_repeated_block_is_ignored():
    feed = Feed()
    feed.send((0, FIRST, 1))
    feed.send((0, RUNNING, 2))
    feed.send((0, RUNNING, 2), sequence=2)
    assert feed.transitions() == [(1, 2, RUNNING)]
    assert feed.intake.counts.received == 2


def test_steps_on_either_side_of_a_gap_are_never_joined():
    feed = Feed()
    feed.send((0, FIRST, 1))
    feed.send((0, RUNNING, 2))
    feed.send((0, RUNNING, 4), sequence=4)
    feed.send((0, TERMINATED, 5))
    assert feed.transitions() == [(1, 2, RUNNING), (4, 5, TERMINATED)]
    assert (feed.intake.episodes.cut, feed.intake.score.returns) == (1, [])


def test_an_agent_that_vanishes_is_freed_and_is_not_scored():
    feed = Feed(orphan_ticks=3)
    feed.send((0, FIRST, 1), (1, FIRST, 1))
    for number in range(2, 7):
        feed.send((0, RUNNING, number))
    assert len(feed.transitions()) == 5
    assert (len(feed.intake.episodes.open), feed.intake.episodes.cut, feed.intake.counts.dropped) == (1, 1, 1)
    assert not feed.intake.score.returns


def test_a_game_that_returns_within_its_grace_keeps_its_episodes():
    feed = Feed()
    feed.send((0, FIRST, 1))
    feed.intake.depart("game", grace_seconds=1000)
    feed.intake.digest()
    feed.send((0, RUNNING, 2))
    assert feed.transitions() == [(1, 2, RUNNING)]
    feed.intake.depart("game", grace_seconds=0)
    feed.intake.digest()
    assert (len(feed.intake.episodes.open), feed.intake.episodes.cut) == (0, 1)


def test_steps_fifty_versions_old_are_dropped_and_counted():
    feed = Feed(max_lag=8)
    feed.send((0, FIRST, 1), (1, FIRST, 2), (2, FIRST, 3), version=[50, 92, 101])
    feed.send((0, TERMINATED, 4), (1, TERMINATED, 5), (2, TERMINATED, 6), version=100)
    assert feed.transitions(version=100) == [(2, 5, TERMINATED)]
    assert feed.intake.counts.dropped == 2


def test_only_the_policys_own_steps_for_training_are_learned_unless_outside_ones_are_wanted():
    for outside, expected in [(False, [1]), (True, [1, 3])]:
        feed, kinds = (
            Feed(outside=outside),
            {"purpose": [0, EVALUATE, 0, 0], "chooser": [0, 0, OUTSIDE, SNAPSHOT]},
        )
        feed.send(*((agent, FIRST, agent + 1) for agent in range(4)), **kinds)
        feed.send(*((agent, TERMINATED, agent + 10) for agent in range(4)), **kinds)
        assert [seen for seen, *_ in feed.transitions()] == expected
        assert (feed.intake.score.returns, feed.intake.evaluation_score.returns) == ([10], [11])


def test_a_group_reward_counts_once_in_each_members_return():
    feed = Feed()
    feed.send((0, FIRST, 0), (1, FIRST, 0), group=1)
    feed.send((0, TERMINATED, 0), (1, TERMINATED, 0), group=1, group_reward=1)
    feed.transitions()
    assert feed.intake.score.returns == [1, 1]


def test_a_segment_of_a_recurrent_policy_starts_only_at_a_logged_state():
    feed = Feed(state_interval=3)
    for step in range(5):
        feed.send((0, RUNNING if step else FIRST, step), has_state=step % 3 == 0)
    assert [seen for seen, *_ in feed.transitions()] == [0, 1, 2]
    for step in (5, 6, 7):
        feed.send((0, RUNNING, step), has_state=step % 3 == 0)
    assert [seen for seen, *_ in feed.transitions()] == [3, 4, 5]


def test_a_crowd_waits_for_a_few_steps_from_each_agent_and_an_update_takes_them_all():
    feed = Feed(batch_size=10, horizon=4)
    for step in range(5):
        assert feed.transitions() == []
        feed.send(*((agent, RUNNING if step else FIRST, step) for agent in range(100)))
    assert len(feed.transitions()) == 400


def test_a_queue_that_is_not_emptied_drops_its_oldest_rows():
    feed = Feed(batch_size=10)
    for step in range(1000):
        feed.send((0, RUNNING if step else FIRST, step))
        feed.intake.digest()
    assert (feed.intake.queue.queued, feed.intake.queue.room) == (80, 0)
    assert [seen for seen, *_ in feed.transitions()] == list(range(920, 999))


def test_a_paced_crowd_whose_episodes_all_end_at_once_loses_nothing():
    feed = Feed(batch_size=10, horizon=8)
    for step, status in enumerate([FIRST, *[RUNNING] * 5, TERMINATED]):
        feed.send(*((agent, status, step) for agent in range(100)), paced=True)
        feed.intake.digest()
    assert (len(feed.transitions()), feed.intake.counts.dropped) == (600, 0)


def test_a_realtime_flood_pushes_out_no_paced_row():
    feed = Feed(batch_size=10)
    for step in range(200):
        if step < 5:
            feed.send((0, RUNNING if step else FIRST, step), game="paced", sequence=step + 1, paced=True)
        feed.send((0, RUNNING if step else FIRST, 1000 + step), sequence=step + 1)
        feed.intake.digest()
    assert [seen for seen, *_ in feed.transitions()] == [0, 1, 2, 3, *range(1120, 1199)]
    assert feed.intake.queue.surplus == feed.intake.counts.dropped == 120


def test_a_paced_step_is_learned_however_late_unless_an_earlier_learner_chose_it():
    feed = Feed(max_lag=0)
    assert feed.transitions(version=50) == []
    feed.send((0, FIRST, 1), (1, FIRST, 2), version=[49, 50], paced=True)
    feed.send((0, TERMINATED, 3), (1, TERMINATED, 4), version=100, paced=True)
    assert feed.transitions(version=100) == [(2, 4, TERMINATED)]
    assert feed.intake.queue.surplus == 1


def test_a_paced_recurrent_segment_waits_through_any_number_of_updates():
    feed = Feed(max_lag=1, state_interval=3)
    for step in range(7):
        feed.send(
            (0, RUNNING if step else FIRST, step), has_state=step % 3 == 0, version=9 * step, paced=True
        )
        feed.transitions(version=9 * step)
    assert (feed.intake.counts.trained, feed.intake.counts.dropped) == (6, 0)


def test_paced_rows_that_teach_nothing_do_not_pile_up_and_cost_no_step_before_them():
    feed = Feed(batch_size=10, state_interval=3, lookback=1)
    for step in range(2000):
        chooser = OUTSIDE if 5 <= step < 1989 else 0  # a person takes over
        feed.send((0, RUNNING if step else FIRST, step), has_state=step % 3 == 0, chooser=chooser, paced=True)
        if learned := feed.transitions():
            break
    assert [seen for seen, *_ in learned] == [*range(5), *range(1989, 1995)]
    assert feed.segments.rows.size < 100
    assert feed.intake.counts.dropped == 0


STATUSES = st.sampled_from([RUNNING] * 4 + [FIRST, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN])
BLOCKS = st.lists(st.tuples(st.integers(0, 2), STATUSES), min_size=1, max_size=6)


@mock.patch("sideline.experience.queue.BATCHES_HELD", 1000)
@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), BLOCKS, st.sampled_from([1, 1, 1, 0, 2]), st.booleans()), max_size=25
    )
)
def test_regrouping_agrees_with_following_each_agent_by_hand(script):
    feed, sequences, last_row, scores = Feed(orphan_ticks=1000), {"a": 0, "b": 0}, {}, {}
    found, expected, returns, number, scored = [], [], [], 0, []
    feed.intake.scores = [SimpleNamespace(add=lambda ended, _: scored.extend(ended["score"]), forget=len)]
    for game, block, advance, take in script:
        rows = [(agent, status, number := number + 1) for agent, status in block]
        repeat = not advance and sequences[game]
        sequences[game] += 0 if repeat else max(advance, 1)
        feed.send(*rows, game=game, sequence=sequences[game])
        if advance == 2:
            last_row, scores = ({k: v for k, v in d.items() if k[0] != game} for d in (last_row, scores))
        for agent, status, seen in [] if repeat else rows:
            before, score = last_row.pop((game, agent), None), scores.pop((game, agent), None)
            if before and status not in (FIRST, TRUNCATED_UNSEEN):
                expected.append((before, seen, status))
            score = 0 if status == FIRST else None if score is None else score + seen
            if status <= FIRST:
                last_row[game, agent], scores[game, agent] = seen, score
            elif score is not None:
                returns.append(score)
        found += feed.transitions() if take else []
    feed.send(
        (0, FIRST, -2), (0, TERMINATED, -1), (1, FIRST, -4), (1, TERMINATED, -3), game="last", sequence=1
    )
    found += feed.transitions()
    assert [step for step in sorted(found) if step[0] > 0] == sorted(expected)
    assert sorted(scored) == sorted([*returns, -1, -3])
    assert len(feed.intake.episodes.open) == len(last_row)


def test_a_paused_crowd_does_not_make_the_others_batch_wait():
    feed = Feed(batch_size=2, horizon=1)
    feed.send(*((agent, FIRST, 0) for agent in range(100)), game="crowd", sequence=1)
    feed.send(*((agent, RUNNING, 0) for agent in range(100)), game="crowd", sequence=2)
    assert len(feed.transitions()) == 100
    feed.send((0, FIRST, 1), (0, RUNNING, 2), (0, RUNNING, 3), sequence=1)
    assert len(feed.transitions()) == 2
