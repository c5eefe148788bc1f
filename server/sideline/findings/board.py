"""The supervisor's part: reports go to the run's folder and the status, and each finding is said once."""

import contextlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path

from sideline.findings.reading import read_reports, with_way_back
from sideline.findings.report import FOLDER, Finding, Report
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

STANDING = 10_000  # steps, before a note is said. By then many have gone, or have become warnings


class Board:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reports: dict[str, Report] = {}
        self._noted_at: dict[tuple[str, str], int] = {}  # by policy and code

    def open(self, locate_run: Callable[[], Path]) -> None:
        """What an earlier server of this run has found, it has also said."""
        self._locate_run = locate_run
        if ((run := locate_run()) / FOLDER).exists():
            with contextlib.suppress(SidelineError):  # it is about to be replaced
                self._reports = {report.policy: report for report in read_reports(run)}
        self._said = {(each.policy, each.code, each.level) for each in self.findings}

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, report in sorted(self._reports.items()) for finding in report.findings]

    def post(self, report: Report) -> None:
        with self._lock:
            with contextlib.suppress(
                OSError
            ):  # the metrics warn of a full disk, and another report will come
                run = self._locate_run()
                report = with_way_back(report, run)
                report.write(run)
            self._reports = self._reports | {report.policy: report}
            for finding in report.findings:
                since = self._noted_at.setdefault((finding.policy, finding.code), report.env_steps)
                if finding.level == "warning" or report.env_steps >= since + STANDING:
                    self._say(finding)

    def close(self) -> None:
        with self._lock:
            for finding in self.findings:
                self._say(finding)

    def _say(self, finding: Finding) -> None:
        if not self._said & {(finding.policy, finding.code, level) for level in ("warning", finding.level)}:
            self._said.add((finding.policy, finding.code, finding.level))
            log.log(logging.WARNING if finding.level == "warning" else logging.INFO, "%s", finding)
