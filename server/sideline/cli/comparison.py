"""`sideline compare`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from sideline.cli.flags import AsJson
from sideline.cli.tables import Entry, estimate, number, plain_table, show
from sideline.evaluation import comparison
from sideline_client.paths import at_home
from sideline_client.protocol.errors import SidelineError


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of them.")],
    goal: Annotated[
        float | None,
        Option(help="The return to time. Default: their stop_reward, or the highest that all reached."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a change helped. Runs that differ only in their seed are a group."""
    if goal is not None and not math.isfinite(goal):
        raise SidelineError(f"--goal is {goal}, but must be a return.")
    report = comparison.compare([at_home(run) for run in runs], goal)
    if as_json:
        print(json.dumps(report, indent=2))
        return
    for policy in report["policies"]:
        show(*in_words(policy))
    if len(runs) > 1 and {len(policy["groups"]) for policy in report["policies"]} == {1}:
        show("No setting differs. If the game's code does, name a folder of runs for each variant.")
    for run in report["unscored"]:
        show(f"{run} is left out, since it has not finished an episode.")


def in_words(policy: Entry) -> Iterator[RenderableType]:
    goal, groups = number(policy["goal"]), policy["groups"]
    titles = ["final return", f"steps to {goal}", f"seconds to {goal}"]
    yield f"Policy {policy['policy']!r}, with 95% intervals:"
    table = plain_table(["group"], ["runs", "reached", *titles])
    for at, group in enumerate(groups, 1):
        figures = (estimate(group[name]) for name in comparison.MEASURES)
        table.add_row(str(at), str(len(group["runs"])), str(group["reached"]), *figures)
    yield table
    for at, group in enumerate(groups, 1):
        yield f"\nGroup {at}: {', '.join(run['run'] for run in group['runs'])}"
        for key, value in group["settings"].items():
            yield f"  {key}: {value if isinstance(value, str) else json.dumps(value)}"
        for title, held in zip(titles, (group["against_first"] or {}).values(), strict=False):
            gap = f", {estimate(held['difference'], '+')}" if held["difference"] else ""
            yield f"  Against group 1, {title}: {held['verdict']}{gap}"
    if policy["self_play"]:
        yield "\nIn self-play a return says little, as the opponent improves too. Use `eval --against`."
    yield ""
