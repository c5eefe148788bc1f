"""Made-up play, with no learner: a walk on a line, in whole episodes, for a test to plant a mistake in."""

from dataclasses import dataclass, field, replace

import numpy as np

from sideline.config.algorithms import SETTINGS
from sideline.experience.segments import Segments
from sideline.findings.case import Case
from sideline.findings.evidence import Evidence
from sideline.findings.progress import Progress
from sideline.findings.rules import judge
from sideline_client import Space, Status
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Spaces

BATCH = 2000


@dataclass
class Play:
    """One batch. The arrays are [episodes, steps + 1, ...]; a reward pays for the row before it."""

    random: np.random.Generator
    steps_before: int
    length: int
    actions: np.ndarray = field(init=False)
    seen: np.ndarray = field(init=False)
    rewards: np.ndarray = field(init=False)
    more: tuple = ()
    """Further sensors, each as its layout and its values."""
    ending: Status = Status.TRUNCATED
    logp: float = -1.4
    group: int = 0

    def __post_init__(self):
        """The two actions each move one of the first two numbers, and the third is noise."""
        shape = BATCH // self.length, self.length + 1
        self.actions = self.random.integers(2, size=(*shape, 2))
        self.seen = self.random.normal(size=(*shape, 3))
        self.walk(self.actions)
        self.age = np.broadcast_to(np.arange(self.length + 1), shape)

    def walk(self, moves):
        self.seen[:, 1:, :2] = self.seen[:, :1, :2] + np.cumsum(moves[:, :-1] - 0.5, axis=1) / 5
        self.rewards = 3 - np.abs(self.seen[..., 0])

    def see_too(self, number):
        self.seen = np.concatenate([self.seen, np.broadcast_to(number, self.age.shape)[..., None]], axis=2)

    @property
    def spaces(self):
        sensors = [("flat", self.seen), *self.more]
        parts = tuple(
            Space(
                "box", each.shape[2:], layout=layout, dtype="uint8" if each.dtype == np.uint8 else "float32"
            )
            for layout, each in sensors
        )
        return Spaces(Space("tuple", parts=parts), Space("multi_discrete", (2,), sizes=(2, 2)))

    def segments(self):
        def rows_of(values):
            flat = values.reshape(-1, *values.shape[2:])
            return flat if flat.dtype == np.uint8 else flat.astype(np.float32)

        age, size = self.age.ravel(), self.age.size
        learn, episode = age < self.length, np.arange(size) // (self.length + 1)
        blank = Codec(self.spaces).blank(size)
        rows = blank._replace(
            agent=episode % 4,
            status=np.select([age == 0, learn], [Status.FIRST, Status.RUNNING], self.ending).astype(np.uint8),
            reward=rows_of(self.rewards),
            action=rows_of(self.actions),
            logp=np.full(size, self.logp, np.float32),
            group=np.full(size, self.group, np.int32),
            observations=tuple(map(rows_of, [self.seen, *(each for _, each in self.more)])),
        )
        if self.ending == Status.RUNNING:  # the same episodes go on from batch to batch
            return Segments(rows, episode, age + self.steps_before // len(self.age), learn)
        return Segments(rows, self.steps_before + episode, age, learn)


def watched(plant=None, length=25, steps=40_000, case=None, lessons=None, **settings):
    """The case after so many more steps. `length` and `lessons` may be functions of the steps so far."""
    first = case.evidence.steps if case else 0
    for before in range(first, first + steps, BATCH):
        play = Play(np.random.default_rng(before), before, length(before) if callable(length) else length)
        if plant:
            plant(play)
        if not case:
            checked = SETTINGS[settings.get("algo", "ppo")].model_validate(settings)
            evidence = Evidence.of(play.spaces, Progress(100, from_scratch=True))
            case = Case("walker", play.spaces, checked, evidence, behaviors=("Walker",))
        returns = [] if play.ending == Status.RUNNING else play.rewards[:100, 1:].sum(1).tolist()
        line = {
            "env_steps": before + BATCH,
            "episodes": case.evidence.progress.counted + len(play.age) * bool(returns),
            "episode_return_mean": np.mean(returns).item() if returns else None,
            "episode_length_mean": play.length if returns else None,
        } | ({"lesson/height": lessons(before)} if lessons else {})
        case.evidence.add(play.segments(), line, returns, case.spaces)
    return replace(case)


def found(case):
    return {finding.code: finding for finding in judge(case)}


def levels(case):
    return {code: finding.level for code, finding in found(case).items()}
