"""The C++ client. Its tests are in one file, so that one worker builds it, once."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from tests.processes import Command, eventually, free_port, policy_status

pytestmark = [
    pytest.mark.skipif(
        not all(map(shutil.which, ["cmake", "c++", "grpc_cpp_plugin"])),
        reason=".ci/run installs gRPC for C++",
    ),
    pytest.mark.timeout(1200),  # the first test waits for the build, which a busy machine stretches
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    subprocess.run(["cmake", "-S", Path(__file__).parent, "-B", folder], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


@pytest.fixture
def run(built):
    with contextlib.ExitStack() as stack:
        yield lambda program, *arguments, **options: stack.enter_context(
            Command(*arguments, cwd=built, program=[built / program], **options)
        )


@pytest.fixture
def probe(run):
    def lines(scene, address, **options):
        given = [f"{name}={value}" for name, value in options.items()]
        return run("probe", scene, address, *given, env={"GRPC_VERBOSITY": "NONE"}).finish().splitlines()

    return lines


def test_it_passes_the_conformance_check(built):
    check = [sys.executable, "-m", "sideline_client.conformance"]
    with Command(built / "sideline" / "echo", cwd=built, program=check) as command:
        assert "keeps all" in command.finish()


def test_a_bad_row_is_named_and_the_client_goes_on(probe, shared_server):
    agent = "invalid Agent 5 of behavior 'Careless' has"
    assert probe("bad_rows", shared_server.address) == [
        f"{agent} 0 observations, but declared 1.",
        f"{agent} 3 float in observation 0, but declared 2 float.",
        f"{agent} 2 uint8_t in observation 0, but declared 2 float.",
        f"{agent} a NaN or a number past 1e12 in observation 0.",
        f"{agent} a NaN or a number past 1e12 as a reward.",
        f"{agent} a mask of 2, but 1 choices.",
        "invalid Agent 5 is in a squad that this client has not declared.",
        f"{agent} a mask that forbids every choice of branch 0.",
        "invalid Agent 5 decides twice in one tick.",
        "invalid Agent 6 of behavior 'Picky' has -1 in observation 0, but declared 0 to 1.",
        "invalid Agent 6 of behavior 'Picky' has 2 in observation 0, but declared 0 to 1.",
        "invalid Agent 6 of behavior 'Picky' has a mask that forbids every choice of branch 1.",
        "ok [5: 0]",
    ]
    # It said goodbye, so its episode is cut without a grace period.
    assert policy_status(shared_server, "Careless", lambda status: status["episodes_cut"])["env_steps"] == 1


def test_actions_follow_the_rows_across_squads_and_a_mask_binds_only_its_own_row(probe, shared_server):
    (line,) = probe("every_space", shared_server.address)
    assert re.fullmatch(r"ok \[1: \d+ \d+ 300]\[5: 0]\[2: 17 33 300]\[3: \d+ \d+ 300]", line)
    assert line.count("17 33") < 3


def test_a_refusal_gives_the_servers_words_and_is_final(probe, shared_server):
    accepted, refused, again = "\n".join(probe("misfit", shared_server.address)).split("\nrefused ")
    assert accepted == "ok [5: 0]"
    assert re.match(r"Behavior 'Misfit'.*\[3].*\[2]", refused)
    assert again == refused


def test_a_proxy_for_the_web_is_not_used(run, shared_server):
    proxy = dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://127.0.0.1:{free_port()}")
    game = run("probe", "once", shared_server.address, "timeout=60000", env=proxy | {"no_proxy": ""})
    assert game.finish() == "ok [5: 0]\n"


def test_with_no_server_a_game_can_time_out_or_leave(probe):
    address = f"127.0.0.1:{free_port()}"
    assert probe("once", address, timeout=200)[0].startswith(
        f"unavailable No Sideline server answers at {address}"
    )
    assert probe("leaves_early", address) == []


def test_games_play_on_while_the_server_is_away_and_catch_is_learned_across_a_restart(run, start_server):
    port = free_port()
    waiting = run("probe", "without_waiting", f"127.0.0.1:{port}")
    catch = run("sideline/catch", f"127.0.0.1:{port}")
    waiting.expect("20 frames have passed")

    first = start_server(port=port)
    assert waiting.finish().splitlines() == [
        "010",  # nothing to poll; a tick is taken; a second is not
        "invalid A tick was sent, and poll() has not yet given its answer.",
        "20 frames have passed",
        "ok [5: 0]",
    ]
    with run("sideline/catch", first.address, "--realtime"):
        eventually(lambda: any(game["realtime"] and game["steps"] > 1000 for game in first.status()["games"]))
    policy_status(first, "Paddle", lambda status: status["iteration"] >= 1)
    first.stop()

    stops = {"Paddle": {"stop_reward": 0.8, "stop_timesteps": 300_000}, "Plain": {"frozen": True}}
    start_server(port=port, policies=stops)
    assert "met stop_reward" in catch.finish()


def test_tls_a_certificate_and_a_token_are_each_needed(probe, start_server, tmp_path):
    authority = trustme.CA()
    ours, theirs = authority.issue_cert("game"), authority.issue_cert("127.0.0.1")
    pems = {
        "tls_cert": theirs.cert_chain_pems[0].bytes(),
        "tls_key": theirs.private_key_pem.bytes(),
        "tls_client_ca": authority.cert_pem.bytes(),
        "token_file": b"sesame\n",
    }
    for name, data in pems.items():
        (tmp_path / name).write_bytes(data)
    address = start_server(security={name: tmp_path / name for name in pems}, parameters={"wind": 3}).address
    right = {
        "ca": authority.cert_pem.bytes().decode(),
        "cert": ours.cert_chain_pems[0].bytes().decode(),
        "key": ours.private_key_pem.bytes().decode(),
        "token": "sesame",
    }

    def answer(**changes):
        return probe("once", address, **right | changes)[0]

    assert probe("once", address, **right) == ["ok [5: 0]", "wind=3"]
    assert answer(token="barley").startswith("refused The token is wrong")
    assert answer(token="sesame\n").startswith("refused The token must be printable")
    assert answer(key="").startswith("refused A certificate and its key go together")
    assert answer(cert="", key="", timeout=1000).startswith("unavailable")
    assert answer(ca=trustme.CA().cert_pem.bytes().decode(), timeout=1000).startswith("unavailable")
    assert answer(ca="not PEM", timeout=1000).startswith("unavailable")
    assert probe("once", address, token="sesame", timeout=1000)[0].startswith("unavailable")
