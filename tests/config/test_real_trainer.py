"""A trainer file means what it means to mlagents 1.1.0, which reads the same generated files."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.resolving import policy_settings
from sideline_client.games.builds import split_arguments
from tests.config.trainer_files import flatten, trainer_file
from tests.games.unity.outside import TRAINER_BIN, needs_trainer

pytestmark = needs_trainer

FILES = 40  # with default_settings, and as many without


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    """For each file that makes sense: its path, our config, and what mlagents read."""
    folder = tmp_path_factory.mktemp("trainer-files")
    for seed in range(2 * FILES):
        (folder / f"{seed}.yaml").write_text(json.dumps(trainer_file(seed, with_defaults=seed % 2)))
    subprocess.run([TRAINER_BIN / "python", Path(__file__).with_name("real_reader.py"), folder], check=True)
    found = []
    for path in sorted(folder.glob("*.yaml")):
        read = json.loads(path.with_suffix(".json").read_text())
        assert "refused" not in read
        if all(each["checkpoint_interval"] > 0 for each in trainers(read).values()):
            found.append((path, load_config(path), read))
    assert len(found) > 1.5 * FILES
    return found


def trainers(read):
    return read["options"]["behaviors"] | ({"Unlisted": read["unlisted"]} if "unlisted" in read else {})


def network(theirs):
    encoder = theirs["vis_encode_type"].replace("simple", "small").removesuffix("_cnn")
    hidden = [theirs["hidden_units"]] * max(theirs["num_layers"], 1)
    return {"hidden": hidden, "activation": "swish", "normalize": theirs["normalize"], "encoder": encoder}


def schedule(theirs, key, end):
    return {"start": theirs[key], "end": end if theirs[f"{key}_schedule"] == "linear" else theirs[key]}


def pace(kind, theirs):
    shared = {
        "minibatch_size": theirs["batch_size"],
        "learning_rate": schedule(theirs, "learning_rate", 1e-10),
    }
    if kind == "sac":
        return shared | {
            "batch_size": 256,
            "replay": {"rows": theirs["buffer_size"]},
            "replay_ratio": theirs["batch_size"] / theirs["steps_per_update"],
            "warmup": max(theirs["buffer_init_steps"], theirs["batch_size"]),
            "tau": theirs["tau"],
            "temperature": theirs["init_entcoef"],
        }
    return shared | {
        "batch_size": theirs["buffer_size"],
        "epochs": theirs["num_epoch"],
        "gae_lambda": theirs["lambd"],
        "entropy": schedule(theirs, "beta", 1e-5),
        "clip": schedule(theirs, "epsilon", 0.1),
    }


def rewards(signals, given):
    passes = given.get("num_epoch") or round(given["batch_size"] / given["reward_signal_steps_per_update"])
    ours = {"game": signals.get("extrinsic", {"strength": 0})["strength"]}
    for name in ("curiosity", "rnd", "gail"):
        if ours.setdefault(name, theirs := signals.get(name)):
            same = theirs.keys() & {"strength", "learning_rate", "use_actions", "use_vail"}
            ours[name] = {key: theirs[key] for key in same} | {"network": network(theirs["network_settings"])}
            ours[name] |= {"minibatch_size": given["batch_size"], "epochs": passes}
    if "gail" in signals:
        ours["gail"]["demonstrations"] = signals["gail"]["demo_path"]
    return ours


def cloning(theirs, given):
    """The arithmetic is that of ML-Agents' BCModule."""
    size, steps = theirs["batch_size"] or given["batch_size"], theirs["steps"]
    ends = {"end": 0, "steps": steps} if steps else {"end": theirs["strength"]}
    return {
        "demonstrations": theirs["demo_path"],
        "strength": {"start": theirs["strength"]} | ends,
        "epochs": theirs["num_epoch"] or 3,
        "minibatch_size": size,
        "steps_per_epoch": size * (theirs["samples_per_update"] // size) or None,
    }


def policy(theirs, run):
    given, signals, memory = (
        theirs["hyperparameters"],
        theirs["reward_signals"],
        theirs["network_settings"]["memory"],
    )
    ours, kept = pace(theirs["trainer_type"], given), theirs["keep_checkpoints"]
    start = run["initialize_from"] and str(Path(run["results_dir"], run["initialize_from"]))
    return ours | {
        "algo": theirs["trainer_type"],
        "network": network(theirs["network_settings"]),
        "memory": {
            "kind": "lstm",
            "size": memory["memory_size"] / 2,
            "sequence_length": memory["sequence_length"],
        }
        if memory
        else {"kind": "none"},
        "gamma": next(signals[name] for name in ("extrinsic", "curiosity", "rnd", "gail") if name in signals)[
            "gamma"
        ],
        "rewards": rewards(signals, given),
        "cloning": theirs["behavioral_cloning"] and cloning(theirs["behavioral_cloning"], given),
        "self_play": theirs["self_play"]
        and {key.replace("play_against_latest_model", "latest"): n for key, n in theirs["self_play"].items()},
        "stop_timesteps": theirs["max_steps"],
        "checkpoint_freq": max(round(theirs["checkpoint_interval"] / ours["batch_size"]), 1),
        "keep_checkpoints": kept if kept > 0 else theirs["max_steps"],
        "init_path": theirs["init_path"] or start,
    }


def assert_holds(ours, expected, where):
    ours, expected = dict(flatten(ours.model_dump(mode="json"))), dict(flatten(expected))
    assert {key: ours.get(key, "absent") for key in expected} == expected, where


def test_each_behavior_has_the_settings_that_mlagents_gives_it(readings):
    for path, config, read in readings:
        for name, theirs in trainers(read).items():
            ours = policy_settings(config, map_to_policy(config, name, 0))
            assert_holds(ours, policy(theirs, read["options"]["checkpoint_settings"]), f"{name} in {path}")


def value(sampler):
    given = sampler["sampler_parameters"]
    return {
        "value": given.get("value"),
        "uniform": (given["min_value"], given["max_value"]) if "min_value" in given else None,
        "gaussian": {"mean": given["mean"], "deviation": given["st_dev"]} if "mean" in given else None,
        "ranges": tuple(map(tuple, given["intervals"])) if "intervals" in given else None,
    }


def test_each_parameter_has_the_lessons_that_mlagents_gives_it(readings):
    for path, config, read in readings:
        parameters = read["options"]["environment_parameters"] or {}
        assert config.parameters.keys() == parameters.keys()
        for name, theirs in parameters.items():
            lessons = config.parameters[name].lessons or [config.parameters[name]]
            for ours, lesson in zip(lessons, theirs["curriculum"], strict=True):
                drawn = dict(ours) | {"gaussian": ours.gaussian and dict(ours.gaussian)}
                assert value(lesson["value"]).items() <= drawn.items(), path
                if until := lesson["completion_criteria"]:
                    expected = {"policy": until["behavior"], "episodes": until["min_lesson_length"]}
                    assert_holds(ours.until, expected | {until["measure"]: until["threshold"]}, path)
                    assert (ours.name, bool(ours.reset)) == (lesson["name"], until["require_reset"])


def test_the_run_has_the_settings_that_mlagents_gives_it(readings):
    for path, config, read in readings:
        options, written = read["options"], json.loads(path.read_text())
        env, engine, run = (options[f"{key}_settings"] for key in ("env", "engine", "checkpoint"))
        expected = {
            "game": {
                "game": env["env_path"],
                "num_areas": env["num_areas"],
                "no_graphics": engine["no_graphics"],
            },
            "engine": {
                key: engine[key] for key in written.get("engine_settings", {}) if key != "no_graphics"
            },
            "seed": None if env["seed"] == -1 else env["seed"],
            "restore": run["resume"] or not run["force"],
            "device": options["torch_settings"]["device"] or "auto",
        }
        for key in written.get("env_settings", {}).keys() & {"base_port", "num_envs", "timeout_wait"}:
            expected["game"][key.replace("base", "game")] = env[key]
        if "checkpoint_settings" in written:
            expected["run_dir"] = str(Path(run["results_dir"], run["run_id"]))
        assert_holds(config, expected, path)
        assert split_arguments(config.game.game_args or "") == (env["env_args"] or [])


def test_the_configuration_that_mlagents_saves_with_a_run_means_what_its_file_did(readings, tmp_path):
    for path, config, read in readings[:6]:
        (saved := tmp_path / "configuration.yaml").write_text(yaml.safe_dump(read["options"]))
        again = load_config(saved)
        for name in trainers(read):
            assert policy_settings(again, name) == policy_settings(config, name), path
        assert again.parameters.keys() == config.parameters.keys()
