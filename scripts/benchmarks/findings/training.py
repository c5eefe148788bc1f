"""A game trained in this process, by the learner's own policy, with no server between them."""

import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, cast

import gymnasium
import numpy as np
import torch

from sideline.config.algorithms import SETTINGS
from sideline.config.schema import Config
from sideline.experience.segments import Segments
from sideline.findings.case import Role
from sideline.learner.training_policy import TrainingPolicy
from sideline_client.acting.actor import Actor, Ask, decide
from sideline_client.acting.memories import Memories
from sideline_client.acting.squad import Squad, Tick, to_rows
from sideline_client.games.gymnasium import play_gymnasium
from sideline_client.games.pettingzoo import play_pettingzoo
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import RunFinished
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces


class Trainer:
    """Stands where a game's client would. As in a paced run, the actors are a version behind."""

    def __init__(self, settings: Mapping[str, Any], seed: int, is_strict: bool) -> None:
        """If `is_strict`, it is examined every 2,000 steps, and not only every few seconds."""
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.policies: dict[str, TrainingPolicy] = {}
        self.levels: dict[str, str] = {}  # by code, as they stand
        self.warned: set[str] = set()  # at any time
        self.seconds: dict[str, float] = defaultdict(float)
        self._is_strict = is_strict
        self._settings = SETTINGS[settings.get("algo", "ppo")].model_validate(settings)
        self._random = np.random.default_rng(seed)
        self._actors: dict[str, deque[Actor]] = {}
        self._squads: dict[tuple[str, int], Squad] = {}
        self._memories: dict[Squad, Memories] = {}
        self._roles: list[Role] = []
        self._ticks: dict[Squad, int] = {}

    def declare(
        self, sees: Any, does: Any, behavior: str = "default", team: int = 0, engine: str = ""
    ) -> Squad:
        spaces = Spaces.from_proto(Spaces(as_space(sees), as_space(does, for_actions=True)).to_proto())
        if behavior not in self.policies:
            config = Config.model_validate({"device": "cpu", "num_cpus": 1})
            self.policies[behavior] = TrainingPolicy(behavior, spaces, self._settings, config, None)
            self._actors[behavior] = deque(maxlen=2)
            self._publish(self.policies[behavior])
        self._roles.append(Role(behavior, behavior, team, engine))
        self.policies[behavior].diagnosis.all_roles = self._roles.copy
        return self._squads.setdefault((behavior, team), Squad(len(self._squads), behavior, team, spaces))

    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        if any(policy.finished for policy in self.policies.values()):
            raise RunFinished("It has played its steps.")
        return {squad: self._step(squad, tick) for squad, tick in ticks.items()}

    def _step(self, squad: Squad, tick: Tick) -> Any:
        policy, block = self.policies[squad.behavior], pb.Block()
        clock = self._ticks[squad] = self._ticks.get(squad, 0) + 1
        if squad not in self._memories:
            self._memories[squad] = Memories(orphan_ticks=1000)
        ask = Ask(to_rows(tick, policy.codec, clock), self._memories[squad])
        (decision,) = decide(self._actors[squad.behavior][0], [ask])
        decision.logged.fill(block)
        intake = policy.intake
        intake.receive("game", squad.number, clock, clock, policy.codec.decode(block), squad.team, paced=True)
        if intake.is_urgent or (intake.queue and intake.queue.lacking <= 0):
            intake.digest()
            if segments := intake.take(policy.publication.version):
                self._iterate(policy, segments)
                self._publish(policy)
        return squad.spaces.action_batch(decision.actions)

    def _iterate(self, policy: TrainingPolicy, segments: Segments) -> None:
        began = time.thread_time()
        line, learned = policy.learn(segments), time.thread_time()
        policy.diagnose(segments, line)
        is_due = line["env_steps"] % 2000 < segments.steps
        policy.diagnosis.examine(self._is_strict and (bool(policy.finished) or is_due))
        if report := policy.diagnosis.report(self._is_strict):
            report.model_dump_json()
            self.levels = {finding.code: finding.level for finding in report.findings}
            self.warned |= {code for code, level in self.levels.items() if level == "warning"}
        self.seconds["findings"] += time.thread_time() - learned
        self.seconds["learning"] += learned - began

    def _publish(self, policy: TrainingPolicy) -> None:
        version = policy.publication
        self._actors[policy.name].append(
            Actor(version.graph + version.weights, version.version, self._random)
        )


def train(
    make: Callable[[], Any], copies: int, settings: Mapping[str, Any], seed: int, is_strict: bool = False
) -> Trainer:
    trainer = Trainer(settings, seed, is_strict)
    with contextlib.suppress(RunFinished):
        if isinstance(make(), gymnasium.Env):
            play_gymnasium(cast(Any, trainer), gymnasium.vector.SyncVectorEnv([make] * copies), 100 * seed)
        play_pettingzoo(cast(Any, trainer), [make() for _ in range(copies)], 100 * seed)
    return trainer
