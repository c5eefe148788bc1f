"""Translates an ML-Agents trainer file into a config of our own."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sideline.config.documents import Document, merge, validate
from sideline.config.mlagents.old_layouts import refuse_old_keys, refuse_old_layouts
from sideline.config.mlagents.parameters import translate_parameters
from sideline.config.mlagents.trainer_file import (
    CheckpointSettings,
    Cloning,
    Gail,
    Network,
    PpoTrainer,
    RewardSignals,
    SacTrainer,
    ScheduleKind,
    SelfPlay,
    Signal,
    Trainer,
    TrainerFile,
    unused_settings,
)
from sideline.config.schema import Config, Engine
from sideline_client.protocol.errors import SidelineError

_TRAINERS: dict[str, type[Trainer]] = {"ppo": PpoTrainer, "poca": PpoTrainer, "sac": SacTrainer}
_ENCODERS = {"simple": "small", "nature_cnn": "nature"}
DEVICES = {"cpu": "cpu", "cuda": "cuda", "cuda:0": "cuda", "mps": "mps"}
_SWITCHES = ("behavioral_cloning", "init_path", "self_play")
SAC_BATCH = 256  # new steps in an iteration, which ML-Agents has no setting for


def is_trainer_file(document: Mapping[str, Any], source: str) -> bool:
    theirs, ours = ([key for key in document if key in kind.model_fields] for kind in (TrainerFile, Config))
    if not ours:
        refuse_old_layouts(document, source)
    elif theirs:
        raise SidelineError(
            f"{source}: {theirs[0]!r} is a key of an ML-Agents trainer file, and {ours[0]!r} is one of "
            "Sideline's. Beside a trainer file, give Sideline's keys with --set."
        )
    return bool(theirs)


def translate(document: Mapping[str, Any], source: str) -> tuple[Document, list[str]]:
    """The config, and a warning for each setting that has no effect. Raises if any must be refused."""
    file = validate(TrainerFile, document, source)
    parameters, warnings = translate_parameters(file.environment_parameters, source)

    def read(written: Document, prefix: str, default: Trainer | None = None) -> Trainer:
        trainer = _read_trainer(written, default, source, prefix)
        warnings.extend([*unused_settings(trainer), *_outweighed(trainer, written)])
        return trainer

    config, default, behaviors = _run(file) | {"parameters": parameters}, None, file.behaviors
    if file.default_settings is not None or not behaviors:
        default = read(file.default_settings or {}, "default_settings.")
        config |= {"defaults": _policy(default, file), "mapping": [{"behavior": "*"}]}
        behaviors = behaviors | {
            name: {} for name in _measured_behaviors(parameters) if name not in behaviors
        }
    config["policies"] = {
        name: _policy(read(written, f"behaviors.{name}.", default), file, name)
        for name, written in behaviors.items()
    }
    warnings += [*unused_settings(file), *_outweighed_in_run(file)]
    return config, [f"{source}: {warning}" for warning in dict.fromkeys(warnings)]


def _read_trainer(written: Document, default: Trainer | None, source: str, prefix: str) -> Trainer:
    """As in ML-Agents, a behavior inherits all that `default_settings` came to, not just what they say."""
    refuse_old_keys(written, source, prefix)
    if default:
        settled = default.model_dump(exclude_none=True)
        settled["checkpoint_interval"] = default.steps_between_checkpoints
        written = merge(settled, _without_blanks(written))
    model = _TRAINERS.get(str(written.get("trainer_type") or "ppo"), Trainer)
    if default and model not in (type(default), Trainer):
        raise SidelineError(
            f"{source}: {prefix}trainer_type is {written['trainer_type']!r}, but it inherits the "
            f"hyperparameters of {default.trainer_type!r} from default_settings. Make the two the same."
        )
    trainer = validate(model, written, source, prefix)
    for key in _SWITCHES:
        if getattr(default, key, None) and not getattr(trainer, key):
            raise SidelineError(f"{source}: a behavior cannot turn off the {key} of default_settings.")
    return trainer


def _without_blanks(written: Mapping[str, Any]) -> Document:
    """A key with nothing after it inherits, unless that turns something off or names a signal."""
    return {
        key: _without_blanks(value) if isinstance(value, Mapping) else value
        for key, value in written.items()
        if value is not None or key in (*_SWITCHES, "memory", *RewardSignals.model_fields)
    }


def _measured_behaviors(parameters: Document) -> list[str]:
    """The behaviors that lessons are measured on."""
    lessons = [lesson for parameter in parameters.values() for lesson in parameter.get("lessons", ())]
    return [lesson["until"]["policy"] for lesson in lessons if "until" in lesson]


def _outweighed(trainer: Trainer, written: Document) -> Iterator[str]:
    """A sentence for each setting that has no effect because of another."""
    signals, steps = trainer.reward_signals, trainer.steps_between_checkpoints
    for name, signal in signals.active.items():
        if signal.gamma != signals.gamma:
            reason = f"signals are summed, and share the gamma {signals.gamma}"
            yield f"reward_signals.{name}.gamma has no effect: {reason}."
        if isinstance(signal, Signal) and signal.encoding_size not in (
            None,
            signal.network_settings.hidden_units,
        ):
            reason = "the signal has or inherits network_settings, so set their hidden_units"
            yield f"reward_signals.{name}.encoding_size has no effect: {reason}."
    if written.get("checkpoint_interval") and trainer.checkpoint_interval != steps:
        yield f"checkpoint_interval has no effect: even_checkpoints makes it {steps}."


def _outweighed_in_run(file: TrainerFile) -> Iterator[str]:
    env, checkpoints, device = file.env_settings, file.checkpoint_settings, file.torch_settings.device
    if env.base_port and not env.env_path:
        yield "env_settings.base_port has no effect without env_path: use --game-port."
    for key in ("force", "initialize_from"):
        if checkpoints.resume and getattr(checkpoints, key):
            yield f"checkpoint_settings.{key} has no effect: resume wins."
    if device and device not in DEVICES:
        yield f"torch_settings.device has no effect: {device!r} is none of {', '.join(DEVICES)}."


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
        "game": {key: value for key, value in game.items() if value} | {"timeout_wait": env.timeout_wait},
        "engine": file.engine_settings.model_dump(include=set(Engine.model_fields), exclude_none=True),
        "restore": checkpoints.resume or not checkpoints.force,
        "device": DEVICES.get(file.torch_settings.device or ""),
        "seed": None if env.seed < 0 else env.seed,
        "mlagents_tags": True,
    }
    if checkpoints.run_id or checkpoints.results_dir:
        config["run_dir"] = Path(checkpoints.results_dir or "runs", checkpoints.run_id or "ppo")
    return config


def _policy(trainer: Trainer, file: TrainerFile, behavior: str = "") -> Document:
    policy: Document = _network(trainer.network_settings) | {
        "algo": trainer.trainer_type,
        "gamma": trainer.reward_signals.gamma,
        "stop_timesteps": trainer.max_steps,
        # No run has more checkpoints than steps.
        "keep_checkpoints": trainer.keep_checkpoints if trainer.keep_checkpoints > 0 else trainer.max_steps,
    }
    if isinstance(trainer, PpoTrainer):
        policy |= _ppo(trainer)
        policy |= _additions(trainer, policy["minibatch_size"], policy["epochs"])
    elif isinstance(trainer, SacTrainer):
        policy |= _sac(trainer)
        given = trainer.hyperparameters
        passes = given.batch_size / given.reward_signal_steps_per_update
        policy |= _additions(trainer, given.batch_size, max(round(passes), 1))
    if trainer.self_play:
        policy["self_play"] = _self_play(trainer.self_play)
    if start := _init_path(trainer.init_path, file.checkpoint_settings, behavior):
        policy["init_path"] = start
    policy["checkpoint_freq"] = max(round(trainer.steps_between_checkpoints / policy["batch_size"]), 1)
    return policy


def _init_path(own: str | None, checkpoints: CheckpointSettings, behavior: str) -> str | None:
    """As in ML-Agents, the bare name of a .pt is in the behavior's folder of the run to initialize from."""
    if checkpoints.resume or not (run_id := checkpoints.initialize_from):
        return own
    run = Path(checkpoints.results_dir or "runs", run_id)
    if not (checkpoints.results_dir or run.exists()) and Path("results", run_id).exists():
        run = Path("results", run_id)  # where mlagents-learn puts its own
    if own and behavior and own.endswith(".pt") and own == Path(own).name:
        return str(run / behavior / own)
    return own or str(run)


def _network(network: Network) -> Document:
    memory: Document = {"kind": "none"}
    if network.memory:
        # ML-Agents counts an LSTM's two state vectors together.
        size, length = network.memory.memory_size // 2, network.memory.sequence_length
        memory = {"kind": "lstm", "size": size, "sequence_length": length}
    layers = {
        "hidden": [network.hidden_units] * max(network.num_layers, 1),
        "activation": "swish",
        "normalize": network.normalize,
        "encoder": _ENCODERS.get(network.vis_encode_type, network.vis_encode_type),
    }
    return {"network": layers, "memory": memory}


def _ppo(trainer: PpoTrainer) -> Document:
    given = trainer.hyperparameters
    return {
        "batch_size": given.buffer_size,
        "minibatch_size": given.batch_size,
        "epochs": given.num_epoch,
        "gae_lambda": given.lambd,
        "learning_rate": _schedule(given.learning_rate_schedule, given.learning_rate, end=1e-10),
        "entropy": _schedule(given.beta_schedule, given.beta, end=1e-5),
        "clip": _schedule(given.epsilon_schedule, given.epsilon, end=0.1),
    }


def _sac(trainer: SacTrainer) -> Document:
    given = trainer.hyperparameters
    return {
        "batch_size": SAC_BATCH,
        "minibatch_size": given.batch_size,
        "replay": {"rows": given.buffer_size},
        "replay_ratio": given.batch_size / given.steps_per_update,
        "warmup": max(given.buffer_init_steps, given.batch_size),
        "learning_rate": _schedule(given.learning_rate_schedule, given.learning_rate, end=1e-10),
        "tau": given.tau,
        "temperature": given.init_entcoef,
    }


def _additions(trainer: Trainer, minibatch_size: int, signal_epochs: int) -> Document:
    """The reward signals and the cloning, which train at the pace of the trainer that they are beside."""
    signals, pace = trainer.reward_signals, {"minibatch_size": minibatch_size, "epochs": signal_epochs}
    rewards = {name: _signal(signal) | pace for name, signal in signals if isinstance(signal, Signal)}
    additions: Document = {
        "rewards": {"game": signals.extrinsic.strength if signals.extrinsic else 0} | rewards
    }
    if trainer.behavioral_cloning:
        additions["cloning"] = _cloning(trainer.behavioral_cloning, minibatch_size)
    return additions


def _signal(given: Signal) -> Document:
    signal = given.model_dump(include={"strength", "learning_rate", "use_actions", "use_vail"})
    if isinstance(given, Gail):
        signal["demonstrations"] = given.demo_path
    return signal | {"network": _network(given.network_settings)["network"]}


def _cloning(given: Cloning, minibatch_size: int) -> Document:
    size = given.batch_size or minibatch_size
    return {
        "demonstrations": given.demo_path,
        "strength": {
            "start": given.strength,
            "end": 0 if given.steps else given.strength,
            "steps": given.steps or 1,
        },
        "epochs": given.num_epoch or 3,
        "minibatch_size": size,
        # ML-Agents counts whole minibatches, and takes none to mean all.
        "steps_per_epoch": given.samples_per_update // size * size or None,
    }


def _self_play(given: SelfPlay) -> Document:
    same = given.model_dump(include={"save_steps", "swap_steps", "team_change", "window", "initial_elo"})
    return same | {"latest_ratio": given.play_against_latest_model_ratio}


def _schedule(kind: ScheduleKind, start: float, end: float) -> Document:
    return {"start": start, "end": end if kind == "linear" else start}
