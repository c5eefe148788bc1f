"""TLS and tokens, for every transport alike."""

import contextlib
import http.client
import json
import ssl

import grpc
import numpy as np
import pytest
import trustme
from gymnasium.spaces import Discrete
from websockets.exceptions import WebSocketException

from sideline.config.loading import load_config
from sideline.gateway.access import Access
from sideline_client import Client, Credentials, ServerUnavailable, SidelineError
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import Channel, fetch_status, send_command
from tests.processes import child_process, policy_status
from tests.toys import NUMBER, QUICK, play_signs
from tests.wire import RawGame, declare, socket_url, tick


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secrets"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, signer in (("server", authority), ("client", authority), ("stranger", trustme.CA())):
        issued = signer.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    (folder / "token").write_bytes(b"\xef\xbb\xbftrain\r\n")  # as Notepad saves it
    (folder / "play-token").write_text("play\n")
    (folder / "empty").write_text("\n")
    return folder


@pytest.fixture(scope="module")
def server(start_shared_server, files):
    security = {"tls_cert": "server.pem", "tls_key": "server.key", "tls_client_ca": "ca.pem"}
    security |= {"token_file": "token", "play_token_file": "play-token"}
    return start_shared_server(
        defaults=QUICK, http_port=0, security={k: files / v for k, v in security.items()}
    )


def credentials(files, token="train", who="client"):
    return Credentials(
        token, ca=files / "ca.pem", cert=who and files / f"{who}.pem", key=who and files / f"{who}.key"
    )


def play(server, behavior, given, mode="remote", rounds=1, **options):
    with Client(server.address, mode, credentials=given, **options) as client:
        squad = client.declare(NUMBER, Discrete(2), behavior)
        for _ in range(rounds):
            play_signs(client, squad, np.random.default_rng(0))


def tls(files, who="client"):
    context = ssl.create_default_context(cafile=files / "ca.pem")
    if who:
        context.load_cert_chain(files / f"{who}.pem", files / f"{who}.key")
    return context


def request(server, files, path, token="train", who="client", body=None):
    connection = http.client.HTTPSConnection(server.http_address, context=tls(files, who), timeout=60)
    try:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize("mode", ["remote", "local"])
def test_a_play_token_plays_but_contributes_nothing_and_starts_no_policy(server, files, name, mode):
    with pytest.raises(SidelineError, match="a play token cannot start one"):
        play(server, name, credentials(files, "play"), mode)
    play(server, name, credentials(files), mode)
    play(server, name, credentials(files, "play"), mode, rounds=30)
    play(server, name, credentials(files), mode)
    status = policy_status(server, name, lambda status: status["episodes"] >= 32)
    assert (status["rows"]["received"], status["iteration"]) == (32, 0)
    with pytest.raises(SidelineError, match="may only play"):
        fetch_status(server.address, credentials(files, "play"))


@pytest.mark.parametrize(("token", "fault"), [("guess", "is wrong"), (None, "is missing")])
def test_a_wrong_token_is_refused_on_every_call(server, files, token, fault):
    with pytest.raises(SidelineError, match=fault):
        play(server, "any", credentials(files, token))
    with pytest.raises(SidelineError, match=fault):
        fetch_status(server.address, credentials(files, token))
    channel = Channel(server.address, credentials(files, token))
    with contextlib.closing(channel), pytest.raises(grpc.RpcError, match=fault):
        list(channel.fetch_weights(pb.WeightsRequest(policy="any")))


@pytest.mark.parametrize("who", [None, "stranger", "no TLS"])
def test_a_client_without_a_trusted_certificate_is_kept_out_and_told_of_tls(server, files, who):
    given = Credentials("train") if who == "no TLS" else credentials(files, who=who)
    with pytest.raises(ServerUnavailable, match="agree about TLS"):
        fetch_status(server.address, given)


def test_http_has_the_same_guards(server, files):
    play(server, "web", credentials(files))
    act = {"path": "/v1/policies/web/act", "body": {"observation": [0]}}
    assert [request(server, files, token=token, **act) for token in ("train", "play", "guess", None)] == [
        200,
        200,
        401,
        401,
    ]
    assert [request(server, files, "/metrics", token) for token in ("train", "play", None)] == [200, 403, 401]
    assert [
        request(server, files, path, None) for path in ("/v1/policies", "/v1/policies/web", "/health")
    ] == [401, 401, 200]
    with pytest.raises(OSError):
        request(server, files, "/health", who=None)


def test_the_websocket_has_the_same_guards(server, files, name):
    def outcome(token, who="client", **socket):
        metadata, socket["ssl"] = token and [("authorization", token)], tls(files, who)
        # This client reads on another thread, where TLS 1.3's late session tickets would race its request.
        socket["ssl"].maximum_version = ssl.TLSVersion.TLSv1_2
        with RawGame(socket_url(server, "wss"), str(token), metadata=metadata, socket=socket) as game:
            for message in (declare(name), tick(1, [0], [1], [0]), pb.GameMessage(goodbye={})):
                game.send(message)
            return " ".join(game.outcome()).strip()

    assert outcome("guess").startswith("UNAUTHENTICATED The token is wrong")
    assert outcome(None).startswith("UNAUTHENTICATED The token is missing")
    assert "a play token cannot start one" in outcome("play")
    assert outcome("train") == outcome("play") == "OK"
    assert outcome(None, additional_headers={"Authorization": "Bearer train"}) == "OK"
    assert policy_status(server, name, lambda status: status["rows"]["received"] > 1)["rows"]["received"] == 2
    with pytest.raises((OSError, WebSocketException)):
        outcome("train", who=None)


def test_the_commands_take_tls_flags_and_a_token_from_the_environment(server, files, sideline):
    tls = [
        "--tls-ca",
        files / "ca.pem",
        "--tls-cert",
        files / "client.pem",
        "--tls-key",
        files / "client.key",
    ]
    game = sideline(
        "play",
        "--env-fn",
        "tests.toys:Signs",
        "--server",
        server.address,
        *tls,
        env={"SIDELINE_TOKEN": "train"},
    )
    policy_status(server, "default", lambda status: status["iteration"])
    game.kill()
    assert (
        "default"
        in sideline("status", "--server", server.address, "--token-file", files / "token", *tls).finish()
    )


def test_by_default_every_socket_is_on_loopback(shared_server):
    sockets = [
        s for role in ("gateway", "learner") for s in child_process(shared_server, role).net_connections()
    ]
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_listening_beyond_loopback_needs_a_token_or_a_flag(files):
    def access(**security):  # only the check: nothing is bound
        return Access(load_config({"host": "0.0.0.0", "security": security}))

    with pytest.raises(SidelineError, match="--open-to-anyone"):
        access()
    with pytest.raises(SidelineError, match="one word"):
        access(token_file=files / "empty")
    with pytest.raises(SidelineError, match="must be the certificate's"):
        access(open_to_anyone=True, tls_cert=files / "server.pem", tls_key=files / "client.key").tls_files()
    assert access(open_to_anyone=True).admit("")
    assert access(token_file=files / "token").admit("bearer train")


@pytest.mark.parametrize(("token", "message"), [("wrong", "token is wrong"), ("play", "may only play")])
def test_a_command_needs_the_full_token(server, files, token, message):
    with pytest.raises(SidelineError, match=message):
        send_command(server.address, credentials(files, token), pb.CommandRequest(stop={}))
    assert send_command(server.address, credentials(files), pb.CommandRequest(save={}))
