"""Policies that start from others, made as a learner makes them, and played without sockets."""

import numpy as np
import torch

from sideline.config.loading import load_config
from sideline.learner.registry import Registry
from sideline_client import Status, Tick
from sideline_client.acting.actor import Actor, Ask, decide
from sideline_client.acting.memories import Memories
from sideline_client.acting.squad import to_rows
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces

torch.set_num_threads(1)


def start(run, observation_space, action_space, sensor_names=(), **settings):
    """It resumes, if the run has a checkpoint."""
    torch.manual_seed(1)
    registry = Registry(load_config({"run_dir": run, "defaults": settings}), "")
    registry.resume(run)
    spaces = Spaces(as_space(observation_space), as_space(action_space, for_actions=True))
    return registry.enroll("default", pb.Declare(spaces=spaces.to_proto(), sensor_names=sensor_names))


def published(policy):
    publication = policy.publication
    return Actor(publication.graph + publication.weights, publication.version, seed=0)


def play(policy, observations, reward=lambda observations, actions: np.zeros(len(actions)), learn=True):
    """An episode for each agent, from observations [steps, agents, numbers]. Gives actions and metrics."""
    actor, memories, game = published(policy), Memories(1000), str(policy.publication.version)
    agents, actions = np.arange(observations.shape[1]), []
    for age, seen in enumerate([*observations, observations[-1]]):
        status = Status.FIRST if not age else Status.RUNNING if age < len(observations) else Status.TERMINATED
        rewards = reward(observations[age - 1], actions[-1]) if age else np.zeros(len(agents))
        rows = to_rows(Tick(agents, np.full(len(agents), status), rewards, seen), policy.codec, age + 1)
        (decision,) = decide(actor, [Ask(rows, memories)])
        actions.append(decision.actions)
        if learn:
            decision.logged.fill(block := pb.Block(sequence=age + 1))
            policy.intake.receive(game, 0, age + 1, age + 1, policy.codec.decode(block))
    policy.intake.digest()
    return np.stack(actions[:-1]), policy.learn(policy.intake.take(actor.version)) if learn else None
