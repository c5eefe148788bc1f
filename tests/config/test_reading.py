"""A config is bounded, and its paths may start with `~`."""

from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from pydantic import BaseModel

from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline_client import SidelineError
from tests.config.trainer_files import flatten


def ninefold(template):
    levels = (f"a{n}: &a{n} {template.replace('REST', ', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 12))
    return "{a0: &a0 {x: 1}, " + ", ".join(levels) + "}"


BOUNDLESS = {
    "self-alias": ("&all {A: {gamma: 0.9}, B: *all}", "contains itself"),
    "self-merge": ("&all {<<: *all}", "contains itself"),
    "deep": ("[" * 100 + "]" * 100, "nested more than 32 deep"),
    "deep by aliases": (
        "[&a0 1, " + ", ".join(f"&a{n} [*a{n - 1}]" for n in range(1, 50)) + "]",
        "nested more than 32 deep",
    ),
    "aliases": (ninefold("[REST]"), "too large"),
    "merges": (ninefold("{<<: [REST]}"), "too large"),
    "aliased text": ("[&text " + "x" * 2000 + ", *text" * 1000 + "]", "too large"),
    "long": ("1 #" + " " * (1 << 20), "too large"),
}


@pytest.mark.parametrize("name", BOUNDLESS)
def test_yaml_without_bounds_is_refused_in_a_file_and_in_set(tmp_path, name):
    text, message = BOUNDLESS[name]
    (path := tmp_path / "game.yaml").write_text(f"policies: {text}")
    with pytest.raises(SidelineError, match=f"game.yaml .*{message}"):
        load_config(path)
    with pytest.raises(SidelineError, match=f"--set policies .*{message}"):
        load_config(assignments=[f"policies={text}"])


def test_a_dict_or_a_dotted_key_without_bounds_is_refused():
    endless = {}
    endless["defaults"] = endless
    with pytest.raises(SidelineError, match="contains itself"):
        load_config(endless)
    with pytest.raises(SidelineError, match="too large"):
        load_config({"defaults": {"network": {"hidden": range(1, 10**12)}}})
    with pytest.raises(SidelineError, match="nested more than"):
        load_config(assignments=["defaults" + ".a" * 5000 + "=1"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"port: !!int a", "not valid YAML"),
        (b"restore: !!bool a", "not valid YAML"),
        (b"port: " + b"9" * 5000, "not valid YAML"),
        (b"? [a]\n: 1", "not valid YAML"),
        ("# Stürmer".encode("cp1252"), "not text in UTF-8"),
        (rb'run_dir: "runs\01"', "null character"),
        (b"port: " + b"x" * 5000, r"port is 'x{199}\.\.\.: "),
        (b"own_learners: [" + b"[], " * 500 + b"]", r"own_learners.19 is [^\n]*$"),
    ],
    ids=range(8),
)
def test_an_odd_file_is_refused_in_a_few_words(tmp_path, data, message):
    (path := tmp_path / "game.yaml").write_bytes(data)
    with pytest.raises(SidelineError, match=message):
        load_config(path)


def test_numpys_numbers_reach_the_learner_as_numbers():
    own = {"gamma": np.float32(0.5), "batch_size": np.int64(7), "network": {"hidden": np.array([3, 4])}}
    sent = load_config({"defaults": own}).model_dump_json()
    settings = all_settings(Config.model_validate_json(sent))[None]
    assert (settings.gamma, settings.batch_size, settings.network.hidden) == (0.5, 7, (3, 4))


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path


def path_keys(kind, key=""):
    if kind is Path:
        yield key
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield from path_keys(field.annotation, f"{key}.{name}".lstrip("."))
    else:
        for part in get_args(kind):
            yield from path_keys(part, key)


@pytest.mark.parametrize("algo", SETTINGS)
def test_every_path_may_start_at_home(home, algo):
    server = set(path_keys(Config))
    policy = {key for key in path_keys(SETTINGS[algo]) if algo != "bc" or not key.startswith("rewards.")}
    assert {"run_dir", "security.tls_key"} < server and {"checkpoint", "self_play.opponents"} < policy
    keys = [*server, *(f"policies.A.{key}" for key in policy)]
    (home / "game.yaml").write_text(f"policies: {{A: {{algo: {algo}, frozen: true}}}}")
    config = load_config(
        Path("~/game.yaml"),
        assignments=[f"{key}={'[~/a]' if key.endswith('opponents') else '~/a'}" for key in keys],
    )
    found = dict(flatten(config.model_dump() | {"policies": {"A": all_settings(config)["A"].model_dump()}}))
    assert [key for key in keys if found[key] not in (home / "a", (home / "a",))] == []
    assert config.checkpoint_of("A") == home / "a"


def test_a_trainer_files_paths_and_flags_may_start_at_home(home):
    file = {
        "checkpoint_settings": {"results_dir": "~", "run_id": "second", "initialize_from": "first"},
        "behaviors": {"A": {"behavioral_cloning": {"demo_path": "~/a.demo"}}},
    }
    config = load_config(file, flags={"security": {"token_file": Path("~/token")}})
    settings = all_settings(config)["A"]
    assert (config.run_dir, config.security.token_file) == (home / "second", home / "token")
    assert (settings.init_path, settings.cloning.demonstrations) == (home / "first", home / "a.demo")
