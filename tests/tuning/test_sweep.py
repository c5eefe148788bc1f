import contextlib
from pathlib import Path

import pytest

from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline.config.resolving import policy_settings
from sideline.runs.games_file import record
from sideline.tuning.space import Space
from sideline.tuning.sweep import Sweep
from sideline.tuning.trial import Trial, is_hopeless, run_trial
from sideline_client import SidelineError
from tests.toys import QUICK

SIGNS = {"env_fn": "tests.toys:Signs"}


@pytest.fixture
def config(tmp_path):
    """As it is given, it cannot learn."""

    def make(*assignments, space=None):
        defaults = QUICK | {"learning_rate": 0, "stop_reward": 0.9, "stop_timesteps": 2500}
        sweep = {"trials": 2, "seeds": 2, "space": space or {"learning_rate": [0.01]}}
        document = {"game": SIGNS, "defaults": defaults, "sweep": sweep, "seed": 1, "repeatable": True}
        return load_config(document | {"run_dir": tmp_path}, assignments=assignments)

    return make


def test_a_sweep_resumes_writes_its_best_config_and_checks_it_on_fresh_seeds(config, tmp_path):
    seeds = []

    def watch(supervisor):
        seeds.append(supervisor.config.seed)
        if len(seeds) == 2:
            raise KeyboardInterrupt
        return contextlib.nullcontext()

    with pytest.raises(KeyboardInterrupt):
        Sweep(config(), watch).run()
    report = Sweep(config(), watch).run()
    first, cut, second, *checks = seeds
    assert cut == second and checks[:2] == checks[2:] and len({first, second, *checks}) == 4
    assert [group["reached"] for group in report["policies"][0]["groups"]] == [0, 2]
    best = load_config(Path(report["config"]))
    assert (policy_settings(best, None).learning_rate.start, best.game) == (0.01, config().game)
    assert policy_settings(best, None).history_bytes > 0 and best.run_dir == tmp_path / "sweep/best"
    assert Sweep(config(), watch).run() == report and len(seeds) == 7
    with pytest.raises(
        SidelineError, match=r"defaults\.epochs from 4 to 5; defaults\.clip from none to 0\.1"
    ):
        Sweep(config("defaults.epochs=5", "defaults.clip=0.1")).run()


def test_settings_that_cannot_train_fail_their_trial_and_are_tried_again_on_resuming(config, caplog):
    caplog.set_level("INFO", "sideline")
    memory = "defaults.memory={kind: attention, size: 12, heads: 2}"
    quick = [memory, "defaults.stop_timesteps=1", "limits.weights=1e6", "defaults.return_window=1"]
    too_large, unfit = {"network.hidden": [[2000, 2000]]}, {"memory.size": [6], "memory.heads": [4]}

    def watch(supervisor):
        if "check" in supervisor.run_dir.name:
            raise KeyboardInterrupt
        return contextlib.nullcontext()

    for space in (too_large, unfit):
        with pytest.raises(KeyboardInterrupt):
            Sweep(config(*quick, space=space), watch).run()
    first, second = (line for line in caplog.messages if line.startswith("trial-02 failed"))
    assert "limits.weights" in first and "multiple of heads" in second


def test_a_trial_that_cannot_win_is_stopped(config):
    endless, best = config("port=0", "defaults.stop_timesteps=1e9"), Trial("", {}, "reached", [200], [1.0])
    trial = run_trial(Trial("poor", {}), endless, [best], 10**9, contextlib.nullcontext)
    assert trial.state == "stopped" and trial.steps[-1] > 250 >= max(trial.steps[:-1], default=0)


@pytest.mark.parametrize(
    ("steps", "score", "rivals", "expected"),
    [(60, 1.1, 3, True), (60, 1.3, 3, False), (40, 0, 3, False), (60, 0, 2, False)],
)
def test_a_trial_is_hopeless_under_the_median_of_three_from_halfway(steps, score, rivals, expected):
    ended = [Trial("", {}, "finished", [0, 100], [0, final]) for final in (1, 2, 9)][:rivals]
    assert is_hopeless(steps, score, [*ended, Trial("", {}, "stopped", [10], [-9])], budget=100) == expected


def test_the_goal_in_fewer_steps_is_best_and_then_the_higher_return():
    worst_first = [("failed", 1, 9), ("stopped", 1, 8), ("finished", 9, 1), ("finished", 9, 2)]
    worst_first += [("reached", 5, 9), ("reached", 4, 0)]
    merits = [Trial("", {}, state, [steps], [score]).merit for state, steps, score in worst_first]
    assert merits == sorted(set(merits))


def test_suggestions_keep_to_the_space_and_gather_where_trials_did_well(config):
    axes = {"gamma": {"low": 0, "high": 1}, "epochs": {"low": 1, "high": 99, "log": True}}
    space, tried = Space(config(space=axes | {"network.hidden": [[8], [8, 8]]})), [{}]
    for seed in range(30):
        tried.append(space.suggest(sorted(tried, key=lambda each: abs(each.get("gamma", 1) - 0.3)), seed))
        assert policy_settings(space.config(tried[-1]), None).network.hidden in ((8,), (8, 8))
    assert sum(abs(each["gamma"] - 0.3) < 0.15 for each in tried[-15:]) >= 8  # by chance, 4 or 5


def test_a_range_is_of_whole_numbers_only_for_a_key_that_counts(config):
    axes = {"rewards.rnd.strength": {"low": 0, "high": 1}, "rewards.rnd.epochs": {"low": 1, "high": 9}}
    strength, epochs = Space(config(space=axes)).suggest([], seed=0).values()
    assert 0 < strength < 1 and isinstance(epochs, int)


def test_a_warning_is_given_once_however_many_settings_are_tried(config, caplog):
    Space(config("defaults.memory.heads=2", space={"gamma": [0.5, 0.6], "eval_episodes": [1, 2]}))
    assert sorted(line.split()[1] for line in caplog.messages) == ["eval_episodes", "memory.heads"]


def test_a_sweep_takes_no_wrapper_from_a_run_in_another_folder(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = load_config({"game": SIGNS | {"wrapper": ["my:wrap"]}})
    other.run_dir.mkdir(parents=True)
    record(other, other.run_dir)
    assert Space(config()).config({}).game.wrapper is None


@pytest.mark.parametrize("algo", sorted(SETTINGS.keys() - {"bc"}))
def test_each_algorithm_that_learns_from_a_game_has_a_space_of_valid_settings(algo):
    space = Space(load_config({"defaults": {"algo": algo}}))
    values = space.suggest([], seed=0)
    assert policy_settings(space.config(values), None).learning_rate.start == values["learning_rate"]


@pytest.mark.parametrize(
    ("assignment", "refusal"),
    [
        ("sweep.space.epoch=[1, 2]", "sweep.space.epoch does not fit.*Did you mean 'epochs'"),
        ("sweep.space.gamma={low: 0.5, high: 2}", "gamma is 2.0"),
        ("sweep.space.gamma={low: 0, high: 1, log: true}", "above 0 with log"),
        ("sweep.space.gamma={low: 0}", "expected a list, or a range"),
        ("sweep.space.network.hiden=[[8]]", "sweep.space.network.hiden does not fit.*Did you mean 'hidden'"),
        ("sweep.space.gamma=[]", "expected a list, or a range"),
        ("sweep.space.stop_reward=[0, 1]", "judged by stop_reward"),
        ("defaults.stop_timesteps=null", "Add --stop-timesteps"),
        ("defaults.self_play={}", "in self-play"),
        ("game={env_fn: null, engine: unity}", "a build to launch"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(assignment, refusal, config, tmp_path):
    with pytest.raises(SidelineError, match=refusal):
        Sweep(config(assignment)).run()
    assert not list(tmp_path.iterdir())
