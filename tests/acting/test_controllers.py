import numpy as np
import pytest

from sideline_client import Status, Tick
from sideline_client.acting.controllers import Controllers, choose_actions
from sideline_client.acting.squad import to_rows
from sideline_client.protocol.rows import OUTSIDE, POLICY, SNAPSHOT, Codec
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

FIRST, RUNNING, ENDED = Status.FIRST, Status.RUNNING, Status.TERMINATED


@pytest.fixture(scope="module")
def actors():
    """Three versions of a policy that has a memory."""
    rehearsal, actors = Rehearsal(NUMBER, NUMBER, memory={"kind": "lstm", "size": 4}), []
    for _ in range(3):
        rehearsal.perturb()
        actors.append(rehearsal.actor)
    return actors


def rows_of(actor, statuses, tick=1, **options):
    """`statuses` has (agent, status) pairs. An agent sees its own number, and plays greedily."""
    agents, status = np.array(statuses).T
    given = Tick(agents, status, np.zeros(len(agents)), agents[:, None], training=False, **options)
    return to_rows(given, Codec(actor.spaces, actor.logged_state_size), tick)


def play(newest, controllers, statuses, **options):
    return choose_actions(newest, [(rows_of(newest, statuses, **options), controllers)])[0]


def test_an_episode_ends_under_the_snapshot_that_began_it(actors):
    newest, old, older = actors
    controllers = Controllers(orphan_ticks=100)
    play(newest, controllers, [(1, FIRST), (2, FIRST), (3, FIRST)])
    controllers.assign(old)
    logged = play(newest, controllers, [(1, RUNNING), (2, ENDED), (2, FIRST), (3, RUNNING)]).logged.unpack()
    assert logged.chooser.tolist() == [POLICY, POLICY, SNAPSHOT, POLICY]
    controllers.assign(older)
    logged = play(newest, controllers, [(3, FIRST), (2, RUNNING), (1, RUNNING)]).logged.unpack()
    assert logged.version.tolist() == [older.version, old.version, newest.version]
    controllers.assign(None)
    logged = play(newest, controllers, [(2, ENDED), (2, FIRST), (3, RUNNING)]).logged.unpack()
    assert logged.version.tolist() == [old.version, newest.version, older.version]
    assert logged.chooser.tolist() == [SNAPSHOT, POLICY, SNAPSHOT]
    assert logged.has_state.tolist() == [0, 1, 0]


def test_each_agent_acts_and_remembers_as_if_its_snapshot_played_alone(actors):
    newest, controllers, other = actors[0], Controllers(100), Controllers(100)
    for agent, actor in enumerate(actors):
        controllers.assign(None if actor is newest else actor)
        play(newest, controllers, [(agent, FIRST)])
    ticks = [(rows_of(newest, [(9, FIRST)]), other)]
    ticks += [(rows_of(newest, [(2, RUNNING), (7, ENDED), (0, RUNNING), (1, RUNNING)]), controllers)]
    together = choose_actions(newest, ticks)[1].actions
    for agent, action in zip((2, 0, 1), together, strict=True):
        alone = Controllers(100)
        first = play(actors[agent], alone, [(agent, FIRST)]).actions[0]
        assert action == pytest.approx(play(actors[agent], alone, [(agent, RUNNING)]).actions[0], abs=1e-6)
        assert action != pytest.approx(first, abs=1e-6)


def test_an_episode_that_a_lost_stream_began_goes_to_the_snapshot_and_a_person_stays_a_person(actors):
    controllers = Controllers(100)
    controllers.assign(actors[1])
    outside = {"actions": [[0.5], [0.5]], "outside": [False, True]}
    decision = play(actors[0], controllers, [(1, RUNNING), (2, RUNNING)], **outside)
    assert decision.logged.column("chooser").tolist() == [SNAPSHOT, OUTSIDE]
    assert decision.actions[1] == 0.5


def test_agents_that_end_or_vanish_are_forgotten(actors):
    controllers = Controllers(orphan_ticks=10)
    controllers.assign(actors[1])
    play(actors[0], controllers, [(1, FIRST), (2, FIRST), (3, FIRST)], tick=1)
    play(actors[0], controllers, [(1, ENDED)], tick=2)
    assert len(controllers) == 2
    play(actors[0], controllers, [(2, RUNNING)], tick=12)
    assert len(controllers) == 1
