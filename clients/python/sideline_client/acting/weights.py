"""Fetching a policy's weights, for local inference."""

import grpc
import numpy as np

from sideline_client.acting.actor import Actor
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import Channel


class WeightsFetcher:
    """Keeps each policy's graph and latest actors, so that squads share them and a graph comes only once."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._graphs: dict[str, tuple[str, bytes]] = {}
        self._actors: dict[str, Actor] = {}
        self._snapshots: dict[str, Actor] = {}

    def newest(self, channel: Channel, policy: str, at_least: int) -> Actor:
        if policy not in self._actors or self._actors[policy].version < at_least:
            self._actors[policy] = self._fetch(channel, policy, 0)
        return self._actors[policy]

    def snapshot(self, channel: Channel, policy: str, version: int) -> Actor | None:
        """None if the server has moved on to others."""
        if policy not in self._snapshots or self._snapshots[policy].version != version:
            try:
                self._snapshots[policy] = self._fetch(channel, policy, version)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.NOT_FOUND:
                    raise
                return None
        return self._snapshots[policy]

    def forget_versions(self) -> None:
        """After a reconnection the server may be another, with older versions."""
        self._actors.clear()
        self._snapshots.clear()

    def _fetch(self, channel: Channel, policy: str, version: int) -> Actor:
        graph_id, graph = self._graphs.get(policy, ("", b""))
        request = pb.WeightsRequest(policy=policy, version=version, graph_id=graph_id)
        chunks = list(channel.fetch_weights(request))
        if chunks[0].graph_id != graph_id:
            graph = b"".join(chunk.graph for chunk in chunks)
            if not version:  # the newest's is the one that will come again
                self._graphs[policy] = chunks[0].graph_id, graph
        model = b"".join([graph, *(chunk.weights for chunk in chunks)])
        return Actor(model, chunks[0].version, self._random)
