import contextlib
import json
import select
import socket
import tracemalloc

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from sideline import Server
from sideline.gateway.acting import read_question
from sideline.gateway.http import LARGE_BODIES
from sideline_client import Policy, SidelineError
from tests.crafted import Http, OnnxFile, craft, export, save

VECTOR, SEEN = Box(-1, 1, (3,)), [0.1, 0.2, 0.3]
ODD_NAME = "red team/goalie?"


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    run, memory = tmp_path_factory.mktemp("run"), {"kind": "lstm", "size": 4, "prev_action": True}
    actions = Dict([("move", Discrete(6)), ("aim", Box(0, np.inf, (1,)))])
    return {
        "plain": save(craft(VECTOR, Discrete(4), network={"hidden": [8], "normalize": False}), run, "plain"),
        "mindful": save(craft(VECTOR, Box(-5, 5, (2,)), memory=memory), run, "mindful"),
        ODD_NAME: save(craft(Dict({"eye": VECTOR}), actions), run, ODD_NAME),
    }


@pytest.fixture(scope="module")
def server(checkpoints):
    config = {"frozen": True, "port": 0, "http_port": 0, "seed": 0, "limits": {"http_body_bytes": 100_000}}
    with Server(config | {"run_dir": checkpoints["plain"].path.parents[2]}) as server:
        yield server


@pytest.fixture
def http(server):
    with contextlib.closing(Http(server.http_address)) as http:
        yield http


def test_two_interleaved_callers_each_act_as_alone_and_as_onnx_with_its_state_fed_back(
    server, http, checkpoints, tmp_path
):
    observations = np.random.default_rng(0).normal(size=(2, 50, 3)).astype(np.float32)
    restarts = [set(), {25}]

    def caller(connection, number):
        state = None
        for step, observation in enumerate(observations[number]):
            answer = connection.act(
                "mindful", observation=observation, state=None if step in restarts[number] else state
            )
            state = answer["state"]
            yield answer["action"]

    def from_onnx(model, number):
        for step, observation in enumerate(observations[number]):
            if not step or step in restarts[number]:
                state = np.zeros((1, model.state_size), np.float32)
            outputs = model({"observation": observation[None], "state": state})
            state = outputs["next_state"]
            yield outputs["action"][0]

    with contextlib.closing(Http(server.http_address)) as other:
        together = list(zip(*zip(caller(http, 0), caller(other, 1), strict=True), strict=True))
    model = OnnxFile(export(checkpoints["mindful"], "onnx", tmp_path))
    for number in range(2):
        assert list(together[number]) == list(caller(http, number))
        np.testing.assert_allclose(together[number], list(from_onnx(model, number)), atol=1e-4)
    fresh = [http.act("mindful", observation=observations[number, 25])["action"] for number in range(2)]
    assert together[0][25] != fresh[0] and together[1][25] == fresh[1]


def test_a_batch_can_start_one_agent_afresh_while_another_goes_on(http):
    first = http.act("mindful", observation=SEEN)
    second = http.act("mindful", observation=SEEN, state=first["state"])
    batch = http.act("mindful", observations=[SEEN, SEEN], states=[first["state"], None])
    np.testing.assert_allclose(batch["actions"], [second["action"], first["action"]], atol=1e-6)


def test_exploration_varies_within_the_mask_and_is_off_by_default(http):
    batch = {"observations": [SEEN] * 500, "masks": [[True, False, True, False]] * 500}
    assert set(http.act("plain", **batch, explore=True)["actions"]) == {0, 2}
    assert len(set(http.act("plain", **batch)["actions"])) == 1


def test_a_policy_of_any_name_takes_and_gives_objects_for_its_dict_spaces(http):
    answer = http.act("red%20team%2Fgoalie%3F", observation={"eye": SEEN})
    assert list(answer["action"]) == ["move", "aim"] and isinstance(answer["action"]["move"], int)
    assert (answer["state"], answer["version"]) == ([], 1)


def test_policies_are_listed_with_their_spaces(http):
    _, entries = http.request("GET", "/v1/policies")
    assert {entry["id"]: entry["has_memory"] for entry in entries} == {
        "plain": False,
        "mindful": True,
        ODD_NAME: False,
    }
    _, plain = http.request("GET", "/v1/policies/plain")
    assert (plain["observation_space"]["kind"], plain["observation_space"]["shape"]) == ("box", [3])
    assert (plain["action_space"]["kind"], plain["action_space"]["sizes"]) == ("discrete", [4])


def test_health_and_the_description_of_the_api_are_served(http):
    assert http.request("GET", "/health") == (200, {"status": "ok"})
    assert "openapi.json" in http.request("GET", "/docs")[1]
    act = http.request("GET", "/openapi.json")[1]["paths"]["/v1/policies/{id}/act"]["post"]
    bodies = act["requestBody"]["content"]["application/json"]["schema"]["oneOf"]
    assert [body["required"] for body in bodies] == [["observation"], ["observations"]]


@pytest.mark.parametrize(
    ("policy", "body", "status", "cause"),
    [
        ("plain", {"observation": [1, 2]}, 422, "shape [2], but expected [3]"),
        ("plain", {"observation": [1, float("nan"), 2]}, 422, "nan in observation 0 at [1]"),
        ("plain", {"observation": [1, 1e39, 2]}, 422, "inf in observation 0 at [1]"),
        ("plain", {"observation": [1, "2", None]}, 422, "as an array of numbers"),
        ("plain", {"observations": [SEEN, [1]]}, 422, "as an array of numbers"),
        ("plain", {"observations": []}, 422, "observations: List should have at least 1"),
        ("plain", {"observations": [SEEN], "masks": []}, 422, "0 masks for 1 observations"),
        ("plain", {"observation": SEEN, "mask": [0, 0, 0, 0]}, 422, "forbids every choice"),
        ("plain", {"observation": SEEN, "explor": True}, 422, "explor: Extra inputs"),
        ("plain", {}, 422, "observation: Field required"),
        ("plain", "{'observation'", 422, "Invalid JSON"),
        pytest.param("plain", '{"observation":' + "[" * 9000, 422, "recursion limit", id="deep"),
        ("mindful", {"observation": SEEN, "state": [[0], [0, 0]]}, 422, "the state with shape [1]"),
        ("mindful", {"observations": [SEEN] * 2, "states": [None, [[0]]]}, 422, "a state of 1 arrays"),
        ("red%20team%2Fgoalie%3F", {"observation": SEEN}, 422, "a dict with the keys ['eye']"),
        ("plane", {"observation": SEEN}, 404, "no policy 'plane'. This server has 'mindful', 'plain'"),
        ("plain", {"observation": [0] * 1_000_000}, 413, "limits.http_body_bytes, which is 100,000"),
    ],
)
def test_a_bad_request_is_told_its_cause_and_the_connection_goes_on(policy, body, status, cause, http):
    found, answer = http.request(
        "POST", f"/v1/policies/{policy}/act", body if isinstance(body, str) else json.dumps(body)
    )
    assert found == status and cause in answer["detail"]
    assert http.act("plain", observation=SEEN)["action"] in range(4)


def test_a_number_may_come_in_a_list_of_one(http):
    plain = http.act("plain", observation=SEEN, prev_action=1, prev_reward=1)
    assert http.act("plain", observation=[SEEN], prev_action=[1.0], prev_reward=[[1]], explore=[0]) == plain


MANY = 20_000


@pytest.mark.parametrize(
    "fields",
    [
        {"observation": ["A" * MANY, *[0] * 500]},
        {"observations": [["A" * MANY, 0, 0], *[[0, 0, 0]] * 500]},
        {"observation": SEEN, "mask": ["A"] * MANY},
        {"observations": [SEEN], "masks": [["A"]] * MANY},
        {"observation": SEEN, "state": [["A"] * MANY]},
        {"observation": SEEN} | {str(key): 0 for key in range(MANY)},
        {"observations": [[10**4000, 0, 0]] * 10},
    ],
    ids=["text", "text in a batch", "mask", "masks", "state", "keys", "huge numbers"],
)
def test_refusing_a_body_costs_memory_in_proportion_to_its_size(fields, checkpoints):
    policy, body = Policy.from_checkpoint(checkpoints["plain"].path), json.dumps(fields).encode()
    tracemalloc.start()
    try:
        with pytest.raises(SidelineError, match=r"^.{10,300}$"):
            read_question(body).answer(policy)
        assert tracemalloc.get_traced_memory()[1] < 30 * len(body)
    finally:
        tracemalloc.stop()


def test_a_small_body_cannot_ask_for_a_huge_answer(tmp_path):
    policy = Policy.from_checkpoint(save(craft(Discrete(2048), Discrete(2047)), tmp_path).path)
    with pytest.raises(SidelineError, match="a batch may have 1,024"):
        read_question(json.dumps({"observations": [0] * 1025}).encode()).answer(policy)


def test_large_bodies_take_turns_and_one_that_stalls_loses_its_own(checkpoints):
    config = {"frozen": True, "port": 0, "http_port": 0, "limits": {"ping_seconds": 0.3}}
    with Server(config | {"run_dir": checkpoints["plain"].path}) as server, contextlib.ExitStack() as stack:
        host, port = server.http_address.split(":")
        head = b"POST /v1/policies/plain/act HTTP/1.1\r\nHost: x\r\nContent-Length: 999999\r\n\r\n"
        stalled = [stack.enter_context(socket.create_connection((host, port))) for _ in range(LARGE_BODIES)]
        for connection in stalled:
            connection.sendall(head + b" " * 70_000)
        http = stack.enter_context(contextlib.closing(Http(server.http_address)))
        for _ in range(5):  # small ones need no turn, and these let the server read the others
            http.act("plain", observation=SEEN)
        large = json.dumps({"observation": SEEN}) + " " * 70_000
        assert http.request("POST", "/v1/policies/plain/act", large)[0] == 200
        assert select.select(stalled, [], [], 0)[0]  # it had to wait until one was given up
        assert all(b" 408 " in connection.recv(100) for connection in stalled)


def test_a_port_that_is_taken_is_named_with_its_flag(checkpoints):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SidelineError, match="--http-port"):
        Server(
            {
                "run_dir": checkpoints["plain"].path,
                "frozen": True,
                "port": 0,
                "http_port": taken.getsockname()[1],
            }
        )
