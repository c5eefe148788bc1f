"""Who is waiting for whom, judged from where the games' time goes, and the one flag that would help."""

import json
import logging
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from sideline.config.resolving import policy_document, policy_settings
from sideline.config.schema import Config
from sideline_client.games.cores import usable_cores
from sideline_client.protocol import sideline_pb2 as pb

log = logging.getLogger("sideline")

# Games play during an update. So if they are held at all, faster games would only be held for longer.
HELD_SHARE = 0.2
SLOW_STEPS_PER_SECOND = 1000
SLOW_REPORTS = 20  # in a row, of which a gateway sends four a second
_EFFORTS = ("epochs", "replay_ratio")


def name_bottlenecks(config: Config, status: pb.Status) -> None:
    """Give each policy that trains its `bottleneck`, once its games have been timed."""
    for policy in status.policies:
        games = [game for game in status.games if policy.policy in game.policies and _is_timed(game)]
        if policy.state != "training" or not games:
            continue
        bottleneck, shares = policy.bottleneck, policy.bottleneck.shares
        shares.game = fmean(game.shares.game for game in games)
        shares.learner = fmean(game.shares.learner for game in games)
        if any(game.shares.HasField("network") for game in games):
            shares.network = fmean(game.shares.network for game in games)
        # A realtime game is never held, and loses its steps instead.
        overruns = all(game.realtime for game in games) and (
            policy.rows.dropped > HELD_SHARE * policy.rows.received
        )
        if shares.learner >= HELD_SHARE or overruns:
            bottleneck.part, bottleneck.advice = "learner", _for_learner(config, status, policy)
        elif shares.network > shares.game:
            bottleneck.part, bottleneck.advice = "network", _for_network(games)
        else:
            bottleneck.part, bottleneck.advice = "game", _for_game(games)


class SlowGames:
    """Says once that `frugal` would suit a policy whose games are slow, unless its algorithm was chosen."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._reports: Counter[str] = Counter()

    def look(self, report: pb.Status, whole: Callable[[], pb.Status]) -> None:
        """The `whole` status is dear, so it is asked for only if a gateway's report could lead to a hint."""
        played = {name for game in report.games if game.steps_per_second for name in game.policies}
        if not (undecided := set(filter(self._is_undecided, played))):
            return
        status = whole()
        for policy in status.policies:
            if (name := policy.policy) not in undecided:
                continue
            rate = sum(game.steps_per_second for game in status.games if name in game.policies)
            is_slow = policy.bottleneck.part == "game" and rate < SLOW_STEPS_PER_SECOND
            self._reports[name] = self._reports[name] + 1 if is_slow else 0
            if self._reports[name] == SLOW_REPORTS:
                log.info(
                    "Policy %r gets only %.0f steps a second from its games. A new run with --algo frugal "
                    "would need far fewer of them.",
                    name,
                    rate,
                )

    def _is_undecided(self, name: str) -> bool:
        written = policy_document(self._config, name)
        return self._reports[name] < SLOW_REPORTS and "algo" not in written and not written.get("frozen")


def _is_timed(game: pb.GameStatus) -> bool:
    return game.HasField("shares") and bool(game.steps_per_second or game.throttled)


def _for_learner(config: Config, status: pb.Status, policy: pb.PolicyStatus) -> str:
    name = policy.policy
    training = [each.policy for each in status.policies if each.state == "training"]
    sharing = [each for each in training if not config.learner_of(each)]
    in_self_play = policy.HasField("elo")
    if len(sharing) > 1 and name in sharing and not in_self_play and (config.ray or usable_cores() > 2):
        flag = shlex.quote(f"own_learners={json.dumps([*config.own_learners, name], ensure_ascii=False)}")
        return f"--set {flag} would give it a learner of its own."
    settings = policy_settings(config, name)
    for key in _EFFORTS:
        if (effort := getattr(settings, key, 0)) >= 2:
            section = f"policies.{name}" if name in config.policies else "defaults"
            flag = shlex.quote(f"{section}.{key}={effort // 2:.0f}")
            return f"--set {flag} would halve its work, but learn less from each step."
    return "A smaller network.hidden, given with --set to a new run, would lessen its work."


def _for_network(games: Sequence[pb.GameStatus]) -> str:
    slowest = max(games, key=lambda game: game.shares.network)
    if slowest.inference_mode == "remote":
        return "--inference-mode local would save the round trips."
    return "Rows and weights travel slowly, so play nearer to the server, or give it more --num-workers."


def _for_game(games: Sequence[pb.GameStatus]) -> str:
    if all(game.inference_mode == "remote" and not game.shares.HasField("network") for game in games):
        return "Its round trips count as its own time. More copies would help, and so may local inference."
    flag = (
        "--num-envs"
        if any(game.engine not in ("", "gymnasium", "pettingzoo") for game in games)
        else "--num-processes"
    )
    return f"A higher {flag} would help, unless the game's machine is full."
