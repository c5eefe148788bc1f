"""The run's policies: resumed from its checkpoints, or made when a game first needs one."""

import logging
import threading
from pathlib import Path

from sideline.adapt.lineage import settings_and_donor
from sideline.adapt.matching import named_spaces
from sideline.adapt.mlagents.finding import check_source, find_policy
from sideline.config.mapping import map_to_policy
from sideline.config.mlagents.results import find_models
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline.demonstrations.recorder import Recorder
from sideline.experience.intake import Intake
from sideline.learner.demonstrations import check_demonstrations, supply
from sideline.learner.training_policy import TrainingPolicy
from sideline.policies.league import League
from sideline.policies.policy import Policy, check_fit, frozen_policy
from sideline.runs.checkpoints import newest_whole
from sideline_client.acting.checkpoints import (
    Checkpoint,
    file_name,
    find_checkpoint,
    policy_folders,
)
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, Mismatch
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


class Registry:
    def __init__(self, config: Config, own_policy: str) -> None:
        self._config, self._own_policy = config, own_policy
        self._named = all_settings(config)
        # For the policies that need no game: their behavior and spaces.
        self._offline = {
            name: (recorded.behavior, recorded.spaces)
            for name, settings in self._named.items()
            if (recorded := check_demonstrations(settings, config))
        }
        self._league = League(config.seed, by_clock=not config.repeatable)
        self._lock = threading.Lock()
        self.policies: dict[str, Policy] = {}  # replaced rather than changed, so any thread can iterate

    @property
    def training(self) -> list[TrainingPolicy]:
        return [policy for policy in self.policies.values() if isinstance(policy, TrainingPolicy)]

    def resume(self, run: Path) -> None:
        for folder in policy_folders(run):
            checkpoint = newest_whole(folder) if self._is_ours(folder) else None
            if checkpoint and (checkpoint.policy in self._named or None in self._named):
                self._add(checkpoint.policy, checkpoint.spaces, checkpoint)
        for name, settings in self._named.items():
            if self._config.learner_of(name or "") != self._own_policy:
                continue
            if settings.checkpoint and find_models(settings.checkpoint):  # it waits for its game's spaces
                check_source(settings.checkpoint)
            elif name and settings.checkpoint and name not in self.policies:
                self._add(name, find_checkpoint(settings.checkpoint, name, any_sole=True).spaces, None)
            has_resumed = name in self.policies if name else self.training
            if settings.init_path and not has_resumed:  # a wrong path shows before any game has come
                check_source(settings.init_path)
            for opponent in settings.self_play.opponents if settings.self_play else ():
                check_source(opponent)
        for name, (behavior, spaces) in self._offline.items():
            name = name or map_to_policy(self._config, behavior, 0)
            if name not in self.policies and self._config.learner_of(name) == self._own_policy:
                self._add(name, spaces, None)

    def enroll(self, name: str, declare: pb.Declare) -> Policy:
        """The policy for a squad, whose spaces must be the policy's."""
        with self._lock:
            if name not in self.policies:
                if twin := next((other for other in self.policies if other.lower() == name.lower()), None):
                    raise Mismatch(
                        f"The policies {name!r} and {twin!r} differ only in case, so on some systems they "
                        "would share a folder. Rename one."
                    )
                if len(self.policies) >= (limit := self._config.limits.policies):
                    raise LimitError(f"A policy {name!r} would be over limits.policies, which is {limit}.")
                self._add(name, named_spaces(declare), None)
        check_fit(declare, policy := self.policies[name], self._config.run_dir)
        if isinstance(policy, TrainingPolicy):
            policy.engine_model.wanted_by(declare.engine)
        return policy

    def _is_ours(self, folder: Path) -> bool:
        """Told by the folder's name, since another learner may be writing in it."""
        owners = {file_name(policy): policy for policy in self._config.own_learners}
        return owners.get(folder.name, "") == self._own_policy

    def _add(self, name: str, spaces: Spaces, checkpoint: Checkpoint | None) -> None:
        settings, donor = settings_and_donor(self._config, name, checkpoint, spaces)
        orphan_ticks = self._config.limits.orphan_ticks
        if settings.checkpoint:
            checkpoint = find_policy(settings.checkpoint, name, spaces)
        if not settings.frozen:
            policy: Policy = TrainingPolicy(name, spaces, settings, self._config, checkpoint, donor)
        elif checkpoint:
            policy = frozen_policy(name, checkpoint, settings, orphan_ticks)
        else:
            if not settings.init_path:
                log.warning("Policy %r is frozen and has no checkpoint, so it plays untrained.", name)
            untrained = TrainingPolicy(name, spaces, settings, self._config, None, donor).publication
            policy = Policy(untrained, settings, Intake(None, settings.return_window, orphan_ticks))
        if isinstance(policy, TrainingPolicy):
            policy.diagnosis.all_roles = lambda: [
                role for each in self.policies.values() for role in each.roles
            ]
            supply(policy, self._config)
            if settings.self_play:
                policy.side = self._league.join(policy, settings.self_play, checkpoint)
        if settings.record:
            policy.intake.watchers.append(
                Recorder(settings.record, name, policy.codec.spaces, self._config.limits.queue_bytes)
            )
        self.policies = {**self.policies, name: policy}
