"""The embedded server's callback for each iteration."""

import numpy as np
import pytest

from sideline import Server
from sideline_client import Client, RunFinished, SidelineError
from sideline_client.acting.checkpoints import find_checkpoint
from tests.processes import read_metrics
from tests.toys import QUICK, Signs, play_signs


def play(server):
    with Client(server.address) as client:
        squad, random = client.declare(Signs.observation_space, Signs.action_space), np.random.default_rng(0)
        while True:
            play_signs(client, squad, random)


def test_a_callback_gets_each_line_until_it_finishes_the_run(start_server):
    lines = []
    server = start_server(callback=lambda line: lines.append(line) or line["iteration"] == 3, defaults=QUICK)
    with pytest.raises(RunFinished, match="stopped at step"):
        play(server)
    assert server.wait()
    assert lines == read_metrics(server.run_dir)[:3]
    assert find_checkpoint(server.run_dir).iteration >= 3


def test_a_callback_that_raises_fails_the_run_and_loses_nothing(start_server):
    server = start_server(callback=lambda line: server.wait(), defaults=QUICK)
    with pytest.raises(RunFinished, match="callback raised"):
        play(server)
    with pytest.raises(SidelineError, match=r"callback raised .* return True"):
        server.wait()
    assert find_checkpoint(server.run_dir).iteration >= 1


def test_a_callback_that_is_no_function_is_refused_before_anything_starts():
    with pytest.raises(SidelineError, match="must be a function"):
        Server(callback=[])
