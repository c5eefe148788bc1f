"""Repeatable runs, on real servers. Each has every kind of policy, to spare their starts."""

import time

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sideline import Server
from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline_client import Client, SidelineError, Status, Tick
from sideline_client.acting.checkpoints import ACTOR, STATE, find_checkpoints
from tests.processes import policy_status, read_metrics
from tests.wire import RawGame, declare, tick

MODES = ("local", "remote")
AGENTS = np.arange(6)
SMALL = {"network": {"hidden": [8]}, "batch_size": 48, "return_window": 5}
ON_POLICY = SMALL | {"horizon": 1, "minibatch_size": 48}
PPO = ON_POLICY | {"epochs": 1}
REPLAY = SMALL | {"warmup": 0, "replay_ratio": 1, "minibatch_size": 32}
MEMORY = {"size": 8, "sequence_length": 4}
SIGNAL = {"network": {"hidden": [8]}, "epochs": 1}
SELF_PLAY = {"save_steps": 50, "swap_steps": 20, "team_change": 100, "latest_ratio": 0.3}
KINDS = {
    "ppo": PPO | {"memory": MEMORY | {"kind": "lstm"}, "stop_timesteps": 200},
    "signals": PPO | {"rewards": {"curiosity": SIGNAL, "rnd": SIGNAL}, "batch_size": 70},
    "duel": PPO | {"algo": "poca", "self_play": SELF_PLAY},
    "impala": ON_POLICY | {"algo": "impala", "memory": MEMORY | {"kind": "attention", "window": 3}},
    "bc": SMALL | {"algo": "bc", "batch_size": 16, "cloning": {"epochs": 1}},
} | {algo: REPLAY | {"algo": algo} for algo, kind in SETTINGS.items() if "replay" in kind.model_fields}


def play(server, mode, kinds, stalls):
    """A game that is repeatable, but for its speed. Squads decide at rates of their own, and one is late."""
    random = np.random.default_rng(0)
    teams = [(kind, team) for kind in kinds for team in ((0, 1) if kind in ("duel", "ppo") else (0,))]
    ended, rewards = {}, {}
    with Client(server.address, mode, seed=0) as client:
        for clock in range(90):
            time.sleep(0.12 * (clock in stalls))  # long enough for every timer to fire
            ticks = {}
            for number, (kind, team) in enumerate(teams):
                if (number + clock) % 7 == 0 or (kind == "signals" and clock < 20):
                    continue
                actions = Box(-1, 1, (1,)) if kind in ("sac", "signals") else Discrete(3)
                squad = client.declare(Box(-9, 9, (2,)), actions, f"{mode}-{kind}", team)
                first = ended.get(squad, np.ones(6, bool))
                ended[squad] = ~first & (random.random(6) < 0.3)
                status = np.select([first, ended[squad]], [Status.FIRST, Status.TERMINATED], Status.RUNNING)
                seen = random.normal(client.parameters[mode], size=(6, 2))
                shown = {"actions": AGENTS % 3, "outside": AGENTS < 3} if kind == "bc" else {}
                ticks[squad] = Tick(
                    AGENTS, status, rewards.get(squad, AGENTS), seen, groups=AGENTS % 2 + 1, **shown
                )
            for squad, chosen in client.step(ticks).items():
                rewards[squad] = np.full(6, chosen.sum() % 2 - 0.5)


def train(run, kinds, stalls, **config):
    """What the checkpoints hold, after a game in each mode."""
    lessons = {mode: {"lessons": [{"value": 0, "until": until(mode)}, {"uniform": [1, 2]}]} for mode in MODES}
    policies = {f"{mode}-{kind}": KINDS[kind] for mode in MODES for kind in kinds}
    config |= {"port": 0, "seed": 0, "run_dir": run, "policies": policies, "parameters": lessons}
    with Server(config) as server:
        for mode in MODES:
            play(server, mode, kinds, stalls)
    return {
        each.policy: (each.path.name, each.returns, each.sha256[STATE], each.sha256[ACTOR])
        for each in find_checkpoints(run)
    }


def until(mode):
    return {"reward": -99, "episodes": 5, "policy": f"{mode}-impala"}


def test_a_repeatable_run_gives_the_same_weights_and_last_step_however_its_game_stalls(tmp_path):
    first = train(tmp_path / "a", KINDS, stalls=(), repeatable=True)
    assert train(tmp_path / "b", KINDS, stalls=range(3, 90, 11), repeatable=True) == first
    assert len(first) == 2 * len(KINDS)
    for mode in MODES:
        last = {kind: read_metrics(tmp_path / "a", f"{mode}-{kind}")[-1] for kind in KINDS}
        assert all(line["iteration"] >= 2 and line["dropped"] == 0 for line in last.values()), last
        assert last["ppo"]["env_steps"] < 400  # it met its stop condition
        assert last["impala"][f"lesson/{mode}"] == 1
        assert last["duel"]["snapshots"] > 2
        assert {line["learning_team"] for line in read_metrics(tmp_path / "a", f"{mode}-duel")} == {0, 1}


def test_a_batch_that_a_game_leaves_behind_waits_for_the_next_game(start_server):
    """Or the last weights would depend on whether the update or the stop came first."""
    server = start_server(repeatable=True, defaults=PPO | {"batch_size": 6})
    with Client(server.address, "local", seed=0) as client:
        squad = client.declare(Box(0, 1, (1,)), Discrete(2))
        for status in (Status.FIRST, Status.TERMINATED):
            client.step({squad: Tick(AGENTS, np.full(6, status), AGENTS, np.zeros((6, 1)))})
    policy_status(server, "default", lambda status: status["env_steps"] == 6)
    server.stop()
    assert [each.path.name for each in find_checkpoints(server.run_dir)] == ["000000-6"]


def test_a_seed_alone_does_not_repeat_that_run(tmp_path):
    first = train(tmp_path / "a", ["impala"], stalls=())
    assert train(tmp_path / "b", ["impala"], stalls=range(3, 90, 11)) != first


def test_a_repeatable_run_refuses_a_game_that_would_spoil_it(start_server):
    server = start_server(repeatable=True)

    def refusal(mode, **options):
        with Client(server.address, mode, **options) as client, pytest.raises(SidelineError) as error:
            client.declare(Box(0, 1, (1,)), Discrete(2))
        return str(error.value)

    assert "needs a seed" in refusal("local")
    assert "realtime" in refusal("remote", realtime=True)
    with Client(server.address, "remote") as first:
        first.declare(Box(0, 1, (1,)), Discrete(2))
        policy_status(server, "default")
        assert "two would race" in refusal("local", seed=1)


def test_a_game_that_dies_is_given_up_though_no_turn_follows(start_server):
    server = start_server(repeatable=True, limits={"grace_seconds": 0.2})
    with RawGame(server.address) as game:
        game.send(declare("default"))
        game.send(tick(1, [0], [Status.FIRST], [[0.0]]))
        game.read("actions")
    assert policy_status(server, "default", lambda status: status["episodes_cut"])["episodes_open"] == 0


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"seed": None}, "needs a seed"),
        ({"game": {"realtime": True}}, "--realtime"),
        ({"game": {"game": "Build", "num_envs": 2}}, "the copies race"),
        ({"game": {"num_processes": 2}}, "--num-processes"),
        ({"num_workers": 2}, "--num-workers"),
        ({"ray": "auto"}, "--ray"),
        ({"device": "cuda"}, "--device cuda"),
        ({"frozen": True}, "--frozen"),
    ],
)
def test_repeatable_is_refused_where_it_cannot_hold(config, cause):
    with pytest.raises(SidelineError, match=cause):
        load_config({"repeatable": True, "seed": 0} | config)
