"""A policy with a real intake and no network, for tests of what the learner decides from its rows."""

import itertools

import numpy as np
from gymnasium.spaces import Discrete

from sideline.config.policy import PolicySettings
from sideline.experience.intake import Intake
from sideline.experience.segments import BatchSpec
from sideline.policies.policy import Policy
from sideline.processes.link_pb2 import Publication
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.rows import FIRST, POLICY, TERMINATED
from sideline_client.protocol.spaces import Spaces
from tests.toys import NUMBER

SPACES = Spaces(as_space(NUMBER), as_space(Discrete(2)))


class Dummy(Policy):
    def __init__(self, name, **settings):
        publication = Publication(policy=name, version=1, spaces=SPACES.to_proto())
        super().__init__(publication, PolicySettings(**settings), Intake(BatchSpec(10**6), 100, 1000))
        self._blocks = itertools.count(1)

    def improve(self):
        newer = Publication()
        newer.CopyFrom(self.publication)
        newer.version += 1
        self.publication = newer

    def send(self, count, status, reward=0.0, chooser=POLICY, version=0):
        columns = {"status": status, "reward": reward, "chooser": chooser, "version": version}
        rows = self.codec.blank(count)._replace(
            agent=np.arange(count),
            observations=(np.zeros((count, 1), np.float32),),
            **{name: np.full(count, value) for name, value in columns.items()},
        )
        number = next(self._blocks)
        self.intake.receive("game", 0, number, number, rows)
        self.intake.digest()

    def play(self, episodes, reward=0.0, ending=TERMINATED, **who):
        """Episodes of one step."""
        self.send(episodes, FIRST, **who)
        self.send(episodes, ending, reward, **who)
