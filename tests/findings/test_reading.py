import pytest

from sideline.findings.reading import read_reports
from sideline.findings.report import Finding, Report, Sensor
from sideline_client.protocol.errors import SidelineError


def test_a_report_is_read_as_it_was_written_whatever_its_policy_is_called(tmp_path):
    name = "../<b>Striker?team=1"
    report = Report(
        policy=name,
        env_steps=7,
        findings=[Finding(code="no_reward", level="note", policy=name, message="Nothing was paid.")],
        sensors=[Sensor(name="eye", kind="camera", shape=[2, 2], low=[0], high=[9], picture=b"\x89PNG\xff")],
    )
    report.write(tmp_path)
    assert read_reports(tmp_path) == [report]


def test_a_damaged_report_is_named(tmp_path):
    (tmp_path / "findings").mkdir()
    (tmp_path / "findings/default.json").write_text('{"policy": ')
    with pytest.raises(SidelineError, match=r"default\.json"):
        read_reports(tmp_path)
