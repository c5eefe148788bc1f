"""The supervisor's part: reports go to the run's folder and the status, and each finding is said once."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from sideline.findings.reading import read_reports, with_way_back
from sideline.findings.report import FOLDER, Finding, Report
from sideline.runs.folder import RunFolder
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

STANDING = 10_000  # steps, before a note is said. By then many have gone, or have become warnings


class Board:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reports: dict[str, Report] = {}
        self._noted_at: dict[tuple[str, str], int] = {}  # by policy and code

    @contextlib.contextmanager
    def open(self, folder: RunFolder) -> Iterator[None]:
        """What an earlier server of this run has found, it has also said. The rest is said at the end."""
        self._folder = folder
        if (folder.full_path / FOLDER).exists():
            with contextlib.suppress(SidelineError):  # it is about to be replaced
                self._reports = {report.policy: report for report in read_reports(folder.full_path)}
        self._said = {(each.policy, each.code, each.level) for each in self.findings}
        yield
        with self._lock:
            for finding in self.findings:
                self._say(finding)

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, report in sorted(self._reports.items()) for finding in report.findings]

    def post(self, text: str) -> None:
        """Takes a report as JSON."""
        with self._lock:
            report = with_way_back(Report.model_validate_json(text), self._folder.full_path)
            self._folder.leave(report.file, report.model_dump_json().encode())
            self._reports = self._reports | {report.policy: report}
            for finding in report.findings:
                since = self._noted_at.setdefault((finding.policy, finding.code), report.env_steps)
                if finding.level == "warning" or report.env_steps >= since + STANDING:
                    self._say(finding)

    def _say(self, finding: Finding) -> None:
        if not self._said & {(finding.policy, finding.code, level) for level in ("warning", finding.level)}:
            self._said.add((finding.policy, finding.code, finding.level))
            log.log(logging.WARNING if finding.level == "warning" else logging.INFO, "%s", finding)
