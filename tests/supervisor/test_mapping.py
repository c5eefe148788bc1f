import pytest
from gymnasium.spaces import Discrete

from sideline_client import Client, SidelineError
from tests.processes import eventually
from tests.toys import NUMBER, first_tick


def test_a_behavior_that_the_config_does_not_name_is_refused_with_both_names(start_server):
    server = start_server(policies={"Striker": {}}, parameters={"wind": 2.5})
    with Client(server.address, "remote") as right, Client(server.address) as wrong:
        squad = right.declare(NUMBER, Discrete(2), "Striker")
        with pytest.raises(SidelineError, match=r"behavior 'Stryker' .* only 'Striker'"):
            wrong.declare(NUMBER, Discrete(2), "Stryker")
        assert len(right.step({squad: first_tick([[0.0]])})[squad]) == 1
        assert right.parameters == {"wind": 2.5}


def test_an_embedded_server_maps_by_any_function_and_survives_its_errors(start_server):
    sides = {0: "home", 1: "away"}
    server = start_server(lambda behavior, team: sides[team])
    with (
        Client(server.address) as stray,
        pytest.raises(SidelineError, match=r"function raised KeyError\(2\)"),
    ):
        stray.declare(NUMBER, Discrete(2), "Striker", team=2)
    with Client(server.address) as client:
        for behavior, team in [("Striker", 0), ("Goalie", 0), ("Striker", 1)]:
            client.declare(NUMBER, Discrete(2), behavior, team)
        eventually(lambda: [game["policies"] for game in server.status()["games"]] == [["away", "home"]])
    eventually(lambda: [policy["policy"] for policy in server.status()["policies"]] == ["home", "away"])
