"""Check generated files, lint, types and import rules, and run the tests. Other arguments go to pytest."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import BIN, ROOT, prepare

GDSCRIPT = ["clients/godot", "scripts/benchmarks", "tests/games/godot"]
STATIC = [
    ["python", "scripts/stubs.py", "--check"],
    ["python", "scripts/reference.py", "--check"],
    ["python", "scripts/unity_metas.py", "--check"],
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["gdlint", *GDSCRIPT],
    ["gdformat", "--check", *GDSCRIPT],
    ["lint-imports"],
    ["mypy"],
]
BIOME = ROOT / ".venv-biome/bin/biome"  # from conda-forge, as .ci/run installs it
VIEW = ROOT / "server/sideline/view"  # where it runs, since it walks all below its folder, links too
# In their own order, since xdist's would leave the files with a few long tests to the end.
TESTS = ["pytest", "--quiet", "--dist=loadfile", "--no-loadscope-reorder"]
# These spend minutes in Ray, compilers, Godot and mlagents-envs, so they are a run of their own.
OUTSIDE = [
    "tests/cluster",
    "tests/cpp",
    "tests/games/godot/addon/test_addon.py",
    "tests/games/godot/test_engine.py",
    "tests/games/unity/test_light_client.py",
    "tests/manual/test_first_steps.py",
    "tests/unity",
]
WHOLE = ["--numprocesses=4"]  # twice two cores, since a test often waits for its processes
QUICK = ["--numprocesses=2", "-p", "tests.quick", "-rfE"]


def run(command: list[str], output: int | None = None) -> subprocess.CompletedProcess[bytes]:
    program, *arguments = command
    folder = VIEW if program == str(BIOME) else ROOT
    return subprocess.run(
        [str(BIN / program), *arguments], cwd=folder, stdout=output, stderr=subprocess.STDOUT
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="Skip the tests that start a process.")
    parser.add_argument("--outside", action="store_true", help="Only test Ray, C++, C# and Godot.")
    options, for_pytest = parser.parse_known_args()
    prepare("dev")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile the sources again
    if options.outside:
        sys.exit(run([*TESTS, "--numprocesses=2", *OUTSIDE, *for_pytest]).returncode)
    if BIOME.exists():
        STATIC.append([str(BIOME), "ci", "--error-on-warnings"])
    else:
        print(f"The view's JavaScript and CSS are not checked, since there is no {BIOME}.")
    left_out = [f"--ignore={path}" for path in OUTSIDE]
    tests = [*TESTS, *left_out, *(QUICK if options.quick else WHOLE), *for_pytest]
    with ThreadPoolExecutor(1) as beside:
        static = [beside.submit(run, command, subprocess.PIPE) for command in STATIC]
        print("$", *tests, flush=True)
        failed = ["pytest"] if run(tests).returncode else []
    for command, check in zip(STATIC, static, strict=True):
        print("$", *command, flush=True)
        sys.stdout.buffer.write(check.result().stdout)
        if check.result().returncode:
            failed.append(" ".join(command))
    if failed:
        sys.stdout.flush()
        sys.exit("Failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
