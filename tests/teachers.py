"""Scripts that play from outside, for a rehearsal to learn from."""

import numpy as np

from sideline_client import Status

AGENTS = np.arange(32)


def play_once(rehearsal, observations, actions=None, rewards=0, **options):
    """A one-step episode for each agent. With `actions`, it is played from outside."""
    played = rehearsal.step(
        AGENTS, np.full(32, Status.FIRST), np.zeros(32), observations, actions=actions, **options
    )
    rehearsal.step(
        AGENTS, np.full(32, Status.TERMINATED), np.broadcast_to(rewards, 32), observations, **options
    )
    return played


def signs(random):
    return random.choice([-1.0, 1.0], (32, 1))


def teach_alone(rehearsal, iterations):
    """Iterations with no batch, as the learner makes them. Returns the last one's metrics."""
    rehearsal.intake.digest()
    for _ in range(iterations):
        metrics = rehearsal.algorithm.iterate(None, rehearsal.intake.env_steps)
    rehearsal.publish()
    return metrics
