"""A policy that trains: its iterations, versions, stop conditions and checkpoints."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import safetensors.torch

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.assembly import ADDITIONS, assemble_within
from sideline.algorithms.optimizer import Adam
from sideline.config.documents import flatten
from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline.experience.intake import Intake
from sideline.experience.scores import mean
from sideline.experience.segments import Segments
from sideline.export.actor import actor_graph, actor_weights
from sideline.learner.devices import choose_device
from sideline.learner.engine_model import EngineModel
from sideline.learner.inheriting import inherit, shapes
from sideline.learner.policy import Policy
from sideline.learner.saving import amend_self_play, prune, write_checkpoint
from sideline.link_pb2 import Publication
from sideline_client.checkpoints import ACTOR, STATE, Checkpoint, find_checkpoint, policy_folder
from sideline_client.errors import SidelineError
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


class Trainee(Policy):
    def __init__(
        self, name: str, spaces: Spaces, settings: PolicySettings, config: Config, resumed: Checkpoint | None
    ) -> None:
        self.algorithm = assemble_within(config.limits, name, spaces, settings)
        self.algorithm.to(choose_device(config.device, spaces))
        if resumed:
            _restore(self.algorithm, resumed, settings)
        elif settings.init_path:
            inherit(self.algorithm, name, settings, find_checkpoint(settings.init_path, name, any_sole=True))
        network = self.algorithm.network
        publication = Publication(
            policy=name,
            # The clock keeps versions unique after a crash, which loses those since the last checkpoint.
            version=max(time.time_ns() // 1000, resumed.version + 1 if resumed else 0),
            graph=actor_graph(network),
            weights=actor_weights(network),
            spaces=spaces.to_proto(),
            logged_state_size=network.state_size if network.state_interval else 0,
            lessons=resumed.lessons if resumed else None,
        )
        intake = Intake(self.algorithm.appetite, settings.return_window, config.limits.orphan_ticks)
        super().__init__(publication, settings, intake)
        self._folder = policy_folder(config.run_dir, name)
        self.engine_model = EngineModel(config.run_dir, name)
        self._seconds_before, self._began = 0.0, time.monotonic()
        self._lag = 0.0
        if resumed:
            self.iteration, self._seconds_before = resumed.iteration, resumed.seconds
            intake.env_steps = resumed.env_steps
            intake.scores.returns.extend(resumed.returns)
        self._saved = resumed.path if resumed else None
        self.finished = ""
        self._check_finished()

    @property
    def is_due(self) -> bool:
        """Whether it has an iteration to make even with no batch."""
        return not self.finished and self.algorithm.cloning is not None and self.algorithm.cloning.is_due

    def learn(self, segments: Segments | None) -> dict[str, Any]:
        """Make the next version. Returns the iteration's line of metrics."""
        version, started = self.publication.version, time.monotonic()
        self._lag = float((version - segments.rows.version[segments.learn]).mean()) if segments else 0.0
        metrics = self.algorithm.iterate(segments, self.intake.env_steps)
        if not all(tensor.isfinite().all() for tensor in self.algorithm.state_dict().values()):
            raise SidelineError(
                f"Policy {self.name!r} has weights that are not finite. Lower its learning_rate."
            )
        publication = Publication()
        publication.CopyFrom(self.publication)
        publication.version, publication.weights = version + 1, actor_weights(self.algorithm.network)
        optimizers = (module for module in self.algorithm.modules() if isinstance(module, Adam))
        with self.lock:
            self.publication = publication
            self.iteration += 1
            self.intake.digest()
            self._check_finished()
            scores = self.intake.scores
            return {
                "policy": self.name,
                "iteration": self.iteration,
                "env_steps": self.intake.env_steps,
                "episode_return_mean": mean(scores.returns),
                "seconds": round(self._seconds(), 3),
                "episode_length_mean": mean(scores.lengths),
                "evaluation_return_mean": mean(scores.evaluation_returns),
                "episodes": scores.episodes,
                "batch_steps": segments.steps if segments else 0,
                "lag": self._lag,
                "dropped": self.intake.counts.dropped,
                "update_seconds": round(time.monotonic() - started, 4),
                "skipped_gradients": sum(optimizer.skipped for optimizer in optimizers),
            } | {name: value if math.isfinite(value) else None for name, value in metrics.items()}

    def save(self) -> Path | None:
        """Write a checkpoint, unless nothing has changed since the last. Returns the newest."""
        with self.lock:
            path, env_steps = self._checkpoint_path(), self.intake.env_steps
            returns = list(self.intake.scores.returns)
        self_play, snapshots = self.side.keepsakes() if self.side else ({}, {})
        if path == self._saved:
            if self_play:
                amend_self_play(path, self_play, snapshots)
            return path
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
        files = {
            STATE: safetensors.torch.save(state),
            ACTOR: self.publication.graph + self.publication.weights,
        }
        write_checkpoint(checkpoint, files | snapshots)
        self._saved = path
        prune(self._folder, self.settings.keep_checkpoints)
        self.engine_model.write(self.algorithm.network, path)
        return path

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

    def _check_finished(self) -> None:
        settings, returns = self.settings, self.intake.scores.returns
        score = mean(returns) if len(returns) == settings.return_window else None
        if score is not None and settings.stop_reward is not None and score >= settings.stop_reward:
            self.finished = "stop_reward"
        elif self.intake.env_steps >= (settings.stop_timesteps or math.inf):
            self.finished = "stop_timesteps"
        elif self.iteration >= (settings.stop_iters or math.inf):
            self.finished = "stop_iters"
        if self.finished:
            self.intake.close_queue()

    def _checkpoint_path(self) -> Path:
        return self._folder / f"{self.iteration:06}-{self.intake.env_steps}"

    def _seconds(self) -> float:
        return self._seconds_before + time.monotonic() - self._began


def _restore(algorithm: Algorithm, checkpoint: Checkpoint, settings: PolicySettings) -> None:
    before, now = dict(flatten(checkpoint.settings)), dict(flatten(settings.model_dump(mode="json")))
    changed = [key for key in now if key in before and before[key] != now[key]]
    changes = "; ".join(f"{key} from {before[key]} to {now[key]}" for key in changed)
    try:
        state = safetensors.torch.load(checkpoint.read(STATE))
    except safetensors.SafetensorError as error:
        raise SidelineError(
            f"The checkpoint {checkpoint.path} has a {STATE} of another format: {error}"
        ) from None
    # Reward signals and cloning may be added to a run, or dropped from it.
    fresh = algorithm.state_dict()
    for part in ADDITIONS:
        saved, made = (
            {key: tensors[key] for key in tensors if key.startswith(part)} for tensors in (state, fresh)
        )
        if not (saved and made):
            state = {key: tensor for key, tensor in state.items() if key not in saved} | made
    if shapes(state) != shapes(fresh) or {"algo", "network.activation"} & set(changed):
        raise SidelineError(
            f"Policy {checkpoint.policy!r} cannot resume from {checkpoint.path}, as its model has changed: "
            f"{changes}. Undo that, or start a new run with --run-dir or --no-restore."
        )
    algorithm.load_state_dict(state)
    log.info(
        "Policy %r resumes at step %s, iteration %d.%s",
        checkpoint.policy,
        f"{checkpoint.env_steps:,}",
        checkpoint.iteration,
        f" Changed: {changes}." if changes else "",
    )
