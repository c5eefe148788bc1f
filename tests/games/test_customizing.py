"""--env-arg and --wrapper."""

import contextlib
import json

import gymnasium
import pytest
from gymnasium.wrappers import TimeLimit

from sideline.config.loading import load_config
from sideline.runs.games_file import record
from sideline_client import SidelineError
from sideline_client.games import open_games
from sideline_client.games.customizing import customized
from sideline_client.games.options import GameOptions
from tests.processes import read_metrics


def three_steps(env):
    return TimeLimit(env, 3)


def paid_twice(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)


def forgetful(env):
    three_steps(env)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("false", False),
        ("False", False),
        ("1e-3", 0.001),
        ("(1, 2)", (1, 2)),
        ('{"a": null}', {"a": None}),
        ("8x8", "8x8"),
        ("'8'", "8"),
        (r"C:\new levels\a=b", r"C:\new levels\a=b"),
        ("__import__('os')", "__import__('os')"),
        ("", ""),
    ],
)
def test_a_value_is_a_literal_or_else_text(text, value):
    made = customized(dict, GameOptions(env="any", env_arg=["key=0", f"key={text}"]))()
    assert (made, type(made["key"])) == ({"key": value}, type(value))


def test_the_first_wrapper_is_the_innermost():
    options = GameOptions(env="any", wrapper=[f"{__name__}:three_steps", f"{__name__}:paid_twice"])
    env = customized(lambda: gymnasium.make("CartPole-v1"), options)()
    assert str(env).startswith("<TransformReward<TimeLimit<TimeLimit<")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"env_arg": ["slippery"]}, "takes KEY=VALUE"),
        ({"env_arg": ["slippery=0"]}, "FrozenLake-v1 with the arguments {'slippery': 0}: TypeError"),
        ({"env_arg": ["map_name=9x9"]}, "KeyError: '9x9'"),
        ({"wrapper": ["gymnasium.wrappers"]}, "--wrapper takes MODULE:CALLABLE"),
        ({"wrapper": ["nowhere:wrap"]}, "Cannot import 'nowhere' for --wrapper"),
        ({"wrapper": ["gymnasium.wrappers:TimeLimit"]}, "TimeLimit failed .* 'max_episode_steps'"),
        ({"wrapper": [f"{__name__}:forgetful"]}, "gave None, but must return the wrapped game"),
        ({"env": None, "game": "Build", "env_arg": ["a=1"]}, "A build takes --game-args"),
    ],
)
def test_a_mistake_is_refused_as_the_game_is_made(options, cause):
    with (
        pytest.raises(SidelineError, match=cause),
        contextlib.closing(open_games(GameOptions(**{"env": "FrozenLake-v1"} | options), 0)),
    ):
        pass


def test_a_run_keeps_those_that_are_not_given_anew_unless_it_is_another_game_or_starts_afresh(tmp_path):
    def game(restore=True, **given):
        config = {"run_dir": tmp_path, "restore": restore, "game": {"env": "Lake"} | given}
        return load_config(config)

    record(game(env_arg=["a=1"], wrapper=["my:wrap"]), tmp_path)
    resumed = [game(), game(env_arg=["b=2"]), game(wrapper=[]), game(env="Sea"), game(restore=False)]
    assert [(each.game.env_arg, each.game.wrapper) for each in resumed] == [
        (["a=1"], ["my:wrap"]),
        (["b=2"], ["my:wrap"]),
        (["a=1"], []),
        (None, None),
        (None, None),
    ]


def test_every_process_and_a_later_eval_play_the_game_as_it_was_given(sideline, tmp_path):
    game = [
        "--env=CartPole-v1",
        "--env-arg=max_episode_steps=4",
        "--wrapper=tests.games.test_customizing:paid_twice",
    ]
    settings = ["--num-processes=2", "--set=defaults.batch_size=128", "--stop-iters=2", "--port=0"]
    sideline("train", *game, *settings, "--run-dir=run").finish()
    assert read_metrics(tmp_path / "run")[-1]["episode_return_mean"] == 8
    assert json.loads(sideline("eval", "run", "--json").finish())["episode_return_mean"] == 8
