import re
import sys
from pathlib import Path

import pytest

from sideline_client.conformance.__main__ import find_fault
from sideline_client.conformance.rules import RULES
from tests.processes import Command

CHECK = [sys.executable, "-m", "sideline_client.conformance"]
FAULTY = [sys.executable, str(Path(__file__).with_name("faulty.py"))]


def test_the_python_client_passes(tmp_path):
    with Command(
        sys.executable, "-m", "sideline_client.conformance.echo", cwd=tmp_path, program=CHECK
    ) as check:
        assert check.finish().count("pass  ") == len(RULES)


def test_a_client_with_one_fault_fails_only_the_rules_that_it_breaks(tmp_path):
    with Command(*FAULTY, "never_skips", cwd=tmp_path, program=CHECK) as check:
        output = check.finish(code=1)
    failed = re.findall(r"FAIL  (.*)\n +(.*)", output)
    assert ["skips a number" in rule for rule, _ in failed] == [True] * 3
    assert {reason for _, reason in failed} == {"Got the sequence number 5, but expected 6."}
    assert f"breaks 3 of the {len(RULES)} rules" in output


@pytest.mark.parametrize(
    ("fault", "rule", "verdict"),
    [
        ("bare_token", "sends rows", "expected 'Bearer conformance'"),
        ("sorted_keys", "sends rows", "Got actions of dict('jump'"),
        ("big_endian", "sends rows", "the agents [504403158265495552], but expected [7]"),
        ("swaps", "sends rows", "of team 0 the observation 'played'"),
        ("truncation_as_end", "sends rows", "the statuses [2, 1], but expected [3, 1]"),
        ("no_goodbye", "sends rows", "expected Goodbye"),
        ("small_messages", "large message", "expected Declare or Tick"),
        ("new_id", "again after UNAVAILABLE", "The Hello differs"),
        ("declares_once", "again after UNAVAILABLE", "not declared on this stream"),
        ("renumbers", "again after OK", "sequence number 5, but expected 4"),
        ("always_retries", "UNAUTHENTICATED", "connected again"),
        ("silent", "INVALID_ARGUMENT", "lack the server's words"),
        ("never_finishes", "has finished", "connected again"),
    ],
)
def test_each_fault_is_named(fault, rule, verdict):
    (judge,) = [judge for name, judge in RULES.items() if rule in name]
    assert verdict in find_fault(judge, [*FAULTY, fault])


def test_a_fault_is_named_over_the_websocket_too():
    (judge,) = [judge for name, judge in RULES.items() if "again after CANCELLED" in name]
    verdict = find_fault(judge, [*FAULTY, "never_skips"], websocket=True)
    assert verdict.startswith("Got the sequence number 5, but expected 6.")


def test_a_program_that_is_missing_or_does_not_connect_is_named(tmp_path):
    with Command(tmp_path / "nothing", cwd=tmp_path, program=CHECK) as check:
        assert "Cannot launch" in check.finish(code=1)
    verdict = find_fault(next(iter(RULES.values())), [sys.executable, "-c", "exit('No such level.')"])
    assert re.match(r"(?s)The game exited with code 1, but expected a Play stream.*No such level", verdict)
