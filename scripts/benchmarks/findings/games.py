"""Small sound games, each with something that looks like a mistake."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

Game = gymnasium.Env[Any, Any]
Outcome = tuple[Any, float, bool, bool, dict[str, Any]]
MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


def numbers(*shape: int) -> Box:
    return Box(-np.inf, np.inf, shape, np.float32)


class Small(Game):
    """A subclass has `begin`, `see` and `act`, which gives the reward and whether the episode has ended."""

    limit = 100

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.age = 0
        self.begin()
        return self.see(), {}

    def step(self, action: Any) -> Outcome:
        self.age += 1
        reward, ended = self.act(action)
        return self.see(), float(reward), bool(ended), self.age >= self.limit, {}

    def begin(self) -> None:
        raise NotImplementedError

    def see(self) -> Any:
        raise NotImplementedError

    def act(self, action: Any) -> tuple[Any, Any]:
        raise NotImplementedError


class Grid(Small):
    """Walk to the far corner. A map has cells that are never entered, and so numbers that never change."""

    def __init__(
        self, side: int = 6, view: str = "xy", cost: float = 0.01, goal: float = 1, pit: float | None = None
    ) -> None:
        self.side, self.view, self.cost, self.goal, self.pit = side, view, cost, goal, pit
        self.action_space = Discrete(4)
        self.observation_space = {
            "xy": numbers(2),
            "map": numbers((side + 2) ** 2),
            "camera": Box(0, 255, (3 * side + 6, 3 * side + 6, 3), np.uint8),
        }[view]

    def begin(self) -> None:
        self.at = np.zeros(2, int)

    def see(self) -> Any:
        if self.view == "xy":
            return np.float32(self.at / self.side)
        cells = np.ones((self.side + 2, self.side + 2), np.float32)
        cells[1:-1, 1:-1], cells[tuple(self.at + 1)] = 0, 0.5
        return (
            cells.ravel()
            if self.view == "map"
            else np.uint8(np.kron(cells[..., None], np.full((3, 3, 3), 255)))
        )

    def act(self, action: Any) -> tuple[Any, Any]:
        self.at = np.clip(self.at + MOVES[action], 0, self.side - 1)
        if self.pit is not None and tuple(self.at) in ((1, 3), (3, 1)):
            return self.pit, True
        has_arrived = self.at.min() == self.side - 1
        return self.goal if has_arrived else -self.cost, has_arrived


class Reach(Small):
    """Steer to a target. It may also see it by rays that rarely hit, and in a list that is mostly padding."""

    def __init__(self, senses: bool = False, bonus: float = 0) -> None:
        self.senses, self.bonus = senses, bonus
        self.action_space = Box(-1, 1, (2,))
        extras: Any = {"body": numbers(4), "rays": numbers(24), "things": numbers(5, 2)}
        self.observation_space = Dict(extras) if senses else numbers(4)

    def begin(self) -> None:
        self.at, self.target = self.np_random.uniform(-1, 1, (2, 2))

    def see(self) -> Any:
        body, way = np.array([*self.at, *self.target], np.float32), self.target - self.at
        if not self.senses:
            return body
        rays, things = np.tile(np.array([0, 0, 1, 1], np.float32), (6, 1)), np.zeros((5, 2), np.float32)
        if (distance := np.hypot(*way)) < 0.3:
            rays[int(np.arctan2(*way) // (np.pi / 3))], things[0] = (1, 0, 0, distance), way
        return {"body": body, "rays": rays.ravel(), "things": things}

    def act(self, action: Any) -> tuple[Any, Any]:
        self.at = np.clip(self.at + 0.1 * action, -1, 1)
        distance = np.hypot(*(self.target - self.at))
        if self.bonus:
            return self.bonus if distance < 0.15 else -0.001, distance < 0.15
        return -distance, False


class Quiz(Small):
    """Name the sign that was shown `delay` rounds ago. It truly ends after its rounds, which it counts."""

    def __init__(self, rounds: int = 30, delay: int = 0) -> None:
        self.rounds, self.delay = rounds, delay
        self.observation_space, self.action_space = numbers(2), Discrete(2)

    def begin(self) -> None:
        self.signs = self.np_random.integers(2, size=self.rounds + 1)

    def see(self) -> Any:
        return np.array([self.signs[self.age], self.age / self.rounds], np.float32)

    def act(self, action: Any) -> tuple[Any, Any]:
        return action == self.signs[max(self.age - 1 - self.delay, 0)], self.age == self.rounds


class Gallery(Small):
    """Aim and fire. A shot is not seen, seldom hits, and pays only when it lands."""

    FLIGHT = 12

    def __init__(self) -> None:
        self.observation_space, self.action_space = numbers(2), MultiDiscrete([3, 2])

    def begin(self) -> None:
        self.aim, self.target = self.np_random.uniform(-1, 1, 2)
        self.shots = deque([False] * self.FLIGHT)

    def see(self) -> Any:
        return np.array([self.aim, self.target], np.float32)

    def act(self, action: Any) -> tuple[Any, Any]:
        self.aim = np.clip(self.aim + 0.1 * (action[0] - 1), -1, 1)
        self.shots.append(action[1] and abs(self.aim - self.target) < 0.06)
        if self.shots[-1]:
            self.target = self.np_random.uniform(-1, 1)
        return self.shots.popleft(), False


class Corridor(Small):
    """Walk to the far end, which chance often finds too. With a `back` of 0 it is a race."""

    def __init__(self, cells: int = 10, back: int = 1, cost: float = 0, goal: float = 1) -> None:
        self.cells, self.back, self.cost, self.goal = cells, back, cost, goal
        self.observation_space, self.action_space = numbers(cells), Discrete(2)

    def begin(self) -> None:
        self.at = 0

    def see(self) -> Any:
        return np.eye(self.cells, dtype=np.float32)[self.at]

    def act(self, action: Any) -> tuple[Any, Any]:
        self.at = self.at + 1 if action else max(self.at - self.back, 0)
        has_arrived = self.at == self.cells - 1
        return self.goal if has_arrived else -self.cost, has_arrived


class Escort(Small):
    """Stay beside a friend. It can also fire at a foe, and hits about once in a thousand steps."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = numbers(4), MultiDiscrete([3, 2])

    def begin(self) -> None:
        self.at, self.friend, self.foe = self.np_random.uniform(-1, 1, 3)

    def see(self) -> Any:
        return np.array([self.at, self.friend, self.foe, self.age / self.limit], np.float32)

    def act(self, action: Any) -> tuple[Any, Any]:
        self.at = np.clip(self.at + 0.1 * (action[0] - 1), -1, 1)
        if has_hit := action[1] and abs(self.at - self.foe) < 0.002:
            self.foe = self.np_random.uniform(-1, 1)
        return has_hit - abs(self.at - self.friend), False


class Day(Small):
    """Follow a wave. It truly ends after one day, whose time it sees on a dial."""

    HOURS = 48

    def __init__(self) -> None:
        self.observation_space, self.action_space = numbers(3), Box(-1, 1, (1,))

    def begin(self) -> None:
        self.at = self.np_random.uniform(-1, 1)

    def see(self) -> Any:
        angle = self.age / self.HOURS * 2 * np.pi
        return np.array([self.at, np.sin(angle), np.cos(angle)], np.float32)

    def act(self, action: Any) -> tuple[Any, Any]:
        self.at = np.clip(self.at + 0.1 * action[0], -2, 2)
        return -abs(self.at - np.sin(self.age / 8)), self.age == self.HOURS


class Arms(Small):
    """One pull of one of three arms, which differ little. There is nothing to see."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = numbers(1), Discrete(3)

    def begin(self) -> None:
        pass

    def see(self) -> Any:
        return np.zeros(1, np.float32)

    def act(self, action: Any) -> tuple[Any, Any]:
        return self.np_random.random() < (0.45, 0.5, 0.55)[action], True


class Late(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Each action takes effect some steps later."""

    def __init__(self, env: Game, steps: int) -> None:
        super().__init__(env)
        self.waiting = deque(env.action_space.sample() * 0 for _ in range(steps))

    def step(self, action: Any) -> Any:
        self.waiting.append(np.copy(action))
        return self.env.step(self.waiting.popleft())
