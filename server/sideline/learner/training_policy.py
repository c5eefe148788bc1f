"""A policy that trains: its iterations, versions, stop conditions and checkpoints."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch

from sideline.adapt.handover import NEAR, Handover
from sideline.adapt.warm_start import inherit, spaces_to_learn
from sideline.algorithms.assembly import assemble_within
from sideline.algorithms.off_policy import OffPolicy
from sideline.algorithms.optimizer import Adam
from sideline.config.mlagents.results import left_to_resume
from sideline.config.policy import PolicySettings, constant
from sideline.config.schema import Config
from sideline.experience.intake import Intake
from sideline.experience.queue import Demand
from sideline.experience.scores import mean
from sideline.experience.segments import Segments
from sideline.export.actor import actor_graph, actor_weights
from sideline.findings.progress import Progress
from sideline.learner.devices import choose_device, choose_threads, use_threads
from sideline.learner.diagnosis import Diagnosis
from sideline.learner.engine_model import EngineModel
from sideline.learner.replay_file import ReplayFile
from sideline.learner.resuming import restore
from sideline.models.network import Network
from sideline.policies.policy import Policy
from sideline.processes.link_pb2 import Course, Publication
from sideline.runs.checkpoints import amend_self_play, prune, write_checkpoint
from sideline_client.acting.checkpoints import ACTOR, STATE, Checkpoint, policy_folder
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


class TrainingPolicy(Policy):
    def __init__(
        self,
        name: str,
        spaces: Spaces,
        settings: PolicySettings,
        config: Config,
        resumed: Checkpoint | None,
        donor: Checkpoint | None = None,
    ) -> None:
        spaces = spaces_to_learn(spaces, donor)
        self.algorithm = assemble_within(config.limits, name, spaces, settings)
        self._handover: Handover | None = None
        self._threads = choose_threads(config, self.algorithm.network, settings)
        if resumed:
            restore(self.algorithm, resumed, settings, config.run_dir)
            self._handover = Handover.resume(self.algorithm, resumed)
        elif donor:
            self._handover, report, doubts = inherit(self.algorithm, name, settings, donor)
            log.info("%s", report)
            for doubt in doubts:
                log.warning("%s", doubt)
        device = choose_device(config.device, spaces)
        for module in filter(None, (self.algorithm, self._handover)):
            module.to(device)
        # A run that mlagents-learn began goes on at its step and its lessons.
        earlier = donor if donor and donor.path == left_to_resume(config, name) else resumed
        network = self.algorithm.network
        publication = Publication(
            policy=name,
            # The clock keeps versions unique after a crash, which loses those since the last checkpoint.
            version=max(time.time_ns() // 1000, resumed.version + 1 if resumed else 0),
            graph=actor_graph(self._player),
            weights=actor_weights(self._player),
            spaces=spaces.to_proto(),
            logged_state_size=network.state_size if network.state_interval else 0,
            lessons=earlier.lessons if earlier else None,
        )
        intake = Intake(self.algorithm.batch_spec, settings.return_window, config.limits.orphan_ticks)
        super().__init__(publication, settings, intake)
        self.engine_model = EngineModel(name)
        self._replay = (
            ReplayFile(self.algorithm.replay, name) if isinstance(self.algorithm, OffPolicy) else None
        )
        if resumed and self._replay:
            self._replay.restore(resumed.path.parent)
        self._seconds_before, self._began = 0.0, time.monotonic()
        self._lag, self._paused = 0.0, False
        if earlier:
            self.iteration, self._seconds_before = earlier.iteration, earlier.seconds
            intake.env_steps = earlier.env_steps
            intake.score.earlier = earlier.returns
        progress = Progress(settings.return_window, not (resumed or donor), began=intake.env_steps)
        self.diagnosis = Diagnosis(name, network, settings, progress, resumed, self._returns)
        intake.row_readers.append(self.diagnosis.glimpse)
        self.saved_iteration = self.iteration
        self.finished = ""
        self._check_finished(resumed.episode_return_mean if resumed and resumed.has_full_score else None)

    @property
    def is_due(self) -> bool:
        """Whether it has an iteration to make even with no batch."""
        return not self.finished and self.algorithm.cloning is not None and self.algorithm.cloning.is_due

    @property
    def demand(self) -> Demand:
        return queue.demand if (queue := self.intake.queue) else Demand.NONE

    @property
    def _player(self) -> Network:
        return self._handover.player(self.algorithm.network) if self._handover else self.algorithm.network

    def follow(self, course: Course) -> None:
        """Its own `settings` stay the config's, since a resumed run is compared with those."""
        self._seconds_before, self._began, self._paused = self._seconds(), time.monotonic(), course.paused
        self.diagnosis.evidence.progress.play({name: str(value) for name, value in course.parameters.items()})
        rate = course.learning_rates.get(self.name)
        self.algorithm.set_learning_rate(self.settings.learning_rate if rate is None else constant(rate))

    def learn(self, segments: Segments | None) -> dict[str, Any]:
        """Make the next version. Returns the iteration's line of metrics."""
        version, started = self.publication.version, time.monotonic()
        self._lag = float((version - segments.rows.version[segments.learn]).mean()) if segments else 0.0
        use_threads(self._threads)
        was_stood_in_for = self._player is not self.algorithm.network
        metrics = self._iterate(segments)
        if not all(np.isfinite(each.cpu().numpy()).all() for each in self.algorithm.state_dict().values()):
            raise SidelineError(
                f"Policy {self.name!r} has weights that are not finite. Lower its learning_rate."
            )
        publication = Publication()
        publication.CopyFrom(self.publication)
        publication.version, publication.weights = version + 1, actor_weights(self._player)
        if was_stood_in_for and self._player is self.algorithm.network:
            publication.graph = actor_graph(self._player)
            far = ", which it cannot quite match" * bool(self._handover and self._handover.floor > NEAR)
            log.info("Policy %r takes over from the old policy%s.", self.name, far)
        optimizers = (module for module in self.algorithm.modules() if isinstance(module, Adam))
        with self.lock:
            self.publication = publication
            self.iteration += 1
            self.intake.digest()
            score = self.intake.score
            self._check_finished(score.mean if score.is_full else None)
            return {
                "policy": self.name,
                "iteration": self.iteration,
                "env_steps": self.intake.env_steps,
                "episode_return_mean": score.mean,
                "seconds": round(self._seconds(), 3),
                "episode_length_mean": mean(score.lengths),
                "evaluation_return_mean": self.intake.evaluation_score.mean,
                "episodes": self.intake.episodes_finished,
                "batch_steps": segments.steps if segments else 0,
                "lag": self._lag,
                "dropped": self.intake.counts.dropped,
                "update_seconds": round(time.monotonic() - started, 4),
                "skipped_gradients": sum(optimizer.skipped for optimizer in optimizers),
            } | {name: value if math.isfinite(value) else None for name, value in metrics.items()}

    def diagnose(self, segments: Segments | None, line: dict[str, Any]) -> None:
        cloning = self.algorithm.cloning
        self.diagnosis.add(segments, cloning.examples.taught if cloning else None, line)

    def _returns(self) -> list[float]:
        with self.lock:
            return self.intake.score.returns

    def _iterate(self, segments: Segments | None) -> dict[str, float]:
        if not (self._handover and segments):
            return self.algorithm.iterate(segments, self.intake.env_steps)
        metrics = self._handover.iterate(self.algorithm, segments, self.intake.env_steps)
        if self._handover.progress == 1:
            self._handover = None
        return metrics

    def save(self, run: Path, in_passing: bool = False) -> Path:
        """Write a checkpoint, unless the run has this one already, the engine's model and the replay."""
        path = self.checkpoint(run)
        self.engine_model.write(self.algorithm.saved_network(), path, run)
        if self._replay:
            self._replay.save(path.parent, in_passing)
        return path

    def checkpoint(self, run: Path) -> Path:
        with self.lock:
            env_steps, returns = self.intake.env_steps, self.intake.score.returns
        path = policy_folder(run, self.name) / f"{self.iteration:06}-{env_steps}"
        self_play, snapshots = self.side.for_checkpoint() if self.side else ({}, {})
        if not path.exists():
            self._write(path, env_steps, returns, self_play, snapshots)
            prune(path.parent, self.settings.keep_checkpoints, self.settings.history_bytes)
        elif self_play:
            amend_self_play(path, self_play, snapshots)
        return path

    def _write(
        self,
        path: Path,
        env_steps: int,
        returns: list[float],
        self_play: dict[str, Any],
        snapshots: dict[str, bytes],
    ) -> None:
        checkpoint = Checkpoint(
            path,
            policy=self.name,
            iteration=self.iteration,
            env_steps=env_steps,
            seconds=self._seconds(),
            version=self.publication.version,
            episode_return_mean=mean(returns),
            returns=returns,
            settings=self.settings.model_dump(mode="json"),
            spaces=self.codec.spaces,
            logged_state_size=self.publication.logged_state_size,
            sha256={},
            lessons=dict(self.publication.lessons),
            self_play=self_play,
        )
        state = {
            name: tensor.cpu().clone().contiguous() for name, tensor in self.algorithm.state_dict().items()
        }
        network = self.algorithm.network  # whose actor goes with the state, also while the old policy plays
        graph = self.publication.graph if self._player is network else actor_graph(network)
        weights = actor_weights(self.algorithm.saved_network())
        files = {STATE: safetensors.torch.save(state), ACTOR: graph + weights}
        files |= self.diagnosis.files()
        write_checkpoint(checkpoint, files | snapshots | (self._handover.files() if self._handover else {}))

    def status(self) -> pb.PolicyStatus:
        status, settings = super().status(), self.settings
        status.state, status.lag = "finished" if self.finished else "training", self._lag
        status.finished_because = self.finished
        goals = ((self.iteration, settings.stop_iters), (status.env_steps, settings.stop_timesteps))
        fractions = [done / goal for done, goal in goals if goal]
        if settings.stop_reward is not None and settings.stop_reward > 0:
            fractions.append(max(status.episode_return_mean / settings.stop_reward, 0))
        if fractions or self.finished:
            status.progress = 1.0 if self.finished else min(max(fractions), 0.99)
        return status

    def _check_finished(self, score: float | None) -> None:
        settings = self.settings
        if score is not None and settings.stop_reward is not None and score >= settings.stop_reward:
            self.finished = "stop_reward"
        elif self.intake.env_steps >= (settings.stop_timesteps or math.inf):
            self.finished = "stop_timesteps"
        elif self.iteration >= (settings.stop_iters or math.inf):
            self.finished = "stop_iters"
        if self.finished:
            self.intake.close_queue()

    def _seconds(self) -> float:
        return self._seconds_before + (0 if self._paused else time.monotonic() - self._began)
