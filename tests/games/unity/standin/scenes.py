"""The stand-in's games. Each yields before every exchange, and is sent that exchange's actions."""

import itertools
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sideline_client.games.unity import communicator_pb2 as unity
from tests.games.unity.standin.ball import DECISION_PERIOD, Balls
from tests.games.unity.standin.chase import GOALIE, MOVES, STRIKER, Rings
from tests.games.unity.standin.communicator import Action, Communicator
from tests.games.unity.standin.sensors import buffer, png_image, vector

Steps = Generator[None, dict[int, Action], None]
Note = Callable[..., None]
"""Writes its keyword arguments to the player's log."""
Scene = Callable[[Communicator, Note], Steps]


def ball(game: Communicator, note: Note, agents: int = 12) -> Steps:
    """An ending goes out on its own physics step, so many messages hold nothing else."""
    name, balls = "3DBall?team=0", Balls(agents, game.trainer.seed)
    game.subscribe(name, continuous=2)
    returns, has_decided, decisions = np.zeros(agents), np.zeros(agents, bool), 0
    for step in itertools.count():
        if step % DECISION_PERIOD == 0:
            returns += 0.1 * has_decided
            has_decided[:], decisions = True, decisions + agents
            for agent, observation in enumerate(balls.observe()):
                game.put(name, agent, [vector(observation)], reward=0.1)
        if game.has_records:
            for agent, action in (yield).items():
                balls.actions[agent] = action.continuous
        dropped, cut_off = balls.step()
        if len(ended := np.flatnonzero(dropped | cut_off)):
            for agent in ended.tolist():
                reward, sensors = -1 if dropped[agent] else 0.1, [vector(balls.observe()[agent])]
                game.put(name, agent, sensors, reward=reward, done=True, interrupted=bool(cut_off[agent]))
                note(episode_return=round(returns[agent] + reward, 1), steps=decisions)
            returns[ended], has_decided[ended] = 0, False
            balls.restart(ended)


def chase(game: Communicator, note: Note, matches: int = 32) -> Steps:
    """Two behaviors on two teams. As in Unity's soccer, a goal is paid only to the groups."""
    rng = np.random.default_rng(game.trainer.seed)
    game.subscribe(STRIKER, branches=[3])
    game.subscribe(GOALIE, branches=[3])

    def put(rings: Rings, done: bool) -> None:
        pay = np.where(rings.goals(), 1, -1) * done
        for match, (strikers, goalie) in enumerate(zip(*rings.observe(), strict=True)):
            for seat, seen in enumerate((*strikers, goalie)):
                name, sign = (GOALIE, -1) if seat == 2 else (STRIKER, 1)
                group = {"group": 1 + 2 * match + seat // 2, "group_reward": sign * pay[match]}
                game.put(name, 3 * match + seat, [vector(seen)], done=done, **group)

    while True:
        rings = Rings(matches, rng)
        for _ in range(MOVES):
            put(rings, done=False)
            actions = yield
            rings.move(np.reshape([actions[agent].discrete for agent in range(3 * matches)], (matches, 3)))
        put(rings, done=True)


def quiz(game: Communicator, note: Note, agents: int = 8) -> Steps:
    """Three tasks of one step each. Chance earns 0.25 in each, and the best play 1. It has one stat."""
    rng = np.random.default_rng(game.trainer.seed)
    asks = {"Camera?team=0": _ask_camera, "Entities?team=0": _ask_entities}
    for name in asks:
        game.subscribe(name, branches=[4])
    game.subscribe("Together?team=0", branches=[2])
    while True:
        questions = {}
        for agent, (name, _) in enumerate(itertools.product(asks, range(agents))):
            questions[agent] = name, *asks[name](rng)
        cues = rng.integers(2, size=agents).tolist()
        members = {100 + index: cue for index, cue in enumerate(cues)}
        for agent, (name, sensor, _) in questions.items():
            game.put(name, agent, [sensor])
        for agent, cue in members.items():
            game.put("Together?team=0", agent, [vector([cue])], group=agent // 2)
        game.put_stat("Quiz/Mass", game.parameters.get("mass", 0))
        actions = yield
        for agent, (name, sensor, answer) in questions.items():
            game.put(name, agent, [sensor], reward=actions[agent].discrete == [answer], done=True)
        for agent, cue in members.items():
            # Only the pair is paid, and only if both repeat their cues.
            won = all(actions[member].discrete == [members[member]] for member in (agent, agent ^ 1))
            game.put("Together?team=0", agent, [vector([cue])], group=agent // 2, group_reward=won, done=True)


def _ask_camera(rng: np.random.Generator) -> tuple[unity.Observation, int]:
    """In which quarter of the picture is the red patch?"""
    image, quarter = rng.integers(60, size=(20, 24, 3)), int(rng.integers(4))
    top, left = quarter // 2 * 10 + rng.integers(5), quarter % 2 * 12 + rng.integers(7)
    image[top : top + 5, left : left + 5, 0] = 255
    return png_image(image), quarter


def _ask_entities(rng: np.random.Generator) -> tuple[unity.Observation, int]:
    """Which colour has the marked entity, among a varying number of others?"""
    count, entities = int(rng.integers(1, 6)), np.zeros((5, 5))
    colours, marked = rng.integers(4, size=count), rng.integers(count)
    entities[np.arange(count), colours] = entities[marked, 4] = 1
    return buffer(entities), int(colours[marked])


class Cast(NamedTuple):
    """The agents of one behavior and team in one of Unity's example games."""

    name: str
    shapes: Sequence[tuple[int, ...]]
    continuous: int = 0
    branches: Sequence[int] = ()
    agents: int = 4
    group: int = 0


EXAMPLES = {
    "3DBall": [Cast("3DBall?team=0", [(8,)], 2)],
    "3DBallHard": [Cast("3DBallHard?team=0", [(27,), (18,)], 2)],
    "FoodCollector": [Cast("FoodCollector?team=0", [(49,), (4,)], 0, [3, 3, 3, 2], 5)],
    "GridFoodCollector": [Cast("GridFoodCollector?team=0", [(40, 40, 5)], 3, [2], 5)],
    "Pyramids": [Cast("Pyramids?team=0", [(56,), (56,), (56,), (4,)], 0, [5])],
    "SoccerStrikersVsGoalie": [
        Cast("Striker?team=0", [(231,), (63,)], 0, [3, 3, 3], agents=2, group=1),
        Cast("Goalie?team=1", [(738,)], 0, [3, 3, 3], agents=1, group=2),
    ],
    "Sorter": [Cast("Sorter?team=0", [(20, 23), (10,), (8,)], 0, [3, 3, 3])],
    "Tennis": [Cast("Tennis?team=0", [(27,)], 3, agents=1), Cast("Tennis?team=1", [(27,)], 3, agents=1)],
    "VisualHallway": [Cast("VisualHallway?team=0", [(84, 84, 3)], 0, [5])],
    "Walker": [Cast("Walker?team=0", [(243,)], 39, agents=10)],
}


def example(casts: Sequence[Cast], game: Communicator, note: Note, length: int = 8) -> Steps:
    """Noise with the shapes, actions and teams of an example game, in episodes of `length` steps."""
    rng = np.random.default_rng(game.trainer.seed)
    members = list(enumerate(cast for cast in casts for _ in range(cast.agents)))
    frames = {cast.name: [[_noise(shape, rng) for shape in cast.shapes] for _ in range(3)] for cast in casts}
    for cast in casts:
        game.subscribe(cast.name, cast.continuous, cast.branches)
    for step in itertools.count():
        for agent, cast in members:
            sensors, reward = frames[cast.name][(step + agent) % 3], rng.random()
            pay = {"group": cast.group, "group_reward": reward} if cast.group else {"reward": reward}
            if step and step % length == 0:
                game.put(cast.name, agent, sensors, done=True, **pay)
            game.put(cast.name, agent, sensors, **pay)
        yield


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> unity.Observation:
    if len(shape) == 3:
        return png_image(
            rng.integers(256, size=shape), name="CameraSensor" if shape[2] == 3 else "GridSensor"
        )
    return (vector if len(shape) == 1 else buffer)(rng.normal(size=shape))


SCENES: dict[str, Scene] = {"Ball": ball, "Chase": chase, "Quiz": quiz}
SCENES |= {name: partial(example, casts) for name, casts in EXAMPLES.items()}
