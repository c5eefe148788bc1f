from pathlib import Path

import pytest

from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.resolving import all_settings
from sideline_client import SidelineError

CLEAN = """\
restore: false
defaults:
  learning_rate: 0.0003
  stop_timesteps: 10000000
  memory: {kind: lstm, size: 32}
policies:
  Stürmer: {gamma: 0.9}
  Goalie: {}
"""


def settings(tmp_path, data, **layers):
    (path := tmp_path / "soccer.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    config = load_config(path, **layers)
    return config.model_dump(exclude={"defaults", "policies"}), all_settings(config)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.0003", "3e-4").replace("10000000", "1.0e7").replace("false", "False"),
        CLEAN.replace("Goalie: {}", "Goalie:") + "limits:\nmapping:\ngame:\n",
        CLEAN.replace("Goalie: {}", "Goalie:\n    network:\n    memory:\n    learning_rate:"),
    ],
)
def test_a_file_as_people_save_it_means_what_a_clean_one_does(tmp_path, saved):
    assert settings(tmp_path, saved) == settings(tmp_path, CLEAN)


def test_flags_win_over_the_file_for_every_policy_and_set_wins_over_flags(tmp_path):
    layers = {"flags": {"port": 1}, "policy_flags": {"gamma": 0.5, "memory": {"prev_action": True}}}
    assignments = ["port=2", "policies.Goalie.gamma=0.1", "defaults.memory=attention"]
    top, policies = settings(tmp_path, CLEAN, **layers, assignments=assignments)
    assert (top["port"], top["run_dir"]) == (2, Path("runs/soccer-ppo"))
    assert [policy.gamma for policy in policies.values()] == [0.5, 0.1]
    memory = policies["Goalie"].memory
    assert (memory.kind, memory.size, memory.prev_action) == ("attention", 32, True)


def test_set_wins_over_a_flag_for_a_named_policy_too_and_says_when_it_reaches_none(tmp_path, caplog):
    _, policies = settings(tmp_path, CLEAN, policy_flags={"gamma": 0.5}, assignments=["defaults.gamma=0.1"])
    assert [policy.gamma for policy in policies.values()] == [0.1, 0.1] and not caplog.text
    settings(tmp_path, "behaviors: {Ball: {}}", assignments=["defaults.gamma=0.1"])
    assert "Set policies.NAME.gamma instead" in caplog.text


@pytest.mark.parametrize(
    ("text", "assignments", "folder"),
    [
        ("defaults: {algo: }", [], "runs/soccer-ppo"),
        ("policies: {A: {algo: DQN}}", [], "runs/soccer-dqn"),
        ("behaviors: {A: {trainer_type: sac}}", [], "runs/soccer-sac"),
        ("policies: {A: {algo: sac}, B: {algo: dqn}}", [], "runs/soccer-ppo"),
        ("run_dir: 2030-01-02", [], "2030-01-02"),
        ("", ["run_dir=2030-31-12"], "2030-31-12"),
    ],
)
def test_a_run_is_named_after_its_file_and_algorithm_or_as_written(tmp_path, text, assignments, folder):
    assert settings(tmp_path, text, assignments=assignments)[0]["run_dir"] == Path(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot: 1", "soccer.yaml: unknown key 'prot'. Did you mean 'port'"),
        ("port: high", "port is 'high': input should be a valid integer"),
        ("game: {envs: 1}", "unknown key 'game.envs'. Did you mean 'env'"),
        ("game: {num_envs: 0}", "game: num_envs is 0, but must be from 1 up"),
        ("mapping: [{behaviour: a}]", "unknown key 'mapping.0.behaviour'. Did you mean 'behavior'"),
        ("limits: 5", "limits is 5: expected keys with values"),
        ("security: {tls_key: a}", "security: TLS needs both"),
        ("- a", "should hold keys with values"),
        ("port: [", "not valid YAML"),
        ("port: 1\nport: 2", "the key 'port' twice"),
        ("defaults: {gama: 1}", "defaults: unknown key 'gama'. Did you mean 'gamma'"),
        ("policies: {A: {gamma: 2}}", "Policy 'A': gamma is 2: input should be less than or equal to 1"),
        ("defaults: {learning_rate: -1}", "learning_rate.* is -1"),
        ("defaults: {batch_size: true}", "batch_size is True: expected a number"),
        ("defaults: {algo: a3c}", "algo is 'a3c', but must be one of: .*ppo"),
        ("defaults: {clip: {start: 0.2, end: 0}}", "schedule of clip needs `steps`"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(SidelineError, match=message):
        settings(tmp_path, text)


def test_the_first_rule_that_matches_behavior_and_team_decides():
    rules = [
        {"behavior": "Str*", "team": 1, "policy": "away"},
        {"behavior": "Str*"},
        {"behavior": "G[1]", "policy": "g"},
    ]
    config = load_config({"mapping": rules, "policies": {"Referee": {}}})
    squads = [("Striker", 1), ("Striker", 0), ("G[1]", 1), ("Referee", 0)]
    assert [map_to_policy(config, *squad) for squad in squads] == ["away", "Striker", "g", "Referee"]
    assert map_to_policy(load_config(), "Anything", 3) == "Anything"
