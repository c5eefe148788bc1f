"""`--algo frugal` with its defaults: by steps, by the clock, and against Stable-Baselines3."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from benchmarks.frugal.curves import curve, first_at_goal
from benchmarks.frugal.games import SLOW, TUNED, UNTUNED, Game
from benchmarks.targets import SEEDS, Target

SLOW_PPO_STEPS = 16_000
DISCRETE = ("LunarLander-v3", "CartPole-v1", "Acrobot-v1")


def in_words(values: Sequence[float], missing: str = "") -> str:
    words = [missing if value == math.inf else f"{value:,.0f}" for value in (median(values), *values)]
    return f"{words[0]} ({'; '.join(words[1:])})"


def measure_return(game: Game) -> tuple[str, bool]:
    lasts = [curve(game, "frugal", seed, game.steps)[-1] for seed in SEEDS]
    scores = [last.score for last in lasts]
    return in_words(scores), median(scores) >= game.goal and max(last.steps for last in lasts) <= game.steps


def measure_peer(game: Game, peer: str, factor: int) -> tuple[str, bool]:
    """A peer plays only for as long as it could still come within the factor."""
    ours, theirs = (
        [first_at_goal(game, curve(game, trainer, seed, steps))[0] for seed in SEEDS]
        for trainer, steps in (("frugal", game.steps), (peer, factor * game.steps))
    )
    text = f"{in_words(ours, 'not reached')} against {in_words(theirs, f'over {factor * game.steps:,}')}"
    return text, median(ours) < math.inf and factor * median(ours) <= median(theirs)


def measure_clock() -> tuple[str, bool]:
    """Where PPO has not reached the goal, the time that it ran for counts."""
    ours = [first_at_goal(SLOW, curve(SLOW, "frugal", seed, SLOW.steps))[1] for seed in SEEDS]
    curves = [curve(SLOW, "ppo", seed, SLOW_PPO_STEPS) for seed in SEEDS]
    reached = [first_at_goal(SLOW, points)[1] for points in curves]
    theirs = [min(seconds, points[-1].seconds) for seconds, points in zip(reached, curves, strict=True)]
    short = f", where {reached.count(math.inf)} had not reached it" if math.inf in reached else ""
    text = f"{in_words(ours, 'not reached')} s against {in_words(theirs)} s{short}"
    return text, 3 * median(ours) <= median(theirs)


def against_peers(game: Game) -> Iterator[Target]:
    rivals = [("DQN", 2)] if game.id in DISCRETE else [("SAC", 2), ("CrossQ", 1)]
    for name, factor in rivals:
        goal = f"{game.goal:,g} in {'half' if factor == 2 else 'no more than'} its steps"
        measure = partial(measure_peer, game, f"sb3-{name.lower()}", factor)
        yield Target(f"{game.id} against {name}", goal, measure)


TARGETS = [
    *(
        Target(f"{game.id}, {kind}", f"{game.goal:,g} at {game.steps:,} steps", partial(measure_return, game))
        for kind, games in (("table", TUNED), ("held out", UNTUNED))
        for game in games
    ),
    Target("One ball at 100 steps a second, by the clock", "90 in a third of PPO's time", measure_clock),
    *(target for game in [*TUNED, *UNTUNED] for target in against_peers(game)),
]
