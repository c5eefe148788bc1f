"""The package's own files."""

import json
import os
import subprocess
from importlib.metadata import version

from tests.unity.building import DOTNET, HERE, PACKAGE, ROOT, VARIABLES

LONGEST_LINE = 120


def test_its_version_is_the_projects():
    assert json.loads((PACKAGE / "package.json").read_text(encoding="utf-8"))["version"] == version(
        "sideline"
    )


def test_users_settings_assets_still_find_their_script():
    meta = PACKAGE / "Runtime" / "MLAgents" / "SidelineSettings.cs.meta"
    assert "guid: 7d7413282f7f4316ab60c8e42a81ac8e\n" in meta.read_text(encoding="utf-8")


def test_the_sources_are_formatted(compiled, tmp_path):
    sources = [*PACKAGE.glob("Runtime/**/*.cs"), *HERE.rglob("*.cs")]
    lines = [line for path in sources for line in path.read_text(encoding="utf-8").splitlines()]
    assert [line for line in lines if len(line) > LONGEST_LINE] == []
    for path in sources:  # the formatter walks all of its folder, and the project's has the environments
        (copy := tmp_path / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    (formatter,) = DOTNET.parent.glob("sdk/*/DotnetTools/dotnet-format/dotnet-format.dll")
    command = [DOTNET, formatter, "whitespace", tmp_path, "--folder", "--verify-no-changes"]
    result = subprocess.run(command, env=os.environ | VARIABLES, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
