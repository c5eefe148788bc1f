"""One run with self-play and a curriculum, through real games, crashes and a resumption."""

import contextlib
import dataclasses
import shutil

import gymnasium
import numpy as np
import pytest

from sideline import Server
from sideline.config.policy import SelfPlaySettings
from sideline.policies.pool import Pool
from sideline_client import Client, Policy, RunFinished, SidelineError, Status
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.acting.weights import WeightsFetcher
from sideline_client.games import open_games
from sideline_client.games.options import GameOptions
from sideline_client.transport.channel import Channel
from tests.games.unity.standin.communicator import Reset
from tests.games.watching import watch
from tests.policies.standins import Dummy
from tests.processes import child_process, eventually, policy_status, read_metrics
from tests.toys import NUMBER, QUICK, Signs, first_tick

MODES = ("local", "remote")
SELF_PLAY = {"save_steps": 128, "swap_steps": 32, "team_change": 512, "window": 3, "latest_ratio": 0.2}
PARAMETERS = {
    "mass": {"uniform": [1, 2]},
    "wind": {"gaussian": {"mean": 5, "deviation": 0.5}},
    "gap": {"ranges": [[0, 1], [7, 10]]},
    "level": {
        "lessons": [
            {"uniform": [0, 0.5], "until": {"reward": -2, "episodes": 10, "policy": "Duel"}},
            {"value": 1, "until": {"elo": 1201, "policy": "Duel"}},
            {"value": 2, "until": {"reward": 2, "episodes": 10, "policy": "Duel"}, "reset": True},
            3,
        ]
    },
}


def config(run_dir, **self_play):
    duel = QUICK | {"checkpoint_freq": 1, "self_play": SELF_PLAY | self_play}
    policies = {"Duel": duel, "default": {"batch_size": 10**6}}
    return {"port": 0, "seed": 0, "run_dir": run_dir, "policies": policies, "parameters": PARAMETERS}


class Duel:
    """The higher number wins. Each team also has greedy agents, whose actions show which weights play."""

    def __init__(self, client, run):
        self.client, self._run = client, run
        self.squads = [client.declare(NUMBER, NUMBER, "Duel", team) for team in (0, 1)]

    def round(self, prize=1):
        ticks = {squad: first_tick(np.ones((16, 1))) for squad in self.squads}
        home, away = self.client.step(ticks).values()
        for tick, sign in zip(ticks.values(), (1, -1), strict=True):
            won = sign * (home - away)[:, 0] > 0
            tick.status, tick.rewards = np.full(16, Status.TERMINATED), np.where(won, prize, -1)
        self.client.step(ticks)

    def probe(self, status, agent=100):
        tick = dataclasses.replace(first_tick([[1.0]], training=False), agents=[agent], status=[status])
        return [float(each[0, 0]) for each in self.client.step(dict.fromkeys(self.squads, tick)).values()]

    def until(self, condition, prize=1):
        return eventually(lambda: self.round(prize) or condition())

    def meet_a_snapshot(self, server):
        def count():
            return policy_status(server, "Duel")["rows"]["not_for_training"]

        goal = count() + 32
        self.until(lambda: count() > goal)

    def train(self, enough):
        """Play until the metrics from now on are `enough`, and return them."""
        start = len(read_metrics(self._run))
        self.until(lambda: enough(read_metrics(self._run)[start:]))
        return read_metrics(self._run)[start:]


def both_teams_have_learned(lines):
    return {line["learning_team"] for line in lines} == {0, 1}


@contextlib.contextmanager
def duel(server, mode):
    with Client(server.address, mode, seed=0) as client:
        yield Duel(client, server.run_dir)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(config(tmp_path_factory.mktemp("run"))) as server:
        with duel(server, "local") as game:
            assert game.client.parameters["level"] < 0.5
            game.until(lambda: game.client.parameters["level"] == 2)
            game.train(lambda lines: len(lines) > 2 and lines[-3]["snapshots"] == 3)  # so that it is saved
        yield server


@pytest.mark.parametrize("mode", MODES)
def test_only_one_team_learns_at_a_time_and_an_opponent_never_changes_within_an_episode(server, mode):
    before, agents = policy_status(server, "Duel"), range(100, 104)
    episodes = {agent: [] for agent in agents}  # they begin an iteration apart, and never end
    with duel(server, mode) as game:
        for agent in agents:
            episodes[agent].append(game.probe(Status.FIRST, agent))
            game.train(lambda lines: lines)
        for _ in range(2):
            game.train(both_teams_have_learned)
            for agent in agents:
                episodes[agent].append(game.probe(Status.RUNNING, agent))
    steady = np.ptp(list(episodes.values()), axis=1) < 1e-6  # [agents, teams]
    assert 1 in steady.sum(axis=1)  # the others may have begun just as the turn changed
    after = policy_status(server, "Duel", lambda status: not status["episodes_open"])
    received = after["rows"]["received"] - before["rows"]["received"]
    assert (after["env_steps"] - before["env_steps"]) / received == pytest.approx(0.5, abs=0.2)
    assert after["rows"]["trained"] <= after["env_steps"]


def test_a_local_game_that_falls_behind_skips_the_snapshots_that_the_gateway_has_let_go(server):
    with duel(server, "local") as slow, contextlib.closing(Channel(server.address)) as channel:
        with slow.client._inference._lock, duel(server, "remote") as fast:  # its assignments queue up
            fast.train(lambda lines: len(lines) > 4)
            version = policy_status(server, "Duel")["version"]
            fast.until(lambda: WeightsFetcher(random=None).snapshot(channel, "Duel", version) is None)
        slow.train(both_teams_have_learned)
        slow.meet_a_snapshot(server)


def test_each_read_of_a_sampler_draws_from_it(server):
    with Client(server.address, "remote", seed=0) as client:
        mass, wind, gap = ([client.parameters[name] for _ in range(500)] for name in ("mass", "wind", "gap"))
        assert client.parameters.get("absent", 4) == 4
    assert (min(mass), max(mass)) == pytest.approx((1, 2), abs=0.02)
    assert (np.mean(wind), np.std(wind)) == pytest.approx((5, 0.5), abs=0.06)
    assert np.histogram(gap, [0, 1, 7, 10])[0] == pytest.approx([125, 0, 375], abs=30)
    assert not any(1 < value < 7 for value in gap)


class Reader(Signs):
    def __init__(self):
        self.parameters = {"level": -1, "own": 8}

    def reset(self, **options):
        raise RunFinished(f"level {self.parameters['level']:g}, own {self.parameters['own']}")


def wrapped_reader():
    return gymnasium.wrappers.TimeLimit(Reader(), 5)


def test_an_environment_that_joins_late_has_the_current_lesson_at_its_first_reset(server):
    games = open_games(GameOptions(env_fn=f"{__name__}:wrapped_reader"), seed=0)
    with pytest.raises(RunFinished, match="level 2, own 8"):
        games.play(lambda name: Client(server.address, "remote"))


def test_self_play_and_the_lesson_outlive_a_learner_and_a_gateway(server):
    with duel(server, "remote") as remote, duel(server, "local") as local:
        for restarts, role in enumerate(("learner", "gateway"), 1):
            child_process(server, role).kill()
            eventually(lambda restarts=restarts: server.status()["restarts"] == restarts)
            for game in (remote, local):
                lines = game.train(both_teams_have_learned)
                assert {(line["snapshots"], line["lesson/level"]) for line in lines} == {(3, 2)}
                assert game.client.parameters["level"] == 2
                game.meet_a_snapshot(server)


def test_a_resumed_run_has_its_snapshots_rating_and_lesson_before_any_episode_and_takes_a_guest(
    server, start_server, tmp_path
):
    server.stop()
    before = policy_status(server, "Duel")
    saved = find_checkpoint(server.run_dir, "Duel")
    guest = shutil.copytree(saved.path, tmp_path / "guest")
    assert before["elo"] != 1200

    resumed = start_server(**config(server.run_dir, opponents=[guest], latest_ratio=0))
    status = policy_status(resumed, "Duel")
    assert (status["elo"], status["snapshots"]) == (before["elo"], 3)
    guests_action = Policy.from_checkpoint(guest).compute_single_action([1.0])[0][0]
    with watch(resumed.address, engine="unity", game_port=0) as editor:
        unity, _ = editor.press_play()
        assert unity.parameters == {"level": 2}
        assert unity.samplers == {
            "mass": ("uniform", [1, 2]),
            "wind": ("gaussian", [5, 0.5]),
            "gap": ("multirange", [0, 1, 7, 10]),
        }
        for mode in MODES:
            with duel(resumed, mode) as game:
                # By then the window has moved on, and only the guest has those weights.
                game.train(lambda lines: len(lines) > 6)
                game.until(
                    lambda game=game: pytest.approx(guests_action, abs=1e-6) in game.probe(Status.FIRST)
                )

        with duel(resumed, "remote") as game:
            game.until(lambda: game.client.parameters["level"] == 3, prize=100)
        with pytest.raises(Reset):
            eventually(unity.exchange)  # it has no agents, so only a reset ends this
        assert unity.parameters == {"level": 3}

    with pytest.raises(SidelineError, match=r"opponent .*guest cannot stand in for policy 'Other'"):
        Pool(Dummy("Other").publication, SelfPlaySettings(opponents=[guest]), None)
