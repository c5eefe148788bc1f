"""`--algo frugal` with its defaults: by steps, by the clock, from a bot, and against Stable-Baselines3."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from benchmarks.frugal.bots import BOTS
from benchmarks.frugal.curves import LAST_EPISODES, curve, first_at_goal
from benchmarks.frugal.games import GAMES, SLOW, TUNED, UNTUNED, Game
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


def measure_control(game: Game) -> tuple[str, bool]:
    scores = [curve(game, "sac", seed, game.steps)[-1].score for seed in SEEDS]
    return in_words(scores), max(scores) < game.goal


def steps_to_goal(game: Game, trainer: str, most: int) -> list[float]:
    return [first_at_goal(game, curve(game, trainer, seed, most))[0] for seed in SEEDS]


def measure_peer(game: Game, peer: str, factor: int) -> tuple[str, bool]:
    """A peer plays only for as long as it could still come within the factor."""
    ours = steps_to_goal(game, "frugal", game.steps)
    if median(ours) == math.inf:
        return "not reached", False
    theirs = steps_to_goal(game, peer, most := int(factor * median(ours)))
    return f"{in_words(ours, 'not reached')} against {in_words(theirs, f'over {most:,}')}", most <= median(
        theirs
    )


def measure_bot(game: Game) -> tuple[str, bool]:
    """The bot's own steps are not counted."""
    alone, helped = (
        steps_to_goal(game, "frugal", game.steps),
        steps_to_goal(game, "frugal+bot", game.steps // 2),
    )
    ends = [curve(game, "frugal+bot", seed, game.steps // 2)[-1].score for seed in SEEDS]
    bots = game.score(BOTS[game.id].player(seed=0), LAST_EPISODES)
    text = f"{in_words(helped, 'not reached')} steps against {in_words(alone, 'not reached')}"
    met = 2 * median(helped) <= median(alone) < math.inf and median(ends) > bots
    return f"{text}; it ends at {in_words(ends)}, and the bot scores {bots:,.0f}", met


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
    *(
        Target(f"{game.id}, control", f"SAC is below {game.goal:,g}", partial(measure_control, game))
        for game in TUNED[:2]
    ),
    *(
        Target(f"{name} from a bot", "half the steps, and above the bot", partial(measure_bot, GAMES[name]))
        for name in BOTS
    ),
    Target("One ball at 100 steps a second, by the clock", "90 in a third of PPO's time", measure_clock),
    *(target for game in [*TUNED, *UNTUNED] for target in against_peers(game)),
]
