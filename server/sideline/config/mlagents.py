"""Translates an ML-Agents trainer file into a config of our own."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sideline.config.documents import Document, merge, validate
from sideline.config.mlagents_file import (
    Cloning,
    Gail,
    Network,
    PpoTrainer,
    SacTrainer,
    ScheduleKind,
    SelfPlay,
    Signal,
    SignalNetwork,
    Trainer,
    TrainerFile,
    unused_settings,
)
from sideline.config.mlagents_parameters import translate_parameters
from sideline.config.schema import Engine
from sideline_client.errors import SidelineError

_TRAINERS: dict[str, type[Trainer]] = {"ppo": PpoTrainer, "poca": PpoTrainer, "sac": SacTrainer}
_ENCODERS = {"simple": "small", "nature_cnn": "nature"}
SAC_BATCH = 256  # new steps in an iteration, which ML-Agents has no setting for


def is_trainer_file(document: Mapping[str, Any]) -> bool:
    return not document.keys().isdisjoint(TrainerFile.model_fields)


def translate(document: Mapping[str, Any], source: str) -> tuple[Document, list[str]]:
    """The config, and a warning for each setting that has no effect. Raises if any must be refused."""
    file = validate(TrainerFile, document, source)
    trainers = {
        name: _check_trainer(merge(file.default_settings or {}, written), source, f"behaviors.{name}.")
        for name, written in file.behaviors.items()
    }
    config = _run(file) | {"policies": {name: _policy(trainer, file) for name, trainer in trainers.items()}}
    checked = list(trainers.values())
    if file.default_settings is not None or not trainers:
        checked.append(_check_trainer(file.default_settings or {}, source, "default_settings."))
        if len({trainer.trainer_type for trainer in checked}) > 1:
            raise SidelineError(
                f"{source}: with default_settings, every behavior needs the same trainer_type as they have."
            )
        for key in ("behavioral_cloning", "init_path", "self_play"):
            if getattr(checked[-1], key) and not all(getattr(trainer, key) for trainer in checked):
                raise SidelineError(f"{source}: a behavior cannot turn off the {key} of default_settings.")
        config |= {"defaults": _policy(checked[-1], file), "mapping": [{"behavior": "*"}]}
    config["parameters"], warnings = translate_parameters(file.environment_parameters, source)
    warnings += [warning for section in (*checked, file) for warning in unused_settings(section)]
    warnings += [
        f"reward_signals.{name}.gamma has no effect: signals are summed, and share the gamma {signals.gamma}."
        for signals in (trainer.reward_signals for trainer in checked)
        for name, signal in signals
        if signal and signal.gamma != signals.gamma
    ]
    if file.env_settings.base_port and not file.env_settings.env_path:
        warnings.append("env_settings.base_port has no effect without env_path: use --game-port.")
    return config, [f"{source}: {warning}" for warning in dict.fromkeys(warnings)]


def _check_trainer(written: Document, source: str, prefix: str) -> Trainer:
    model = _TRAINERS.get(str(written.get("trainer_type", "ppo")), Trainer)
    return validate(model, written, source, prefix)


def _run(file: TrainerFile) -> Document:
    env, checkpoints = file.env_settings, file.checkpoint_settings
    game = {
        "game": env.env_path,
        "game_args": shlex.join(env.env_args),
        # ML-Agents' editor port does not follow it.
        "game_port": env.base_port if env.env_path else None,
        "num_envs": env.num_envs,
        "num_areas": env.num_areas,
        "no_graphics": file.engine_settings.no_graphics,
    }
    config: Document = {
        "game": {key: value for key, value in game.items() if value},
        "engine": file.engine_settings.model_dump(include=set(Engine.model_fields), exclude_none=True),
        "restore": not checkpoints.force,
        "seed": None if env.seed < 0 else env.seed,
    }
    if checkpoints.run_id or checkpoints.results_dir:
        config["run_dir"] = Path(checkpoints.results_dir or "runs", checkpoints.run_id or "ppo")
    return config


def _policy(trainer: Trainer, file: TrainerFile) -> Document:
    policy: Document = _network(trainer.network_settings) | {
        "algo": trainer.trainer_type,
        "gamma": trainer.reward_signals.gamma,
        "stop_timesteps": trainer.max_steps,
        "keep_checkpoints": trainer.keep_checkpoints,
    }
    if isinstance(trainer, PpoTrainer):
        policy |= _ppo(trainer)
        policy |= _additions(trainer, policy["minibatch_size"], policy["epochs"], policy["epochs"])
    elif isinstance(trainer, SacTrainer):
        policy |= _sac(trainer)
        given = trainer.hyperparameters
        passes = given.batch_size / (given.reward_signal_steps_per_update or given.steps_per_update)
        policy |= _additions(trainer, given.batch_size, max(round(passes), 1), cloning_epochs=1)
    if trainer.self_play:
        policy["self_play"] = _self_play(trainer.self_play)
    checkpoints = file.checkpoint_settings
    if checkpoints.initialize_from:
        policy["init_path"] = str(Path(checkpoints.results_dir or "runs", checkpoints.initialize_from))
    if trainer.init_path:
        policy["init_path"] = trainer.init_path
    even = trainer.max_steps / trainer.keep_checkpoints
    if steps := even if trainer.even_checkpoints else trainer.checkpoint_interval:
        policy["checkpoint_freq"] = max(round(steps / policy["batch_size"]), 1)
    return policy


def _network(network: Network) -> Document:
    memory: Document = {"kind": "none"}
    if network.memory:
        # ML-Agents counts an LSTM's two state vectors together.
        size, length = network.memory.memory_size // 2, network.memory.sequence_length
        memory = {"kind": "lstm", "size": size, "sequence_length": length}
    layers = {
        "hidden": [network.hidden_units] * network.num_layers,
        "activation": "swish",
        "normalize": network.normalize,
        "encoder": _ENCODERS.get(network.vis_encode_type, network.vis_encode_type),
    }
    return {"network": layers, "memory": memory}


def _ppo(trainer: PpoTrainer) -> Document:
    given = trainer.hyperparameters
    schedule = given.learning_rate_schedule
    return {
        "batch_size": given.buffer_size,
        "minibatch_size": given.batch_size,
        "epochs": given.num_epoch,
        "gae_lambda": given.lambd,
        "learning_rate": _schedule(schedule, given.learning_rate, end=1e-10),
        "entropy": _schedule(given.beta_schedule or schedule, given.beta, end=1e-5),
        "clip": _schedule(given.epsilon_schedule or schedule, given.epsilon, end=0.1),
    }


def _sac(trainer: SacTrainer) -> Document:
    given = trainer.hyperparameters
    return {
        "batch_size": SAC_BATCH,
        "minibatch_size": given.batch_size,
        "replay": {"rows": given.buffer_size},
        "replay_ratio": given.batch_size / given.steps_per_update,
        "warmup": given.buffer_init_steps,
        "learning_rate": _schedule(given.learning_rate_schedule, given.learning_rate, end=1e-10),
        "tau": given.tau,
        "temperature": given.init_entcoef,
    }


def _additions(trainer: Trainer, minibatch_size: int, signal_epochs: int, cloning_epochs: int) -> Document:
    """The reward signals and the cloning, which train at the pace of the trainer that they are beside."""
    signals, pace = trainer.reward_signals, {"minibatch_size": minibatch_size, "epochs": signal_epochs}
    rewards = {name: _signal(signal) | pace for name, signal in signals if isinstance(signal, Signal)}
    additions: Document = {
        "rewards": {"game": signals.extrinsic.strength if signals.extrinsic else 0} | rewards
    }
    if trainer.behavioral_cloning:
        additions["cloning"] = _cloning(trainer.behavioral_cloning, minibatch_size, cloning_epochs)
    return additions


def _signal(given: Signal) -> Document:
    network = given.network_settings or SignalNetwork(
        hidden_units=given.encoding_size or Network().hidden_units
    )
    signal = given.model_dump(include={"strength", "learning_rate", "use_actions", "use_vail"})
    if isinstance(given, Gail):
        signal["demonstrations"] = given.demo_path
    return signal | {"network": _network(network)["network"]}


def _cloning(given: Cloning, minibatch_size: int, epochs: int) -> Document:
    return {
        "demonstrations": given.demo_path,
        "strength": {
            "start": given.strength,
            "end": 0 if given.steps else given.strength,
            "steps": given.steps or 1,
        },
        "epochs": given.num_epoch or epochs,
        "minibatch_size": given.batch_size or minibatch_size,
        "steps_per_epoch": given.samples_per_update or None,
    }


def _self_play(given: SelfPlay) -> Document:
    return given.model_dump(exclude={"play_against_latest_model_ratio"}) | {
        "team_change": given.team_change or 5 * given.save_steps,
        "latest_ratio": given.play_against_latest_model_ratio,
    }


def _schedule(kind: ScheduleKind, start: float, end: float) -> Document:
    return {"start": start, "end": end if kind == "linear" else start}
