import pytest

from sideline.algorithms import ALGORITHMS
from sideline.config.loading import load_config, policy_document
from sideline.config.mapping import map_to_policy
from sideline_client import SidelineError
from sideline_client.games.builds import split_arguments
from tests.games.unity.outside import UNITY_FILES, needs_unity_files


@pytest.fixture
def load(tmp_path):
    def load(text, **layers):
        (tmp_path / "trainer.yaml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "trainer.yaml", **layers)

    return load


def settings_of(config, behavior):
    document = policy_document(config, map_to_policy(config, behavior, 0))
    return ALGORITHMS[document["algo"]].Settings.model_validate(document)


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
            reward_signals: {extrinsic: {strength: 1}}
    """
    config = load(text)
    ball = settings_of(config, "Ball")
    assert (ball.minibatch_size, ball.replay.rows, ball.warmup, ball.replay_ratio) == (64, 200_000, 50, 8)
    assert (ball.tau, ball.temperature, ends(ball.learning_rate)) == (0.1, 0.5, (3e-4, 3e-4))
    assert config.run_dir.name == "trainer-sac"
    with pytest.raises(SidelineError, match="strength other than 1"):
        load(text.replace("strength: 1", "strength: 2"))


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
    assert config.parameters == {"mass": 2, "size": 0.5}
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
        "env_settings.timeout_wait",
        "env_settings.base_port",
    ]
    assert named == expected


@pytest.mark.parametrize(
    ("behavior", "named"),
    [
        ("trainer_type: poca", "trainer_type is 'poca'"),
        ("self_play: {}", "self_play"),
        ("behavioral_cloning: {demo_path: a.demo}", "behavioral_cloning"),
        ("init_path: a.pt", "init_path"),
        ("reward_signals: {extrinsic: {}, curiosity: {strength: 0.02}}", "reward_signals.curiosity"),
        ("reward_signals: {extrinsic: {}, gail: {demo_path: a.demo}}", "reward_signals.gail"),
        ("reward_signals: {extrinsic: {}, rnd: {}}", "reward_signals.rnd"),
        ("reward_signals: {extrinsic: {strength: 0}}", "reward_signals.extrinsic.strength"),
        ("reward_signals: {}", "reward_signals leaves out `extrinsic`"),
        ("network_settings: {vis_encode_type: resnet}", "network_settings.vis_encode_type is 'resnet'"),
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
        ("environment_parameters: {mass: {sampler_type: uniform}}", "mass: a sampler"),
        ("environment_parameters: {mass: {curriculum: []}}", "mass: a curriculum"),
        ("checkpoint_settings: {initialize_from: first}", "initialize_from"),
        ("checkpoint_settings: {inference: true}", "sideline eval"),
        ("{default_settings: {}, behaviors: {A: {trainer_type: sac}}}", "the same trainer_type"),
        ("{behaviors: {}, engine_setings: {}}", "Did you mean 'engine_settings'"),
    ],
)
def test_a_setting_of_the_run_is_refused_by_name(load, text, message):
    with pytest.raises(SidelineError, match=message):
        load(text)


@needs_unity_files
def test_each_of_unitys_own_files_is_accepted_unless_it_needs_what_is_not_supported():
    lacking = ("poca", "gail", "curiosity", "rnd", "curriculum", "sampler_type", "type: match3")
    accepted = 0
    for path in (UNITY_FILES / "configs").glob("*/*.yaml"):
        if any(word in path.read_text(encoding="utf-8") for word in lacking):
            with pytest.raises(SidelineError, match="supported"):
                load_config(path)
        else:
            config = load_config(path)
            assert all(settings_of(config, behavior).stop_timesteps for behavior in config.policies)
            accepted += 1
    assert accepted == 24
