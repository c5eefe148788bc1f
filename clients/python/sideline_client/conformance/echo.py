"""The game that the check asks for, played by the Python client: `python -m ...echo ADDRESS TOKEN`."""

import contextlib
import sys
from dataclasses import dataclass

from sideline_client import Client, Credentials, RunFinished, SidelineError, Space, Status, Tick

BEHAVIOR, TICKS = "Echo", 12
SEES = Space("dict", parts=(Space("box", (3,), name="played"), Space("discrete", name="age", sizes=(4,))))
DOES = Space(
    "dict",
    parts=(
        Space("box", (2,), name="move", low=(-1.0,), high=(1.0,)),
        Space("discrete", name="jump", sizes=(3,)),
    ),
)


@dataclass
class Agent:
    id: int
    length: int
    ending: Status
    age: int = 0
    played: tuple[float, ...] = (0.0, 0.0, 0.0)

    def rows(self) -> list[tuple[Status, int]]:
        """The status and the age in each of its rows of this tick."""
        if self.age == self.length:
            return [(self.ending, self.age), (Status.FIRST, 0)]
        return [(Status.RUNNING if self.age else Status.FIRST, self.age)]

    def play(self, action: tuple[float, ...]) -> None:
        self.played, self.age = action, self.age % self.length + 1


def make_teams() -> list[list[Agent]]:
    return [
        [Agent(7, 2, Status.TERMINATED), Agent(2**40, 3, Status.TRUNCATED)],
        [Agent(7, 3, Status.TERMINATED)],
    ]


def play(client: Client) -> None:
    squads = {client.declare(SEES, DOES, BEHAVIOR, team): agents for team, agents in enumerate(make_teams())}
    for _ in range(TICKS):
        answers = client.step({squad: _tick(agents) for squad, agents in squads.items()})
        for squad, agents in squads.items():
            for agent, move, jump in zip(agents, *answers[squad].values(), strict=True):
                agent.play((*move, jump))


def _tick(agents: list[Agent]) -> Tick:
    rows = [(agent.id, status, agent.played, age) for agent in agents for status, age in agent.rows()]
    ids, statuses, played, ages = zip(*rows, strict=True)
    return Tick(ids, statuses, [action[0] for action in played], {"played": played, "age": ages})


def main() -> None:
    address, token = sys.argv[1:]
    try:
        with (
            Client(address, "remote", credentials=Credentials(token)) as client,
            contextlib.suppress(RunFinished),
        ):
            play(client)
    except SidelineError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
