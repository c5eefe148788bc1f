"""When a run has finished: once every policy that trains has met a stop condition, whichever came first."""

from sideline.config.resolving import policy_document
from sideline.config.schema import Config
from sideline_client.protocol import sideline_pb2 as pb

_CONDITIONS = ("stop_reward", "stop_timesteps", "stop_iters")


def reason_to_finish(config: Config, status: pb.Status, has_all_games: bool) -> str:
    """Empty unless it has."""
    if _unfinished(config, status, has_all_games):
        return ""
    return " ".join(_describe(policy) for policy in status.policies if policy.finished_because)


def awaited(config: Config, status: pb.Status, has_all_games: bool) -> list[str]:
    """The policies that keep the run from finishing, if no game plays any of them."""
    unfinished = _unfinished(config, status, has_all_games)
    is_played = any(name in game.policies for game in status.games for name in unfinished)
    return unfinished if any(policy.finished_because for policy in status.policies) and not is_played else []


def _unfinished(config: Config, status: pb.Status, has_all_games: bool) -> list[str]:
    states = {policy.policy: policy.state for policy in status.policies}
    none_will_come = has_all_games and any(policy.rows.received for policy in status.policies)
    expected = () if none_will_come else config.policies
    unseen = {name: policy_document(config, name) for name in expected if name not in states}
    return [name for name, state in states.items() if state == "training"] + [
        name
        for name, own in unseen.items()
        if not own.get("frozen") and any(own.get(key) is not None for key in _CONDITIONS)
    ]


def _describe(policy: pb.PolicyStatus) -> str:
    has_score = policy.HasField("episode_return_mean")
    score = f", with a mean return of {policy.episode_return_mean:.4g}" if has_score else ""
    return f"Policy {policy.policy!r} met {policy.finished_because} at step {policy.env_steps:,}{score}."
