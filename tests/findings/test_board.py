import logging

from sideline.config.schema import Config
from sideline.findings.board import STANDING, Board
from sideline.findings.report import Finding, Report
from sideline.runs.folder import RunFolder


def post(board, steps, **levels):
    findings = [Finding(code=code, level=level, policy="p", message="M.") for code, level in levels.items()]
    board.post(Report(policy="p", env_steps=steps, findings=findings).model_dump_json())


def test_a_warning_is_said_at_once_and_a_note_when_it_has_stood_or_at_the_end(tmp_path, caplog):
    caplog.set_level(logging.INFO, "sideline")
    board, folder = Board(), RunFolder(Config.model_validate({"run_dir": tmp_path}), moved=str)
    with board.open(folder):
        post(board, 0, grows="note", passes="note", stands="note")
        post(board, 1, grows="warning", stands="note")
        assert caplog.messages == ["Warning (grows): M."]
        post(board, STANDING, grows="note", stands="note", late="note")
        post(board, STANDING + 1, grows="warning", stands="note", late="note")
        assert caplog.messages[1:] == ["Note (stands): M."]
    folder.release()
    assert caplog.messages[2:] == ["Note (late): M."]
