"""Fetching a policy's weights, for local inference."""

import numpy as np

from sideline_client.actor import Actor
from sideline_client.channel import Channel
from sideline_client.protocol import sideline_pb2 as pb


class WeightsFetcher:
    """Keeps each policy's graph and newest actor, so that squads share one and a graph comes only once."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._graphs: dict[str, tuple[str, bytes]] = {}
        self._actors: dict[str, Actor] = {}

    def actor(self, channel: Channel, assignment: pb.Assignment) -> Actor:
        """An actor that is at least as new as the assignment says."""
        policy = assignment.policy
        if policy not in self._actors or self._actors[policy].version < assignment.version:
            graph_id, graph = self._graphs.get(policy, ("", b""))
            chunks = list(channel.fetch_weights(pb.WeightsRequest(policy=policy, graph_id=graph_id)))
            if chunks[0].graph_id != graph_id:
                graph = b"".join(chunk.graph for chunk in chunks)
                self._graphs[policy] = chunks[0].graph_id, graph
            model = b"".join([graph, *(chunk.weights for chunk in chunks)])
            self._actors[policy] = Actor(model, chunks[0].version, self._random)
        return self._actors[policy]

    def forget_versions(self) -> None:
        """After a reconnection the server may be another, with older versions."""
        self._actors.clear()
