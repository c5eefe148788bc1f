import re

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.resolving import all_settings, policy_document
from sideline_client import SidelineError
from sideline_client.games.builds import split_arguments
from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.models.test_parity import play_at_random
from tests.rehearsal import Rehearsal


@pytest.fixture
def load(tmp_path):
    def load(text, **layers):
        (tmp_path / "trainer.yaml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "trainer.yaml", **layers)

    return load


def settings_of(config, behavior):
    document = policy_document(config, map_to_policy(config, behavior, 0))
    return SETTINGS[document["algo"]].model_validate(document)


def ends(schedule):
    return schedule.start, schedule.end


def test_each_ppo_setting_keeps_its_meaning(load):
    config = load("""
        behaviors:
          Ball:
            hyperparameters:
              {batch_size: 64, buffer_size: 12000, learning_rate: 1e-3, beta: 0.01, epsilon: 0.3, lambd: 0.9,
               num_epoch: 4, epsilon_schedule: constant}
            network_settings:
              {normalize: true, hidden_units: 32, num_layers: 3, vis_encode_type: nature_cnn,
               memory: {memory_size: 64, sequence_length: 8}}
            reward_signals: {extrinsic: {gamma: 0.9}}
            max_steps: 1.0e7
            checkpoint_interval: 60000
            keep_checkpoints: 7
    """)
    ball = settings_of(config, "Ball")
    assert (ball.batch_size, ball.minibatch_size, ball.epochs) == (12000, 64, 4)
    assert (ball.gamma, ball.gae_lambda, ball.stop_timesteps) == (0.9, 0.9, 10_000_000)
    assert (ends(ball.learning_rate), ends(ball.entropy), ends(ball.clip)) == (
        (1e-3, 1e-10),
        (0.01, 1e-5),
        (0.3, 0.3),
    )
    assert (ball.network.hidden, ball.network.normalize, ball.network.encoder) == (
        (32, 32, 32),
        True,
        "nature",
    )
    assert (ball.memory.kind, ball.memory.size, ball.memory.sequence_length) == ("lstm", 32, 8)
    assert (ball.checkpoint_freq, ball.keep_checkpoints) == (5, 7)


def test_each_sac_setting_keeps_its_meaning(load):
    text = """
        behaviors:
          Ball:
            trainer_type: sac
            hyperparameters:
              {batch_size: 64, buffer_size: 2.0e5, buffer_init_steps: 50, steps_per_update: 8, tau: 0.1,
               init_entcoef: 0.5}
            reward_signals: {extrinsic: {strength: 2}, rnd: }
    """
    config = load(text)
    ball = settings_of(config, "Ball")
    assert (ball.minibatch_size, ball.replay.rows, ball.warmup, ball.replay_ratio) == (64, 200_000, 64, 8)
    assert (ball.tau, ball.temperature, ends(ball.learning_rate)) == (0.1, 0.5, (3e-4, 3e-4))
    assert config.run_dir.name == "trainer-sac"
    assert (ball.rewards.game, ball.rewards.rnd.learning_rate, ball.rewards.rnd.epochs) == (2, 1e-4, 8)


def test_each_setting_of_imitation_and_curiosity_keeps_its_meaning(load, caplog):
    config = load("""
        checkpoint_settings: {results_dir: results, initialize_from: first}
        behaviors:
          Ball:
            trainer_type: poca
            hyperparameters: {batch_size: 64, num_epoch: 4}
            network_settings: {vis_encode_type: resnet}
            reward_signals:
              curiosity: {strength: 0.02, gamma: 0.9, encoding_size: 32}
              gail: {demo_path: a.demo, use_vail: true, network_settings: {num_layers: 1, normalize: true}}
            behavioral_cloning: {demo_path: b.demo, strength: 0.5, steps: 1000, samples_per_update: 512}
          Own: {init_path: runs/other, behavioral_cloning: {demo_path: b.demo, num_epoch: 2, batch_size: 8}}
    """)
    ball, own = settings_of(config, "Ball"), settings_of(config, "Own")
    assert (ball.algo, ball.network.encoder, ball.gamma, ball.rewards.game) == ("poca", "resnet", 0.9, 0)
    curiosity, gail, cloning = ball.rewards.curiosity, ball.rewards.gail, ball.cloning
    assert (curiosity.strength, curiosity.network.hidden, curiosity.epochs) == (0.02, (32, 32), 4)
    assert (gail.demonstrations.name, gail.strength, gail.use_vail, gail.use_actions) == (
        "a.demo",
        1,
        True,
        False,
    )
    assert (gail.network.hidden, gail.network.normalize, gail.minibatch_size) == ((128,), True, 64)
    assert [ball.scheduled(cloning.strength, at) for at in (0, 500, 2000)] == [0.5, 0.25, 0]
    assert (cloning.epochs, cloning.minibatch_size, cloning.steps_per_epoch) == (3, 64, 512)
    assert (own.cloning.epochs, own.cloning.minibatch_size, ends(own.cloning.strength)) == (2, 8, (1, 1))
    assert (ball.init_path.as_posix(), own.init_path.as_posix()) == ("results/first", "runs/other")
    assert [record.getMessage().split()[1] for record in caplog.records] == ["reward_signals.gail.gamma"]


def test_each_setting_of_self_play_samplers_and_curricula_keeps_its_meaning(load, caplog):
    config = load("""
        behaviors:
          Ball: {self_play: {save_steps: 30, swap_steps: 7, window: 4, play_against_latest_model_ratio: 0.2}}
        environment_parameters:
          wind: {sampler_type: gaussian, sampler_parameters: {mean: 2, st_dev: 3, seed: 5}}
          gap:
            curriculum:
              - name: Narrow
                value: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}}
                completion_criteria:
                  {behavior: Ball, threshold: 0.7, min_lesson_length: 9, require_reset: true}
              - value: 3
                completion_criteria: {behavior: Ball, measure: Elo, threshold: 1300}
              - value: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[4, 5], [7, 8]]}}
    """)
    own = settings_of(config, "Ball").self_play
    assert (own.save_steps, own.team_change, own.swap_steps, own.window, own.latest_ratio) == (
        30,
        150,
        7,
        4,
        0.2,
    )
    wind, (narrow, fixed, last) = config.parameters["wind"].gaussian, config.parameters["gap"].lessons
    assert (wind.mean, wind.deviation) == (2, 3)
    assert (narrow.name, narrow.uniform, narrow.reset) == ("Narrow", (1, 2), True)
    assert (narrow.until.reward, narrow.until.episodes, narrow.until.policy) == (0.7, 9, "Ball")
    assert (fixed.value, fixed.until.elo, fixed.until.episodes, last.ranges) == (3, 1300, 0, ((4, 5), (7, 8)))
    assert [record.getMessage().split()[1] for record in caplog.records] == ["sampler_parameters.seed"]


def test_what_is_left_out_has_ml_agents_default_and_not_ours(load):
    ball = settings_of(load("behaviors: {Ball: }"), "Ball")
    assert (ball.batch_size, ball.minibatch_size, ball.epochs, ball.stop_timesteps) == (
        10240,
        1024,
        3,
        500_000,
    )
    assert (ball.network.hidden, ball.network.normalize, ball.network.activation) == (
        (128, 128),
        False,
        "swish",
    )
    assert (ends(ball.learning_rate), ends(ball.clip)) == ((3e-4, 1e-10), (0.2, 0.1))


def test_default_settings_lie_under_each_behavior_and_admit_any_other(load):
    config = load("""
        default_settings:
          hyperparameters: {batch_size: 16, learning_rate_schedule: constant}
          network_settings: {memory: {memory_size: 8}}
        behaviors:
          A: &shared {hyperparameters: {buffer_size: 100}, max_steps: 1000, even_checkpoints: true}
          B: {<<: *shared, network_settings: {memory: null}}
    """)
    a, b, other = (settings_of(config, name) for name in ("A", "B", "Other"))
    assert [(each.minibatch_size, each.batch_size) for each in (a, b, other)] == [
        (16, 100),
        (16, 100),
        (16, 10240),
    ]
    assert [each.memory.kind for each in (a, b, other)] == ["lstm", "none", "lstm"]
    assert (ends(a.entropy), a.checkpoint_freq) == ((5e-3, 5e-3), 2)


def test_without_default_settings_an_unlisted_behavior_is_refused(load):
    with pytest.raises(SidelineError, match=r"'Stryker'.*'Striker'"):
        map_to_policy(load("behaviors: {Striker: }"), "Stryker", 0)


def test_the_settings_of_the_game_and_the_run_are_honoured_and_flags_win(load):
    text = r"""
        env_settings:
          {env_path: Builds/Ball, env_args: [--save, 'C:\it''s here', 3], base_port: 6000, num_envs: 4,
           num_areas: 2, seed: 9}
        engine_settings: {time_scale: 5, width: 640, no_graphics: true}
        checkpoint_settings: {run_id: first, force: true}
        environment_parameters: {mass: 2, size: {sampler_type: constant, sampler_parameters: {value: 0.5}}}
        behaviors: {Ball: {max_steps: 100}}
    """
    config = load(text, flags={"game": {"num_envs": 2}}, policy_flags={"stop_timesteps": 7})
    game = config.game
    assert (game.game, game.game_port, game.num_envs, game.num_areas) == ("Builds/Ball", 6000, 2, 2)
    assert (game.no_graphics, split_arguments(game.game_args)) == (True, ["--save", r"C:\it's here", "3"])
    assert (config.engine.time_scale, config.engine.width) == (5, 640)
    assert (config.seed, config.restore, config.run_dir.as_posix()) == (9, False, "runs/first")
    assert config.model_dump()["parameters"] == {"mass": 2, "size": 0.5}
    assert settings_of(config, "Ball").stop_timesteps == 7


def test_a_harmless_setting_is_named_once_in_a_warning(load, caplog):
    load("""
        behaviors:
          A: {time_horizon: 64, threaded: false, self_play: null}
          B: {time_horizon: 32, hyperparameters: {shared_critic: true}}
        env_settings: {timeout_wait: 300, base_port: 5005}
    """)
    named = [record.getMessage().split()[1] for record in caplog.records]
    expected = [
        "time_horizon",
        "hyperparameters.shared_critic",
        "env_settings.base_port",
    ]
    assert named == expected


@pytest.mark.parametrize(
    ("behavior", "named"),
    [
        ("trainer_type: dqn", "trainer_type is 'dqn'"),
        ("behavioral_cloning: {steps: 5}", "behavioral_cloning.demo_path"),
        ("network_settings: {num_layers: 1.0e9}", "network_settings.num_layers"),
        (
            "hyperparameters: {learning_rate_schedule: fast}",
            "hyperparameters.learning_rate_schedule is 'fast'",
        ),
        ("network_settings: {vis_encode_type: vit}", "network_settings.vis_encode_type is 'vit'"),
        ("network_settings: {deterministic: true}", "network_settings.deterministic"),
        ("hyperparameters: {lambda: 0.9}", "hyperparameters.lambda'. Did you mean 'lambd'"),
        ("max_steps: many", "max_steps is 'many'"),
    ],
)
def test_a_setting_that_would_change_what_is_learned_is_refused_by_name(load, behavior, named):
    with pytest.raises(SidelineError) as refusal:
        load(f"behaviors: {{Ball: {{{behavior}}}}}")
    assert f"behaviors.Ball.{named}" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("environment_parameters: {mass: {sampler_type: uniform}}", "mass.sampler_parameters: field"),
        ("environment_parameters: {mass: heavy}", "environment_parameters.mass.*'heavy'"),
        ("environment_parameters: {mass: {curriculum: [{value: 1}, {value: 2}]}}", "0 is not last"),
        (
            """
            behaviors: {Ball: }
            environment_parameters:
              mass: {curriculum: [{value: 1, completion_criteria: {behavior: Bal}}, {value: 2}]}
            """,
            "trainer.yaml: lesson 0 of 'mass' is measured on 'Bal', but the config names 'Ball'",
        ),
        (
            "{default_settings: {init_path: a}, behaviors: {A: {init_path: }}}",
            "cannot turn off the init_path",
        ),
        ("checkpoint_settings: {inference: true}", "sideline eval"),
        (
            "{default_settings: {}, behaviors: {A: {trainer_type: sac}}}",
            "A.trainer_type is 'sac', but it inherits",
        ),
        ("behaviors: {A: {reward_signals: {extrinsic: {strength: 0}}}}", "A: no signal .* has any strength"),
        ("behaviors: {A: {reward_signals: {}}}", "A: no signal .* has any strength"),
        ("behaviors: {A: {even_checkpoints: true, keep_checkpoints: 0}}", "A: even_checkpoints needs"),
        ("{port: 0, debug: true}", "'debug' is a key of an ML-Agents trainer file, and 'port' is one of"),
        ("{behaviors: {}, engine_setings: {}}", "Did you mean 'engine_settings'"),
    ],
)
def test_a_setting_of_the_run_is_refused_by_name(load, text, message):
    with pytest.raises(SidelineError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("default: {trainer: ppo, batch_size: 64}", "0.16 or before.*'default' stands at its top"),
        ("3DBall: {max_steps: 5.0e5}", "0.16 or before.*'3DBall' stands at its top"),
        ("Jump: {measure: progress, thresholds: [0.1]}", "earlier ML-Agents.*environment_parameters"),
        ("resampling-interval: 5000", "earlier ML-Agents.*environment_parameters"),
        ("{behaviors: {A: }, curriculum: {A: {}}}", "earlier ML-Agents.*environment_parameters"),
        ("{behaviors: {A: }, parameter_randomization: }", "earlier ML-Agents.*environment_parameters"),
        (
            "default_settings: {trainer: sac}",
            "default_settings.trainer .* earlier ML-Agents. Write `trainer_type`",
        ),
        (
            "behaviors: {A: {lambd: 0.9, hidden_units: 8}}",
            "(?s)lambd .*`hyperparameters`.*units .*`network_s",
        ),
        ("default: {batch_size: 64}", "Did you mean 'defaults'"),
        ("{port: 0, curriculum: {}}", "unknown key 'curriculum'"),
        ("Ball: {trainer_type: ppo, max_steps: 9}", "'Ball' has a behavior's settings"),
    ],
)
def test_a_file_of_an_earlier_ml_agents_is_named_as_such_and_no_other_is(load, text, message):
    with pytest.raises(SidelineError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            "behaviors: {A: {self_play: {windows: 5}}}",
            "self_play.windows .* ignores it too. Did you mean 'window'",
        ),
        (
            "behaviors: {A: {even_checkpoints: true, checkpoint_interval: 7}}",
            "checkpoint_interval .* it 100000",
        ),
        (
            "default_settings: {reward_signals: {rnd: }}\n"
            "behaviors: {A: {reward_signals: {rnd: {encoding_size: 8}}}}",
            "rnd.encoding_size has no effect",
        ),
        ("checkpoint_settings: {resume: true, force: true}", "force has no effect"),
        ("checkpoint_settings: {resume: true, initialize_from: a}", "initialize_from has no effect"),
        ("torch_settings: {device: 'cuda:1'}", "device has no effect: 'cuda:1'"),
    ],
)
def test_a_setting_that_another_outweighs_or_that_nothing_reads_is_named(load, caplog, text, warning):
    load(text)
    (message,) = caplog.messages
    assert re.search(warning, message)


def test_a_key_with_nothing_after_it_inherits(load):
    config = load("{default_settings: {max_steps: 7}, behaviors: {A: {max_steps: , trainer_type: }}}")
    assert settings_of(config, "A").stop_timesteps == 7


def test_a_signal_with_no_strength_does_not_set_the_gamma(load, caplog):
    config = load("behaviors: {A: {reward_signals: {extrinsic: {strength: 0}, rnd: {gamma: 0.5}}}}")
    assert settings_of(config, "A").gamma == 0.5 and not caplog.messages


def test_cloning_needs_no_reward_beside_it(load):
    config = load("""
        behaviors:
          A:
            hyperparameters: {batch_size: 8, buffer_size: 16}
            reward_signals: {extrinsic: {strength: 0}}
            behavioral_cloning: {demo_path: a.demo}
    """)
    rehearsal = Rehearsal(Box(-1, 1, (3,)), Discrete(2), **policy_document(config, "A"))
    playing, random = set(), np.random.default_rng(0)
    for _ in range(3):
        while not (metrics := rehearsal.learn()):
            play_at_random(rehearsal, 20, playing, random)
        assert np.isfinite(list(metrics.values())).all()


@needs_unity_files
def test_each_of_unitys_own_files_is_accepted():
    paths = list((UNITY_FILES / "configs").glob("*/*.yaml"))
    assert len(paths) == 39
    for path in paths:
        config, text = load_config(path), path.read_text(encoding="utf-8")
        settings = all_settings(config).values()
        assert all(each.stop_timesteps and bool(each.self_play) == ("self_play" in text) for each in settings)
        assert bool(config.parameters) == ("environment_parameters" in text)


def test_a_timeout_wait_of_0_sets_no_limit_as_the_flag_does():
    assert load_config({"env_settings": {"timeout_wait": 0}}).game.timeout_wait == 0
