"""What Gymnasium's and PettingZoo's environments become as rows."""

import contextlib
import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from mpe2 import simple_tag_v4
from pettingzoo.classic.tictactoe import tictactoe

from sideline_client import Client, RunFinished, Status
from sideline_client.games.gymnasium import play_gymnasium
from sideline_client.games.pettingzoo import play_pettingzoo
from tests.processes import policy_status
from tests.toys import NUMBER


class Watched(Client):
    """A real client that notes each agent's rows, and stops after some ticks."""

    def __init__(self, server, prefix, ticks):
        super().__init__(server.address, "local", seed=0)
        self.prefix, self.ticks_left, self.rows = prefix, ticks, {}

    def declare(self, observation_space, action_space, behavior="default", team=0):
        return super().declare(observation_space, action_space, f"{self.prefix}/{behavior}/{team}", team)

    def step(self, ticks):
        if not self.ticks_left:
            raise RunFinished
        self.ticks_left -= 1
        for squad, tick in ticks.items():
            for index, agent in enumerate(tick.agents):
                seen = copy.deepcopy(squad.spaces.observation.pick(tick.observations, index))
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
