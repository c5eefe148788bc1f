"""A policy as the learner holds it, whether or not it trains."""

import threading
from dataclasses import replace
from pathlib import Path

from sideline.adapt.advice import how_to_inherit
from sideline.config.policy import PolicySettings
from sideline.experience.intake import Intake
from sideline.findings.case import Role
from sideline.policies.league import Side
from sideline.processes.link_pb2 import Publication
from sideline_client.acting.checkpoints import ACTOR, Checkpoint
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Space, Spaces


class Policy:
    """By itself, a frozen policy: it is served and scored. `TrainingPolicy` adds the learning."""

    def __init__(self, publication: Publication, settings: PolicySettings, intake: Intake) -> None:
        self.name = publication.policy
        self.publication = publication
        self.settings = settings
        self.intake = intake
        self.codec = Codec(Spaces.from_proto(publication.spaces), publication.logged_state_size)
        publication.blind = intake.queue is None and not settings.record
        unseen = replace(self.codec.spaces, observation=Space("tuple"))
        self.relay_codec = Codec(unseen, self.codec.state_size) if publication.blind else self.codec
        self.iteration = 0
        self.side: Side | None = None  # in self-play
        self.roles: frozenset[Role] = frozenset()  # of the squads that may contribute
        self.lock = threading.Lock()  # guards the intake, which the links' threads fill

    def status(self) -> pb.PolicyStatus:
        with self.lock:
            intake, counts = self.intake, self.intake.counts
            return pb.PolicyStatus(
                policy=self.name,
                algo=self.settings.algo,
                state="frozen",
                version=self.publication.version,
                iteration=self.iteration,
                env_steps=intake.env_steps,
                episode_return_mean=intake.score.mean,
                evaluation_return_mean=intake.evaluation_score.mean,
                rows=pb.RowCounts(**vars(counts), queued=intake.queue.queued if intake.queue else 0),
                episodes=intake.episodes_finished,
                episodes_open=len(intake.episodes.open),
                episodes_cut=intake.episodes.cut,
                elo=self.side.pool.newest.elo if self.side else None,
                snapshots=len(self.side.pool.snapshots) if self.side else 0,
            )


def check_fit(declare: pb.Declare, policy: Policy, run: Path) -> None:
    if difference := Spaces.from_proto(declare.spaces).difference(policy.codec.spaces):
        raise Mismatch(
            f"Behavior {declare.behavior!r} has {difference[0]}, but policy {policy.name!r} in "
            f"{run} has {difference[1]}.\n"
            f"Undo the change to the game, or start a new run with --run-dir. {how_to_inherit(run)}"
        )


def frozen_policy(name: str, checkpoint: Checkpoint, settings: PolicySettings, orphan_ticks: int) -> Policy:
    """Serves the checkpoint's own actor, so its network need not match the settings."""
    publication = Publication(
        policy=name,
        version=checkpoint.version,
        graph=checkpoint.read(ACTOR),
        spaces=checkpoint.spaces.to_proto(),
        logged_state_size=checkpoint.logged_state_size,
        lessons=checkpoint.lessons,
    )
    settings = settings.model_copy(update={"algo": checkpoint.settings["algo"]})
    policy = Policy(publication, settings, Intake(None, settings.return_window, orphan_ticks))
    policy.iteration, policy.intake.env_steps = checkpoint.iteration, checkpoint.env_steps
    return policy
