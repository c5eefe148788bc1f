"""`sideline train` in mlagents-learn's place: a command from ML-Agents' manual does what it did."""

import logging
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from sideline.cli.flags import build_config
from sideline.config.checks import check_repeatable
from sideline.config.documents import Document, merge, validate
from sideline.config.mlagents.trainer_file import (
    CheckpointSettings,
    EngineSettings,
    EnvSettings,
    TrainerFile,
    Unused,
)
from sideline.config.mlagents.translation import DEVICES, is_trainer_file
from sideline.config.reading import read_document
from sideline.config.recorded import NAMES_A_GAME, as_trained
from sideline.config.schema import Config, Engine
from sideline_client.acting.squad import Squad, Tick
from sideline_client.cli.app import Flags
from sideline_client.client import Client
from sideline_client.games.builds import find_program
from sideline_client.paths import at_home
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

_UNUSED = {
    name: mark.reason
    for section in (EnvSettings, EngineSettings, TrainerFile)
    for name, field in section.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, Unused)
} | {"train": "training is the default"}
_UNUSED |= dict.fromkeys(("torch", "tensorflow"), "the learner always uses PyTorch")


class GreedyClient(Client):
    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        return super().step({squad: replace(tick, training=False) for squad, tick in ticks.items()})


@dataclass(frozen=True)
class Training:
    """What a command asks for."""

    config: Config
    client: type[Client] = Client
    needs_resume: bool = False
    """Whether only --resume takes the run up again."""


def read_command(
    file: Path | None,
    mlagents: Flags,
    server: Flags,
    policy: Flags,
    game: Flags,
    sets: list[str] | None,
    dry_run: bool,
) -> Training:
    """A command is mlagents-learn's if it names its game or its run as that does.

    Then its run is kept as there. Any other has Sideline's own folder, and resumes without being asked.
    """
    document = read_document(file) if file else {}
    is_trainer, has_no_config = is_trainer_file(document, str(file)), not file and "preset" not in server
    written = validate(TrainerFile, document if is_trainer else {}, str(file))

    is_named = written.env_settings.env_path or _names_a_game(game, sets or [])
    # A dry run of a trainer file alone only translates it.
    means_editor = (is_trainer or has_no_config) if mlagents else (is_trainer and not dry_run)
    if "env" in game and "game" not in game and _is_a_build(game["env"], is_trainer):
        game["game"] = game.pop("env")
        theirs: Document | None = {"env_settings": {"env_path": game["game"]}}
    elif means_editor and not is_named:
        game["engine"], theirs = "unity", {}
    else:
        theirs = None
    if theirs is not None and (is_trainer or has_no_config):
        document, is_trainer = merge({"behaviors": {}}, document, theirs), True
        server.setdefault("port", 0)  # mlagents-learn has no such port, so its runs never vie for one
    _adopt_settings(mlagents, server, game, has_build="game" in game or bool(written.env_settings.env_path))

    run = _run_settings(written.checkpoint_settings, mlagents)
    results, has_run_id = (
        at_home(Path(run.results_dir or "results")),
        mlagents.keys() & {"run_id", "results_dir"},
    )
    if has_run_id and "run_dir" in server:
        raise SidelineError("--run-dir names the whole folder, so leave out --run-id and --results-dir.")
    in_results = results / (run.run_id or "ppo")
    if is_in_results := bool(has_run_id or theirs is not None) and "run_dir" not in server:
        server["run_dir"] = in_results
    if mlagents.keys() & {"resume", "force"}:
        server["restore"] = run.resume
    start = _start(run, results) if is_in_results or "initialize_from" in mlagents else None
    if is_trainer and (start or "resume" in mlagents):
        # Absolute, since a trainer file has another default for results_dir.
        chosen = {"resume": run.resume, "initialize_from": start and str(start.absolute())}
        document = merge(document, {"checkpoint_settings": chosen})
    elif start:
        policy.setdefault("init_path", start)

    config = build_config(file, server, policy, game, sets, document if file or is_trainer else None)
    if not dry_run and (is_in_results or "resume" in mlagents):
        _check_folder(
            config, in_results, run.resume, trains=not config.frozen and "inference" not in mlagents
        )
    if "inference" in mlagents:
        client = GreedyClient if "deterministic" in mlagents else Client
        return Training(_playing(config, config.run_dir if run.resume else start), client)
    if "deterministic" in mlagents:
        raise SidelineError("--deterministic goes with --inference, since training always explores.")
    starts_anew = (is_in_results or "force" in mlagents) and not run.resume
    return Training(config, needs_resume=starts_anew and "no_restore" not in server)


def _names_a_game(game: Flags, sets: list[str]) -> bool:
    keys = {"game", *(f"game.{name}" for name in NAMES_A_GAME)}
    return bool(game.keys() & NAMES_A_GAME) or any(text.partition("=")[0] in keys for text in sets)


def _is_a_build(env: str, is_trainer: bool) -> bool:
    """Whether --env names one. An ID of Gymnasium's wins over a file of the same name."""
    if re.match(r"ALE/|[\w.]+:[^\\/]", env):
        return False
    try:
        find_program(env)
    except SidelineError:  # which opening the game will raise again, if a build was meant
        is_path = env.startswith((".", "~", "/")) or "\\" in env or PurePath(env).suffix
        if re.search(r"-v\d+$", env) or not (is_trainer or is_path):
            return False
    import gymnasium  # which is slow, and so comes last

    return not any(env in (known, known.rpartition("-v")[0]) for known in gymnasium.registry)


def _adopt_settings(mlagents: Flags, server: Flags, game: Flags, has_build: bool) -> None:
    """Those that are Sideline's own under another name."""
    if engine := {name: mlagents[name] for name in Engine.model_fields if name in mlagents}:
        server["engine"] = engine
    if server.get("seed") == -1:
        server["seed"] = None
    if "deterministic" in mlagents:
        game["num_processes"] = 1  # others would not have a `GreedyClient`
    if "env_args" in mlagents:
        game["game_args"] = shlex.join(mlagents["env_args"])
    unused = {name: reason for name, reason in _UNUSED.items() if name in mlagents}
    if "base_port" in mlagents:
        if has_build:
            game["game_port"] = mlagents["base_port"]
        else:
            unused["base_port"] = "it is for a build. The editor's port is --game-port"
    if (device := mlagents.get("torch_device")) in DEVICES:
        server["device"] = DEVICES[device]
    elif device:
        unused["torch_device"] = f"{device!r} is none of {', '.join(DEVICES)}"
    if "resume" in mlagents:
        unused |= {name: "--resume wins" for name in ("force", "initialize_from") if name in mlagents}
    for name, reason in unused.items():
        log.warning("--%s has no effect: %s.", name.replace("_", "-"), reason)


def _run_settings(written: CheckpointSettings, mlagents: Flags) -> CheckpointSettings:
    """A flag wins over the file, and else resuming wins over starting anew."""
    given: Document = {name: mlagents[name] for name in CheckpointSettings.model_fields if name in mlagents}
    if given.keys() & {"force", "initialize_from"}:
        given.setdefault("resume", False)
    return written.model_copy(update=given)


def _start(run: CheckpointSettings, results: Path) -> Path | None:
    if run.resume or not run.initialize_from:
        return None
    if not os.path.exists(path := results / run.initialize_from):  # noqa: PTH110, as below
        raise SidelineError(
            f"There is no run {path} to initialize from. --initialize-from takes a run ID in --results-dir, "
            "and --init-from (init_path) takes any path."
        )
    return path


def _check_folder(config: Config, in_results: Path, resumes: bool, trains: bool) -> None:
    exists = os.path.isdir(config.run_dir)  # noqa: PTH112, since Path's own raises for a name that is too long
    if resumes and not exists:
        other = f" For the one in {in_results}, give that as --run-dir." if os.path.isdir(in_results) else ""  # noqa: PTH112
        raise SidelineError(
            f"There is no run in {config.run_dir} to resume. To start one, leave out --resume.{other}"
        )
    if exists and trains and config.restore and not resumes:
        raise SidelineError(
            f"There is already a run in {config.run_dir}. Add --resume to go on with it, or --force to "
            "start it again, or choose another --run-id."
        )


def _playing(config: Config, source: Path | None) -> Config:
    if source is None:
        raise SidelineError(
            "--inference needs a model: add --resume or --initialize-from, or use `sideline eval`."
        )
    own = {"run_dir": source, "defaults": {"checkpoint": str(source)}, "policies": {}}
    check_repeatable(config := config.model_copy(update=own | {"frozen": True, "restore": True}))
    return as_trained(config)
