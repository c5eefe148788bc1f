"""A plugin for CI, which installs every outside program: there, a skipped test is a failure."""

import pytest

EXCUSE = "Unity's own files"  # data that is not part of the project


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and EXCUSE not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"CI allows no skips. {report.longrepr[2]}"
    return report
