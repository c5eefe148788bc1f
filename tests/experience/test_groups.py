import numpy as np
import pytest

from sideline.experience.groups import NOBODY, line_up
from sideline.experience.intake import Intake
from sideline.experience.segments import BatchSpec
from sideline_client import Space
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED, Codec
from sideline_client.protocol.spaces import Spaces

CODEC = Codec(Spaces(Space("box", (1,)), Space("discrete", sizes=(2,))))


class Table:
    """Takes rows as (name, status, reward, group reward), where the name `b3` is agent b at tick 3."""

    def __init__(self, **batch_spec):
        self.intake = Intake(BatchSpec(batch_size=1, horizon=0, groups=True, **batch_spec), 10, 1000)
        self.blocks = {}

    def play(self, *written, game="game", group=1, logged=()):
        names, status, reward, shared = zip(*((*row, 0, 0)[:4] for row in written), strict=True)
        rows = CODEC.blank(len(names))._replace(
            agent=np.array([ord(name[0]) for name in names]),
            tick=np.array([int(name[1:]) for name in names]),
            status=np.uint8(status),
            reward=np.float32(reward),
            group=np.full(len(names), group, np.int32),
            group_reward=np.float32(shared),
            has_state=np.isin(names, logged),
            observations=(np.zeros((len(names), 1)),),
        )
        self.blocks[game] = number = self.blocks.get(game, 0) + 1
        self.intake.receive(game, 0, number, number, rows)
        return self

    def lined_up(self):
        """By the name of each row, in which an ending row has a full stop."""
        self.intake.digest()
        segments = self.intake.take(0)
        rows, lineup = segments.rows, line_up(segments)
        described = zip(rows.agent, rows.tick, rows.is_step, strict=True)
        names = [f"{chr(agent)}{tick}{'' if step else '.'}" for agent, tick, step in described]
        self.learned = {names[row] for row in np.flatnonzero(segments.learn)}
        self.mates = {
            name: {names[row] for row in mates if row != NOBODY}
            for name, mates in zip(names, lineup.mates, strict=True)
        }
        self.mates_reward = dict(zip(names, lineup.mates_reward.tolist(), strict=True))
        self.heirs = {
            names[row]: (names[lineup.heir[row]], lineup.bequest[row])
            for row in np.flatnonzero(lineup.heir != NOBODY)
        }
        return self


def test_an_agent_sees_the_latest_row_of_each_mate_who_is_in_play():
    table = Table().play(
        ("a1", FIRST), ("b1", FIRST), ("a2", RUNNING), ("c2", FIRST), ("a3", RUNNING), ("b3", TERMINATED)
    )
    mates = table.lined_up().mates
    assert (mates["a1"], mates["a2"], mates["c2"], mates["a3"]) == (
        {"b1"},
        {"b1", "c2"},
        {"a2", "b1"},
        {"c2"},
    )


@pytest.mark.parametrize(("game", "group"), [("another", 1), ("game", 2), ("game", 0)])
def test_other_groups_and_other_games_are_no_mates(game, group):
    table = Table().play(("a1", FIRST), ("a2", TERMINATED))
    table.play(("b1", FIRST), ("b2", RUNNING, 5), ("b3", TERMINATED), game=game, group=group).lined_up()
    assert not any(table.mates.values()) and not table.heirs and not any(table.mates_reward.values())


def test_a_step_gets_what_its_mates_earn_while_it_lasts_and_not_what_comes_with_a_first_row():
    table = Table().play(("a1", FIRST), ("b1", FIRST, 9), ("b2", RUNNING, 1), ("c2", FIRST, 9))
    rewards = table.play(("a3", TERMINATED, 4), ("b3", TERMINATED, 2)).lined_up().mates_reward
    assert (rewards["a1"], rewards["b1"], rewards["b2"]) == (3, 0, 4)


def test_a_leaver_inherits_from_one_who_stays_but_not_from_the_next_episode():
    table = Table().play(("a1", FIRST), ("b1", FIRST), ("a2", TERMINATED, 0, 1), ("b2", RUNNING, 3, 1))
    table.play(("b3", TERMINATED, 0, 1), ("a3", FIRST), ("b3", FIRST), ("a4", RUNNING), ("b4", RUNNING))
    assert table.lined_up().heirs == {"a2.": ("b2", 3)}


def test_a_leaver_between_decisions_gets_what_the_group_earns_next_but_nothing_twice():
    table = Table().play(("a1", FIRST), ("b1", FIRST), ("a2", TERMINATED, 0, 1), ("b3", TERMINATED, 0.5, 11))
    assert table.lined_up().heirs == {"a2.": ("b3.", 10.5)}


def test_a_leaver_has_an_heir_even_if_the_batch_ends_before_its_mates_decide_again():
    table = Table().play(("a1", FIRST), ("b1", FIRST), ("a6", RUNNING), ("b6", RUNNING), ("a8", TERMINATED))
    assert table.lined_up().heirs == {"a8.": ("b6", 0)}


def test_a_group_that_is_cut_off_is_valued_by_its_final_observations_together():
    table = Table().play(("a1", FIRST), ("b1", FIRST), ("a2", TRUNCATED), ("b2", TRUNCATED), ("a2", FIRST))
    assert (table.lined_up().mates["a2."], table.mates["a2"], table.heirs) == ({"b2."}, set(), {})


def test_steps_that_wait_for_their_sequence_keep_the_mates_who_have_left():
    table = Table(state_interval=4)
    table.play(("a1", FIRST), ("b1", FIRST), ("a2", RUNNING), ("b2", TERMINATED, 7), logged=["a1", "b1"])
    assert (table.lined_up().learned, table.heirs) == ({"b1"}, {"b2.": ("a2", 0)})
    table.play(("a3", RUNNING), ("a4", TERMINATED)).lined_up()
    assert (table.learned, table.mates["a1"], table.mates_reward["a1"]) == ({"a1", "a2", "a3"}, {"b1"}, 7)
    counts = table.intake.counts
    assert (counts.received, counts.trained, counts.dropped) == (4, 4, 0)


def test_an_agent_that_vanishes_is_soon_no_mate_and_holds_no_rows_back():
    table = Table().play(("a1", FIRST), ("b1", FIRST))
    for tick in range(2, 8):
        table.play((f"a{tick}", RUNNING)).lined_up()
    assert table.mates == {"a6": set(), "a7": set(), "b1": set()}
