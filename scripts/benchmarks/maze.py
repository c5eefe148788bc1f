"""A maze that pays only at its goal, which random play does not find."""

from collections import deque
from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

PLAN = """
###########
#.....#...#
###.#.#.#.#
#...#...#.#
#########.#
#.......#.#
#.###.#.#.#
#.#...#...#
#.#.#######
#.#......G#
###########
""".split()  # noqa: SIM905
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
TIME_LIMIT = 80

Cell = tuple[int, int]


def _distances() -> dict[Cell, int]:
    """Each open cell's distance from the goal, nearest first."""
    (goal,) = ((row, line.index("G")) for row, line in enumerate(PLAN) if "G" in line)
    distances, frontier = {goal: 0}, deque([goal])
    while frontier:
        row, column = frontier.popleft()
        for cell in ((row + down, column + right) for down, right in MOVES):
            if PLAN[cell[0]][cell[1]] != "#" and cell not in distances:
                distances[cell] = distances[row, column] + 1
                frontier.append(cell)
    return distances


DISTANCES = _distances()
FARTHEST = max(DISTANCES.values())


class Maze(gymnasium.Env[Any, Any]):
    """The agent sees only which cell it is in. It earns 1 at the goal, and nothing else.

    It starts `parameters["start_distance"]` steps from the goal: by default, as far away as can be.
    """

    observation_space, action_space = Discrete(len(PLAN) * len(PLAN[0])), Discrete(len(MOVES))

    def __init__(self) -> None:
        self.parameters: dict[str, float] = {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        wanted = min(max(round(self.parameters.get("start_distance", FARTHEST)), 1), FARTHEST)
        starts = [cell for cell, distance in DISTANCES.items() if distance == wanted]
        self._cell, self._steps = starts[self.np_random.integers(len(starts))], 0
        return self._seen(), {}

    def step(self, action: Any) -> Any:
        down, right = MOVES[action]
        if (cell := (self._cell[0] + down, self._cell[1] + right)) in DISTANCES:
            self._cell = cell
        self._steps += 1
        arrived = DISTANCES[self._cell] == 0
        return self._seen(), float(arrived), arrived, self._steps == TIME_LIMIT and not arrived, {}

    def _seen(self) -> int:
        return self._cell[0] * len(PLAN[0]) + self._cell[1]
