"""Generates trainer files. Each key is there or not by chance, with a value that is not its default."""

from random import Random


def some(random: Random, **choices):
    return {key: random.choice(values) for key, values in choices.items() if random.random() < 0.5}


def network(random, **more):
    return some(
        random,
        normalize=[True, False],
        hidden_units=[16, 48],
        num_layers=[0, 1, 3],
        vis_encode_type=["simple", "nature_cnn", "resnet", "match3", "fully_connected"],
        goal_conditioning_type=["none"],
        use_recurrent=[True],  # unknown, and passed over
        **more,
    )


def hyperparameters(random, kind):
    schedules = ["linear", "constant"]
    shared = some(
        random,
        batch_size=[64, 96],
        buffer_size=[960, 4000],
        learning_rate=[0.001, "2e-4"],
        learning_rate_schedule=schedules,
    )
    if kind == "sac":
        return shared | some(
            random,
            buffer_init_steps=[10, 500],
            tau=[0.01, 0.1],
            steps_per_update=[2, 10.0],
            reward_signal_steps_per_update=[4, 16.0],
            init_entcoef=[0.05, 0.5],
            save_replay_buffer=[True],
        )
    return shared | some(
        random,
        beta=[0.01, 0],
        epsilon=[0.05, 0.3],
        lambd=[0.9, 0.99],
        num_epoch=[1, 5],
        beta_schedule=schedules,
        epsilon_schedule=schedules,
    )


def reward_signals(random):
    def signal(**more):
        return some(random, gamma=[0.8, 0.9], strength=[0.02, 2], **more)

    def learned(**more):
        sizes = {"encoding_size": [24, 40], "network_settings": [network(random, deterministic=[True])]}
        return signal(learning_rate=[0.002, 0.005], **sizes, **more)

    gail = learned(use_actions=[True, False], use_vail=[True, False]) | {"demo_path": "gail.demo"}
    signals = some(random, extrinsic=[signal()], curiosity=[learned()], rnd=[learned()], gail=[gail])
    return signals or {"extrinsic": signal()}


def trainer(random, kind):
    memory = some(random, sequence_length=[8, 32], memory_size=[32, 256])
    cloning = some(
        random,
        steps=[0, 5000],
        strength=[0.1, 0.5],
        samples_per_update=[0, 20, 2100],
        num_epoch=[0, 7],
        batch_size=[0, 50],
    )
    self_play = some(
        random,
        save_steps=[300, 700],
        team_change=[900, 1100],
        swap_steps=[50, 70],
        window=[2, 20],
        play_against_latest_model_ratio=[0.1, 0.9],
        initial_elo=[0, 1500.5],
    )
    return {"trainer_type": kind} | some(
        random,
        hyperparameters=[hyperparameters(random, kind)],
        network_settings=[network(random, memory=[memory, memory, None])],
        reward_signals=[reward_signals(random)],
        behavioral_cloning=[cloning | {"demo_path": random.choice(["a.demo", "b.demo"])}],
        self_play=[self_play],
        max_steps=[70_000, "1.0e6", 3e6],
        checkpoint_interval=[20_000, 90_000],
        even_checkpoints=[True, False],
        keep_checkpoints=[2, 7, 7, -1],
        init_path=["one", "two"],
        time_horizon=[1000],
        summary_freq=[100],
        threaded=[True],
        framework=["pytorch"],
    )


def sampler(random):
    parameters = {
        "constant": some(random, value=[3.5]),
        "uniform": some(random, min_value=[-2], max_value=[4], seed=[1]),
        "gaussian": some(random, mean=[5], st_dev=[0.5]),
        "multirangeuniform": some(random, intervals=[[[1, 2], [4, 8]]]),
    }
    kind = random.choice(list(parameters))
    return random.choice([7, {"sampler_type": kind, "sampler_parameters": parameters[kind]}])


def curriculum(random, behaviors):
    def criteria():
        return {"behavior": random.choice(behaviors)} | some(
            random,
            measure=["reward", "progress"],
            threshold=[0.25, 0.5],
            min_lesson_length=[10, 200],
            require_reset=[True],
            signal_smoothing=[True, False],
        )

    lessons = [{"name": name, "value": sampler(random), "completion_criteria": criteria()} for name in "ab"]
    return {"curriculum": [*lessons, {"name": "last", "value": sampler(random)}]}


def trainer_file(seed, with_defaults):
    random = Random(seed)
    kinds = random.choices(["ppo", "poca", "sac"], k=3)
    if with_defaults:  # the only change of kind that ML-Agents allows
        kinds[1:] = kinds[0], kinds[0].replace("poca", "ppo")
    default, a, b = (trainer(random, kind) for kind in kinds)
    judges = ["A", "B", "Unlisted"] if with_defaults else ["A", "B"]
    env = some(
        random,
        env_args=[["--level", "a b", 3]],
        base_port=[6000],
        num_envs=[4],
        num_areas=[3],
        timeout_wait=[300],
        seed=[-1, 0, 9],
        max_lifetime_restarts=[3],
    )
    engine = some(
        random,
        width=[640],
        height=[480],
        quality_level=[0],
        time_scale=[2.5],
        target_frame_rate=[30],
        capture_frame_rate=[0],
        no_graphics=[True],
    )
    checkpoints = some(random, run_id=["second"], initialize_from=["first"], resume=[True], force=[True])
    file = {"behaviors": {"A": a, "B": b}} | some(
        random,
        environment_parameters=[{"wind": sampler(random), "gap": curriculum(random, judges)}],
        env_settings=[env | {"env_path": "Builds/Ball"}],
        engine_settings=[engine],
        checkpoint_settings=[checkpoints | {"results_dir": "out"}],
        torch_settings=[some(random, device=["cpu", "cuda"])],
    )
    return file | {"default_settings": default} if with_defaults else file


def flatten(document, prefix=""):
    """Each value with its dotted key."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
