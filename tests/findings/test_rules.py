from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from sideline.findings.evidence import Evidence
from sideline.findings.returns import no_reward
from sideline.findings.rules import RULES
from sideline_client import Space, Status
from tests.findings.plays import found, levels, watched


def unpaid(play):
    play.rewards[:] = 0


def always_paid(play):
    play.rewards[:] = 1


def step_penalty(play):
    play.rewards[:] = -1


def endless(play):
    play.ending = Status.RUNNING


def stuck_number(play):
    play.seen[..., 2] = 0.25


def dead_sensor(play):
    play.more = [("flat", np.zeros((*play.age.shape, 3)))]


def black_camera(play):
    play.more = [("image_hwc", np.zeros((*play.age.shape, 4, 4, 3), np.uint8))]


def clock(play):
    play.see_too(play.steps_before + play.age)


def in_millimetres(play):
    play.seen[..., 1] *= 1000


def far_when_unseen(play):
    play.seen[..., 2][play.random.random(play.age.shape) < 0.1] = 1e6


def bytes_as_floats(play):
    play.more = [("image_hwc", play.random.uniform(0, 255, (*play.age.shape, 2, 2, 1)))]


def entities_in_pixels(play):
    play.more = [("entities", play.random.uniform(0, (1, 640), (*play.age.shape, 3, 2)))]


def far_when_unseen_and_moved(play):
    play.seen[..., 1][play.random.random(play.age.shape) < 0.05] = 1e6


def jackpot(play):
    play.rewards[0, 7] = -1e4


def jackpot_that_ousts_the_goal(play):
    play.rewards *= play.steps_before < 10_000
    jackpot(play)


def loose_wire(play):
    play.actions[..., 1] = play.random.integers(2, size=play.age.shape)


def limit_as_ending(play):
    play.ending = Status.TERMINATED


def shrinking(steps):
    return max(40 - steps // 500, 5)


def dying_ends_the_cost(play):
    play.rewards[:], play.ending = -1, Status.TERMINATED
    play.rewards[:, -1] = -3
    play.see_too(play.age)


def gives_up(play):
    if play.steps_before > 4000:
        play.logp, play.rewards = -0.01, play.rewards * 0.9


def rises_and_falls(play):
    play.rewards += min(play.steps_before / 4000, 5) * (play.steps_before < 30_000)


RAW = {"network": {"normalize": False}}
MISTAKES = [
    (unpaid, {}, "no_reward", "No reward has come in 40,000 steps"),
    (always_paid, {}, "no_reward", "has returned 25,"),
    (endless, {"length": 250}, "no_endings", "the oldest has had 5,000"),
    (stuck_number, {}, "constant_observation", "Number 2 of sensor 0 stayed at 0.25"),
    (dead_sensor, {}, "constant_observation", "None of the 3 numbers of sensor 1"),
    (black_camera, {}, "constant_observation", "Camera 1 has shown a blank picture"),
    (clock, {}, "drifting_observation", "Number 3 of sensor 0 grew"),
    (in_millimetres, RAW, "unscaled_observation", "Number 1 of sensor 0 reached"),
    (far_when_unseen, {}, "unscaled_observation", "jumps to 1,000,000"),
    (far_when_unseen_and_moved, {}, "unscaled_observation", "Number 1 of sensor 0"),
    (bytes_as_floats, {}, "unscaled_observation", "camera 1 is 255, but white is 1"),
    (entities_in_pixels, {}, "unscaled_observation", "Number 1 of sensor 1 reached 640"),
    (jackpot, {}, "reward_outlier", "about -10,000 came in 20 of 40,000 steps"),
    (jackpot_that_ousts_the_goal, {}, "reward_outlier", "about -10,000"),
    (loose_wire, {}, "action_ignored", "discrete action 1 changed nothing"),
    (limit_as_ending, {}, "time_limit_as_ending", "ended after 25 steps"),
    (dying_ends_the_cost, {"length": shrinking}, "rewarded_for_quitting", "from 40 steps to 5"),
    (gives_up, {}, "stopped_exploring", "Since step 6,000"),
    (rises_and_falls, {}, "collapsed", "The return fell from"),
]


@pytest.mark.parametrize(("plant", "options", "code", "words"), MISTAKES)
def test_a_mistake_is_the_one_warning_and_comes_with_its_evidence(plant, options, code, words):
    (warning,) = (each for each in found(watched(plant, **options)).values() if each.level == "warning")
    assert (warning.code, warning.policy) == (code, "walker")
    assert warning.message.startswith("Behavior 'Walker': ")
    assert words in warning.message


def test_every_code_has_a_mistake_that_shows_it():
    assert {code for _, _, code, _ in MISTAKES} == {rule.__name__ for rule in RULES}


def timer(play):
    play.see_too(play.age)


def rounds_that_are_counted(play):
    play.see_too(1 - play.age / play.length)
    play.ending = Status.TERMINATED


def goal_bonus(play):
    play.rewards[:] = -0.001
    play.rewards[0, -1] = 1


def rare_reward(play):
    play.rewards[:] = 0
    play.rewards[0, -1] = play.steps_before == 20_000


def list_of_padding(play):
    things = np.zeros((*play.age.shape, 4, 2))
    things[..., 0, :] = play.seen[..., :2]
    play.more = [("entities", things)]


def late_action(play):
    moves = play.actions.copy()
    moves[..., 1] = np.roll(moves[..., 1], 10, axis=1)
    play.walk(moves)


def action_that_pays_by_the_state(play):
    loose_wire(play)
    play.rewards[:, 1:] += ((play.actions[..., 1] > 0) == (play.seen[..., 2] > 0))[:, :-1]


def sooner_to_the_goal(play):
    dying_ends_the_cost(play)
    play.rewards[:, -1] = 10


def solved(play):
    play.rewards[:] = min(play.steps_before / 10_000, 1)
    play.logp = -0.01


def won_by_chance_too(play):
    play.logp, play.rewards = -0.01, np.where(play.age == play.length, 1.0, 0)
    play.rewards[0] *= play.steps_before > 0


@pytest.mark.parametrize(
    ("plant", "options"),
    [
        (None, {}),
        (timer, {}),
        (timer, {"length": 1000}),
        (rounds_that_are_counted, {}),
        (limit_as_ending, {"length": 5}),
        (in_millimetres, {}),
        (goal_bonus, {}),
        (rare_reward, {}),
        (list_of_padding, {}),
        (late_action, {}),
        (action_that_pays_by_the_state, {}),
        (sooner_to_the_goal, {"length": shrinking}),
        (solved, {}),
        (won_by_chance_too, {}),
        (jackpot, {"algo": "dqn", "max_reward": 1}),
        (unpaid, {"rewards": {"game": 0, "gail": {}}}),
        (rises_and_falls, {"lessons": lambda steps: int(steps >= 30_000)}),
        (rises_and_falls, {"self_play": {}}),
    ],
)
def test_a_sound_game_has_no_finding(plant, options):
    assert found(watched(plant, **options)) == {}


def ray_that_never_hits(play):
    play.see_too(np.where(play.random.random(play.age.shape) < 0.01, 3, 20))
    play.see_too(20)


def wall_that_is_not_yet_touched(play):
    play.see_too(0)
    play.see_too(play.random.normal(size=play.age.shape))


def shot_that_seldom_hits(play):
    loose_wire(play)
    play.actions[0, 7, 1] = 1
    play.rewards[0, 8] += 10 * (play.steps_before % 8000 == 0)


def door_that_is_not_yet_found(play):
    loose_wire(play)
    play.rewards[:] = -0.01


def time_on_a_dial(play):
    play.see_too(np.sin(2 * np.pi * play.age / play.length))
    play.ending = Status.TERMINATED


def signal_to_a_teammate(play):
    loose_wire(play)
    play.group = 1


def verdict_at_the_end(play):
    play.rewards[:, :-1], play.ending = 0, Status.TERMINATED


def rounds_that_stand_alone(play):
    play.seen, play.ending = play.random.normal(size=play.seen.shape), Status.TERMINATED
    play.rewards[:, 1:] = play.actions[:, :-1].sum(2)


def goal_with_no_prize(play):
    dying_ends_the_cost(play)
    play.rewards[:, -1] = -1


def read_only_once(play):
    play.see_too(np.arange(len(play.age))[:, None] % 4)


@pytest.mark.parametrize(
    ("plant", "options", "code"),
    [
        (step_penalty, {}, "no_reward"),
        (unpaid, {"rewards": {"curiosity": {}}}, "no_reward"),
        (endless, {}, "no_endings"),
        (ray_that_never_hits, {}, "constant_observation"),
        (wall_that_is_not_yet_touched, {}, "constant_observation"),
        (clock, {"steps": 12_000}, "drifting_observation"),
        (shot_that_seldom_hits, {}, "action_ignored"),
        (door_that_is_not_yet_found, {"steps": 32_000}, "action_ignored"),
        (time_on_a_dial, {}, "time_limit_as_ending"),
        (read_only_once, {}, "constant_observation"),
        (stuck_number, {"lessons": lambda steps: 0}, "constant_observation"),
        (signal_to_a_teammate, {}, "action_ignored"),
        (verdict_at_the_end, {}, "time_limit_as_ending"),
        (limit_as_ending, {"memory": "lstm"}, "time_limit_as_ending"),
        (rounds_that_stand_alone, {}, "time_limit_as_ending"),
        (goal_with_no_prize, {"length": lambda steps: shrinking(abs(steps - 2000))}, "rewarded_for_quitting"),
        (gives_up, {"algo": "dqn"}, "stopped_exploring"),
    ],
)
def test_what_a_sound_game_could_show_too_is_only_a_note(plant, options, code):
    assert levels(watched(plant, **options)) == {code: "note"}


@pytest.mark.parametrize(("states", "level"), [(2, "warning"), (64, "note")])
def test_a_reward_may_wait_in_a_state_that_was_never_seen(states, level):
    case = watched(unpaid)
    case.evidence.samples = [steps._replace(seen=steps.seen[:, :1] > 0) for steps in case.evidence.samples]
    spaces = replace(case.spaces, observation=Space("discrete", sizes=(states,)))
    (sign,) = no_reward(replace(case, spaces=spaces))
    assert sign.is_sure == (level == "warning")


@pytest.mark.parametrize("plant", [unpaid, stuck_number, jackpot, loose_wire, limit_as_ending])
def test_a_finding_goes_once_the_game_is_mended(plant):
    case = watched(plant)
    assert found(case)
    assert found(watched(case=case, steps=80_000)) == {}


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ("unity", "EpisodeInterrupted()"),
        ("unity-barracuda", "EpisodeInterrupted()"),
        ("godot", "get_obs()"),
        ("godot-addon", "truncate_episode()"),
        ("gymnasium", "truncated=True"),
        ("pettingzoo", "truncations"),
        ("our own", "TRUNCATED"),
    ],
)
def test_advice_is_in_the_words_of_the_engine(engine, words):
    case = replace(watched(limit_as_ending, steps=2000), engine=engine)
    assert words in found(case)["time_limit_as_ending"].message


def test_a_time_limit_is_only_a_note_in_an_engine_that_cannot_report_one():
    case = replace(watched(limit_as_ending, steps=10_000), engine="godot")
    assert levels(case) == {"time_limit_as_ending": "note"}
    assert levels(replace(case, engine="godot-addon")) == {"time_limit_as_ending": "warning"}


@pytest.mark.parametrize(("last_step", "level"), [(-1, "warning"), (0, "note")])
def test_an_easy_ending_that_spares_the_last_step_its_cost_may_be_a_finish_line(last_step, level):
    def race(play):
        dying_ends_the_cost(play)
        play.rewards[:, -1] = last_step

    case = watched(race, length=lambda steps: 20 if steps < 4000 else 10, steps=16_000)
    case.evidence.endings.longest = 30  # so that the first episodes did not run out of time
    assert levels(case) == {"rewarded_for_quitting": level}


def test_the_evidence_does_not_grow_with_the_run():
    def size(case):
        held = [column for steps in case.evidence.samples + case.evidence.untried for column in steps]
        return len(TypeAdapter(Evidence).dump_json(case.evidence)) + sum(column.nbytes for column in held)

    case = watched(loose_wire, steps=80_000)
    early = size(case)
    assert size(watched(loose_wire, case=case, steps=300_000)) < 1.01 * early
