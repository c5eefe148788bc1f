"""Measure Sideline against its targets, by running its real commands.

docs/benchmarks.md and docs/performance.md have the results.
Run it with the Python in .venv, which scripts/check.py makes.
"""

import argparse
import importlib
import sys

from benchmarks.targets import Target
from environment import compile_sources

# Each is a module in benchmarks/, with a list named TARGETS.
SUITES = [
    "learning",
    "algorithms",
    "frugal",
    "credit",
    "imitation",
    "changes",
    "findings",
    "self_play",
    "experiments",
    "serving",
    "soak",
    "shipping",
    "speed",
    "machine",
    "learner",
    "unity",
    "unity_package",
    "godot",
    "godot_addon",
    "cpp",
    "plain",
    "view",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default, all")
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="only the rows with this in their name; may be repeated",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")
    compile_sources()
    missed = False
    print("| Work | Target | Measured | Met |\n|---|---|---|---|", flush=True)
    for suite in arguments.suites or SUITES:
        targets: list[Target] = importlib.import_module(f"benchmarks.{suite}").TARGETS
        for target in targets:
            if any(text.lower() in target.name.lower() for text in arguments.only or [""]):
                measured, met = target.measure()
                print(
                    f"| {target.name} | {target.goal} | {measured} | {'yes' if met else 'NO'} |", flush=True
                )
                missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
