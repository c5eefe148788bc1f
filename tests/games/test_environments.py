"""What Gymnasium's and PettingZoo's environments become as rows."""

import contextlib
import copy
import itertools
from decimal import Decimal

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from mpe2 import simple_tag_v4
from pettingzoo import ParallelEnv
from pettingzoo.classic.tictactoe import tictactoe

from sideline_client import Client, RunFinished, SidelineError, Space, Status
from sideline_client.games import open_games
from sideline_client.games.copies import Copies
from sideline_client.games.gymnasium import play_gymnasium
from sideline_client.games.options import GameOptions
from sideline_client.games.pettingzoo import play_pettingzoo
from tests.processes import policy_status
from tests.toys import NUMBER


class Watched(Client):
    """A real client that notes each agent's rows, and stops after some ticks."""

    def __init__(self, server, prefix, ticks):
        super().__init__(server.address, "local", seed=0)
        self.prefix, self.ticks_left, self.rows = prefix, ticks, {}
        self.final_masks = set()

    def declare(self, observation_space, action_space, behavior="default", team=0, engine=""):
        return super().declare(observation_space, action_space, f"{self.prefix}/{behavior}/{team}", team)

    def step(self, ticks):
        if not self.ticks_left:
            raise RunFinished
        self.ticks_left -= 1
        for squad, tick in ticks.items():
            for index, agent in enumerate(tick.agents):
                seen = copy.deepcopy(squad.spaces.observation.pick(tick.observations, index))
                if tick.status[index] == Status.TRUNCATED and tick.masks is not None:
                    self.final_masks.add(tuple(tick.masks[index]))
                key = squad.behavior.removeprefix(f"{self.prefix}/"), int(agent)
                self.rows.setdefault(key, []).append((tick.status[index], tick.rewards[index], seen))
        return super().step(ticks)


def watch(server, name, play, envs, ticks):
    with Watched(server, name, ticks) as client, contextlib.suppress(RunFinished):
        play(client, envs, 0)
    return client.rows


class Countdown(gymnasium.Env):
    """Observes 0, 1... and 9 at the end. The only action allowed is the number of steps taken."""

    observation_space, action_space = NUMBER, Discrete(4)

    def __init__(self, length, terminates):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {"action_mask": np.int8([1, 0, 0, 0])}

    def step(self, action):
        assert action == self.time
        self.time += 1
        over, info = self.time == self.length, {"action_mask": np.int8(np.arange(4) == self.time)}
        return (
            np.float32([9 if over else self.time]),
            1,
            over and self.terminates,
            over and not self.terminates,
            info,
        )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_true_final_observation_and_no_false_step(shared_server, name, mode):
    envs = SyncVectorEnv(
        [lambda: Countdown(2, True), lambda: Countdown(3, False)], copy=False, autoreset_mode=mode
    )
    rows = watch(shared_server, name, play_gymnasium, envs, ticks=12)
    short, long = ([(status, seen[0]) for status, _, seen in rows["default/0", agent]] for agent in (0, 1))
    assert short[:9] == [(Status.FIRST, 0), (Status.RUNNING, 1), (Status.TERMINATED, 9)] * 3
    assert (
        long[:12] == [(Status.FIRST, 0), (Status.RUNNING, 1), (Status.RUNNING, 2), (Status.TRUNCATED, 9)] * 3
    )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_time_limits_row_has_the_mask_of_the_final_observation(shared_server, name, mode):
    envs = SyncVectorEnv([lambda: Countdown(2, True), lambda: Countdown(3, False)], autoreset_mode=mode)
    with Watched(shared_server, name, 12) as client, contextlib.suppress(RunFinished):
        play_gymnasium(client, envs, 0)
    assert client.final_masks == {(0, 0, 0, 1)}


class Quirky(gymnasium.Env):
    """Two steps that pay 1 each. Each number that it gives is of the next of several sorts."""

    observation_space, action_space = Discrete(3), Discrete(4)

    def __init__(self, infos=({},), **spaces):
        vars(self).update(spaces)
        sorts = [float, np.float16, Decimal, lambda x: [x], lambda x: np.array([[x]]), np.uint8, np.array]
        self.sorts, self.infos, self.actions = itertools.cycle(sorts), itertools.cycle(infos), []

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return next(self.sorts)(0), next(self.infos)

    def step(self, action):
        self.time += 1
        self.actions.append(action)
        return *(next(self.sorts)(x) for x in (self.time, 1, int(self.time == 2), 0)), next(self.infos)


class QuirkyPair(ParallelEnv):
    """Two such games side by side. Those that end see nothing, and stay in `agents`."""

    possible_agents = agents = ("a_0", "a_1")

    def __init__(self, *arguments, **spaces):
        self.games = {name: Quirky(*arguments, **spaces) for name in self.agents}
        self.actions = self.games["a_0"].actions

    def observation_space(self, name):
        return self.games[name].observation_space

    def action_space(self, name):
        return self.games[name].action_space

    def reset(self, seed=None, options=None):
        return self.by_agent([game.reset() for game in self.games.values()])

    def step(self, actions):
        seen, *others = self.by_agent([game.step(actions[name]) for name, game in self.games.items()])
        return {} if self.games["a_0"].time == 2 else seen, *others

    def by_agent(self, results):
        return [dict(zip(self.agents, column, strict=True)) for column in zip(*results, strict=True)]


@pytest.fixture(params=["gymnasium", "pettingzoo"])
def play_quirky(request, shared_server, name):
    """Gives the first agent's rows and actions."""

    def play(*arguments, **spaces):
        if request.param == "gymnasium":
            envs = [Quirky(*arguments, **spaces) for _ in range(2)]
            envs[1].reset()  # so that the copies' sorts and infos differ
            rows = watch(shared_server, name, play_gymnasium, Copies(envs), 60)
        else:
            envs = [QuirkyPair(*arguments, **spaces)]
            rows = watch(shared_server, name, play_pettingzoo, envs, 60)
        return next(iter(rows.values())), envs[0].actions

    return play


def test_an_info_may_hold_anything_and_a_number_may_be_of_any_sort(play_quirky):
    infos = [
        {"x": np.zeros(2)},
        {"x": np.zeros(3)},
        {"x": 3},
        {"x": None},
        {"x": {"y": 1}},
        None,
        "text",
        [1],
    ]
    rows, _ = play_quirky(infos)
    assert [row[:2] for row in rows[:60]] == [
        (Status.FIRST, 0),
        (Status.RUNNING, 1),
        (Status.TERMINATED, 1),
    ] * 20


def test_a_mask_may_be_a_list_a_board_or_a_part_for_each_branch(play_quirky):
    masks = [[0, 1, 0, 0, 1, 0], np.array([[0, 1, 0], [0, 1, 0]], bool), ([0, 1], np.int8([0, 0, 1, 0]))]
    _, actions = play_quirky([{"action_mask": mask} for mask in masks], action_space=MultiDiscrete([2, 4]))
    assert {tuple(action) for action in actions} == {(1, 2)}


def test_the_action_space_contains_every_action_whatever_its_types_and_bounds(play_quirky):
    boxes = [Box(-0.1, 0.1, (2,), dtype) for dtype in (np.float16, np.float32, np.float64)]
    whole = {"box": Box(-2, 3, (2, 2), np.int8), "flags": Box(0, 1, (2,), bool), "bits": MultiBinary(2)}
    space = Tuple([*boxes, Box(0.3, 0.3, (1,), np.float64), Dict(whole), MultiDiscrete([2, 3], np.uint8)])
    _, actions = play_quirky(action_space=space)
    assert all(map(space.contains, actions))
    assert set(np.ravel([action[4]["box"] for action in actions])) == set(range(-2, 4))


def test_a_game_may_have_sidelines_own_spaces(play_quirky):
    own = {
        "observation_space": Space("box", [1, 1], layout="entities"),
        "action_space": Space("discrete", sizes=3),
    }
    assert set(play_quirky(**own)[1]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"step": lambda action: (0, 1, False, {})}, r"step\(\) returned \(0, 1, False, {}\), but expected"),
        ({"reset": lambda seed: np.zeros(2)}, r"reset\(\) returned array.*expected \(observation, info\)"),
        ({"step": lambda action: (0, None, False, False, {})}, "the rewards as an array of numbers"),
        ({"step": lambda action: (0, 1, [True, False], False, {})}, r"terminated with shape \[2\]"),
        ({"infos": [{"action_mask": [1, 1]}]}, r"the mask with shape \[2\], but expected \[4\]"),
    ],
)
def test_what_a_game_gets_wrong_is_named(shared_server, name, changes, cause):
    with pytest.raises(SidelineError, match=cause):
        watch(shared_server, name, play_gymnasium, Copies([Quirky(**changes)]), 3)


def seedless():
    return Quirky(reset=lambda: 0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (f"{__name__}:Countdown", "needs arguments"),
        (f"{__name__}:seedless", "does not take the argument `seed`"),
        ("gymnasium:Env", "has no `observation_space`"),
    ],
)
def test_a_function_that_gives_no_playable_game_is_refused(function, cause):
    with pytest.raises(SidelineError, match=cause):
        open_games(GameOptions(env_fn=function), 0)


def test_the_losers_reward_lands_on_its_last_action_and_the_returns_sum_to_zero(shared_server, name):
    rows = watch(shared_server, name, play_pettingzoo, [tictactoe.env()], ticks=200)
    crosses, noughts = rows["player/0", 0], rows["player/1", 1]
    assert all(reward == 0 for status, reward, _ in crosses + noughts if status != Status.TERMINATED)
    endings = [
        [reward for status, reward, _ in own if status == Status.TERMINATED] for own in (crosses, noughts)
    ]
    assert set(zip(*endings, strict=True)) == {(1, -1), (-1, 1), (0, 0)}  # an illegal move would give (-1, 0)
    means = [
        policy_status(
            shared_server, f"{name}/player/{team}", lambda status: status["episodes"] == len(endings[0])
        )
        for team in (0, 1)
    ]
    assert means[0]["episode_return_mean"] == pytest.approx(np.mean(endings[0]))
    assert means[1]["episode_return_mean"] == pytest.approx(-np.mean(endings[0]))


def test_parallel_agents_that_share_a_name_share_a_behavior_and_time_limits_are_truncations(
    shared_server, name
):
    envs = [simple_tag_v4.parallel_env(max_cycles=3) for _ in range(2)]
    rows = watch(shared_server, name, play_pettingzoo, envs, ticks=7)
    assert sorted(behavior for behavior, _ in rows) == ["adversary/0"] * 6 + ["agent/0"] * 2
    episode = [Status.FIRST, Status.RUNNING, Status.RUNNING, Status.TRUNCATED]
    assert all([status for status, *_ in own] == [*episode, *episode, Status.FIRST] for own in rows.values())
