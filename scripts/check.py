"""Check the stubs, lint, types and import rules, then run the tests. Arguments go to pytest."""

import subprocess
import sys

from environment import BIN, ROOT, compile_sources, prepare

GDSCRIPT = ["clients/godot", "tests/games/godot"]
CHECKS = [
    ["python", "scripts/stubs.py", "--check"],
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["gdlint", *GDSCRIPT],
    ["gdformat", "--check", *GDSCRIPT],
    ["mypy"],
    ["lint-imports"],
    # In their own order, since xdist's would leave the files with a few long tests to the end.
    ["pytest", "--quiet", "--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder", *sys.argv[1:]],
]


def main() -> None:
    prepare("dev")
    compile_sources()
    failed = []
    for program, *arguments in CHECKS:
        print("$", program, *arguments, flush=True)
        if subprocess.call([str(BIN / program), *arguments], cwd=ROOT):
            failed.append(" ".join([program, *arguments]))
    if failed:
        sys.exit("Failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
