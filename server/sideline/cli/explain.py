"""`sideline explain`."""

import json
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from sideline.config import recorded
from sideline.findings.case import PATIENCE, figure
from sideline.findings.reading import read_reports
from sideline.findings.report import Report, Sensor
from sideline_client.acting.checkpoints import file_name
from sideline_client.protocol.errors import SidelineError


def explain(
    run: Annotated[Path, Argument(help="A run folder, finished or live.", show_default=False)],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say why an agent does not learn, and how much it relies on each sensor."""
    reports = _reports(run)
    if as_json:
        document = {
            "findings": [finding.model_dump() for report in reports for finding in report.findings],
            "sensors": [
                {"policy": report.policy} | sensor.model_dump(exclude={"picture"})
                for report in reports
                for sensor in report.sensors
            ],
        }
        print(json.dumps(document, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    if not reports:
        console.print("Nothing has been learned from yet, so there is nothing to explain.")
    for report in reports:
        _show(report, console)


def _reports(source: Path) -> list[Report]:
    """Of a run, or of the policy whose folder or checkpoint this is."""
    path = source.absolute()
    for folder in (path, path.parent):
        if folder.parent.name == "checkpoints" and path.is_dir():
            return [each for each in read_reports(folder.parents[1]) if file_name(each.policy) == folder.name]
    reports = read_reports(source)
    if not (reports or any(source.glob(recorded.FILE)) or any(source.glob("checkpoints"))):
        raise SidelineError(
            f"{source} is not a run's folder. `sideline train` makes one, by default in runs/."
        )
    return reports


def _show(report: Report, console: Console) -> None:
    console.print(f"Policy {report.policy!r}, after {report.env_steps:,} steps", style="bold")
    for finding in report.findings:
        style = "yellow" if finding.level == "warning" else None
        console.print(f"\n{finding}", style=style, soft_wrap=not console.is_terminal)
    if not report.findings:
        early = f" Some take {PATIENCE:,} steps to show." * (report.env_steps < PATIENCE)
        console.print(f"\nNo mistake was found.{early}")
    if not report.sensors:
        console.print(
            "\nThe run has only its metrics to go by. Train it further to have its game examined.\n"
        )
        return
    table = Table(
        "sensor", "holds", "lowest", "highest", "reliance", box=None, pad_edge=False, header_style="dim"
    )
    for sensor in report.sensors:
        table.add_row(*map(Text, _cells(sensor)))
    console.print("", table, "")


def _cells(sensor: Sensor) -> list[str]:
    holds = f"{'x'.join(map(str, sensor.shape)) or 1} {'pixels' if sensor.kind == 'camera' else sensor.kind}"
    bounds = [figure(min(sensor.low)), figure(max(sensor.high))] if sensor.low else ["-", "-"]
    return [sensor.name, holds, *bounds, "-" if sensor.reliance is None else f"{sensor.reliance:.0%}"]
