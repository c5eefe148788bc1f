import sys

CASES = """
import multiprocessing, os, subprocess, sys, pytest

@pytest.fixture
def start_server():
    open("started", "w")

def test_by_fixture(start_server):
    pass

def test_by_subprocess():
    subprocess.run([sys.executable, "-c", "open('started', 'w')"])

def test_by_shell():
    os.system("echo > started")

def test_by_multiprocessing():
    multiprocessing.get_context("spawn").Process(target=open, args=("started", "w")).start()

def test_in_process():
    pass
"""


def test_the_quick_tests_start_no_process_however_they_try(sideline, tmp_path):
    (tmp_path / "test_cases.py").write_text(CASES, encoding="utf-8")
    output = sideline("-p", "tests.quick", program=[sys.executable, "-m", "pytest"]).finish()
    assert "1 passed, 3 skipped" in output
    assert not (tmp_path / "started").exists()
