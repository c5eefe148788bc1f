"""Reading a run's reports, for a finished run or a live one. It needs no torch."""

from pathlib import Path

from pydantic import ValidationError

from sideline.findings.report import FOLDER, Report
from sideline_client.protocol.errors import SidelineError


def read_reports(run: Path) -> list[Report]:
    """One for each policy, in the order of their names. A live run renews them every few seconds."""
    return sorted(map(_read, run.glob(f"{FOLDER}/*.json")), key=lambda report: report.policy)


def _read(path: Path) -> Report:
    try:
        return Report.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise SidelineError(f"Cannot read the findings in {path}. Remove the file.") from None
