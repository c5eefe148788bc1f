"""A server's status, as Prometheus metrics. Games are counted, not labelled, since they come and go."""

from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import as_dict

CONTENT_TYPE = CONTENT_TYPE_LATEST

_POLICY_GAUGES = {
    "iteration": "Updates over the whole run.",
    "env_steps": "Steps played for training over the whole run.",
    "episode_return_mean": "Mean return of the latest episodes for training.",
    "evaluation_return_mean": "Mean return of the latest episodes that were not for training.",
    "lag": "How many versions old the last update's steps were.",
    "episodes_open": "Episodes in play.",
    "rows_queued": "Steps that wait for an update.",
}
_POLICY_COUNTERS = {
    "episodes": "Episodes that finished.",
    "episodes_cut": "Episodes whose game or agent vanished.",
    "rows_received": "Steps received.",
    "rows_trained": "Steps that entered a batch or the replay.",
    "rows_dropped": "Steps that were stale, cut off or too many.",
    "rows_not_for_training": "Steps that were not for training.",
}


class _Snapshot(Collector):
    def __init__(self, status: pb.Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        policies = [as_dict(policy) for policy in self._status.policies]
        for policy in policies:
            policy |= {f"rows_{name}": count for name, count in policy["rows"].items()}
        for kind, described in ((GaugeMetricFamily, _POLICY_GAUGES), (CounterMetricFamily, _POLICY_COUNTERS)):
            for name, description in described.items():
                family = kind(f"sideline_{name}", description, labels=["policy"])
                for policy in policies:
                    if policy[name] is not None:
                        family.add_metric([policy["policy"]], policy[name])
                yield family
        games = self._status.games
        yield GaugeMetricFamily("sideline_games", "Connected games.", len(games))
        yield GaugeMetricFamily(
            "sideline_games_throttled", "Games that wait for a learner.", sum(g.throttled for g in games)
        )
        yield CounterMetricFamily(
            "sideline_restarts", "Processes that died and were replaced.", self._status.restarts
        )


def exposition(status: pb.Status) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(status))
    return generate_latest(registry)
