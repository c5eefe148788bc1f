"""The rules for what an agent earns, how its episodes end, and how its score moves."""

import numpy as np

from sideline.findings.case import PATIENCE, Case, Sign, Signs, figure
from sideline.findings.progress import RECENT
from sideline.findings.steps import standardized, unexplained

ENDLESS = 4000  # steps of one episode


def no_reward(case: Case) -> Signs:
    signals, progress, rewards = case.settings.rewards, case.evidence.progress, case.evidence.rewards
    imitates = signals.gail or case.settings.cloning
    if progress.steps - progress.began < PATIENCE or imitates or not case.wants_rewards:
        return
    advice = (
        f"Check {case.words.pays}. If the goal is only hard to find, pay for getting nearer to it, or start "
        "with an easier lesson."
    )
    # A step penalty is all that shows of a goal that is not yet found, and a signal is there to find one.
    explores, paid = signals.curiosity or signals.rnd, progress.highest
    if rewards.lowest == rewards.highest == 0:
        text = f"No reward has come in {progress.steps - progress.began:,} steps."
        yield Sign(not (explores or _has_unseen_states(case)), text, advice)
    elif rewards.lowest == rewards.highest and not progress.episodes:
        yield Sign(rewards.lowest > 0, f"Every step has paid {figure(rewards.lowest)}.", advice)
    elif progress.from_scratch and progress.episodes >= 8 and progress.is_flat:
        # Where lengths differ, the discount tells sooner from later.
        is_timed = len({point.length for point in [progress.start, *progress.recent] if point}) == 1
        text = f"Each of {progress.episodes:,} episodes has returned {figure(paid)}, whatever was played."
        yield Sign(not explores and (paid == 0 or (is_timed and paid > 0)), text, advice)


def _has_unseen_states(case: Case) -> bool:
    """Only a game that numbers its states says how many there are. The goal may be among the others."""
    space = case.spaces.observation
    return space.kind == "discrete" and (not case.sample or len(np.unique(case.sample.seen)) < space.sizes[0])


def no_endings(case: Case) -> Signs:
    evidence, progress = case.evidence, case.evidence.progress
    if (steps := progress.steps - max(progress.ended_at, progress.began)) < PATIENCE:
        return
    advice = f"The score, and so the best checkpoint, needs episodes that end: {case.words.ends}."
    oldest, text = evidence.oldest, f"No episode has ended in {steps:,} steps"
    if progress.episodes:
        if oldest >= max(ENDLESS, 2 * evidence.endings.longest):
            yield Sign(False, f"Episodes have stopped ending: the oldest has had {oldest:,} steps.", advice)
    elif not evidence.steps:  # the metrics do not say how many agents share the steps
        yield Sign(steps >= 100 * ENDLESS, f"{text}.", advice)
    elif oldest >= ENDLESS / 10:
        yield Sign(oldest >= ENDLESS, f"{text}, and the oldest has had {oldest:,} of them.", advice)
    elif evidence.begun * oldest > 3 * evidence.steps:
        yield Sign(False, f"{text}, though {evidence.begun:,} have begun and been cut.", advice)


def reward_outlier(case: Case) -> Signs:
    steps, rewards = case.evidence.steps, case.evidence.rewards
    is_mended = (steps - rewards.last_paid) * rewards.count > 10 * steps  # since it is so long overdue
    paid = np.flatnonzero((rewards.count > 0) & ~is_mended)
    is_clipped = getattr(case.settings, "max_reward", None) is not None
    if steps < PATIENCE / 4 or not len(paid) or is_clipped or not case.wants_rewards:
        return
    # The usual ones count even if they have ceased, as when the agent has given them up for the rare one.
    rare, usual = paid[paid > paid[-1] - 4], np.arange(max(paid[-1] - 3, 0))
    count, others = rewards.count[rare].sum(), rewards.count[usual].sum()
    if count > steps / 50 or others < 20:
        return
    size, usual_size = rewards.size[paid[-1]] / rewards.count[paid[-1]], rewards.size[usual].sum() / others
    # A goal is meant to outweigh a step, and often all the steps of an episode.
    is_prize = rewards.at_endings[rare].sum() > 0.9 * count
    episodes_worth = size * case.evidence.begun / rewards.size[usual].sum()
    if size >= 100 * usual_size and episodes_worth >= (1000 if size <= 100 else 20 if is_prize else 0):
        yield Sign(
            size >= (5000 if is_prize else 500),
            f"A reward of about {figure(size if rewards.highest > size / 2 else -size)} came in {count:,.0f} "
            f"of {steps:,} steps. The others average {figure(usual_size)} in size, and are drowned by it.",
            f"Look for it in {case.words.pays}, and make it about what a good episode earns otherwise.",
        )


def time_limit_as_ending(case: Case) -> Signs:
    evidence, sample = case.evidence, case.sample
    latest, limit = evidence.endings.latest, evidence.endings.longest
    slack = 1 + limit // 100  # a limit in frames or seconds falls between decisions
    at_limit = latest[latest["length"] >= limit - slack]
    just_short = np.count_nonzero(latest["length"] >= limit - 2 * slack - 1) - len(at_limit)
    is_a_wall = limit >= 10 and len(at_limit) >= 5 + 4 * just_short
    if not (is_a_wall and at_limit["true"].all() and sample and case.wants_rewards):
        return
    if (unseen := unexplained(standardized(sample.seen), standardized(sample.age[:, None])).var()) < 0.1:
        return  # the agent sees the time, so it is a rule of the game
    is_verdict = np.abs(at_limit["reward"]).mean() > 4 * evidence.rewards.size.sum() / evidence.steps
    may_know = case.settings.memory.kind != "none" or sample.seen.shape[1] < case.spaces.observation.width
    may_know |= unseen < 0.5  # a dial or a phase shows the time, though not on a straight line
    # Where nothing carries over from one round to the next, an unforeseen end does no harm.
    before, after = standardized(sample.seen), standardized(sample.seen_next)
    carries_over = unexplained(before, after).var(0).sum() < 0.9 * after.var(0).sum()
    is_harmful = limit >= 20 and carries_over and not (is_verdict or may_know)
    yield Sign(
        is_harmful and evidence.steps >= PATIENCE / 4 and case.words.can_truncate,
        f"{len(at_limit):,} of the last {len(latest):,} episodes ended after {limit:,} steps, and none has "
        "lasted longer. That looks like a time limit that the agent cannot see coming, but it is reported as "
        "a win or a loss.",
        f"If it is one, {case.words.limits}.",
    )


def rewarded_for_quitting(case: Case) -> Signs:
    progress, endings = case.evidence.progress, case.evidence.endings
    if not (start := progress.start) or len(progress.recent) < RECENT or not case.wants_rewards:
        return
    now = progress.recent[-1]
    if max(point.length for point in progress.recent[-2:]) > 0.85 * start.length or now.above(start) < 3:
        return
    text = (
        f"Episodes have shrunk from {figure(start.length)} steps to {figure(now.length)}, which has raised "
        f"the return from {figure(start.mean)} to {figure(now.mean)}"
    )
    advice = (
        f"Unless these endings are the goal, change {case.words.pays}: pay for staying in the game, or make "
        "failing cost more than a whole episode of steps."
    )
    if not len(endings.first):  # the metrics do not say how episodes end
        yield from [Sign(False, f"{text}.", advice)] * (now.mean < 0)
        return
    first, latest = endings.first, endings.latest[-100:]
    quits = latest["reward"][latest["true"] & (latest["reward"] <= 0)]
    cost = (first["reward"].mean() - start.mean) / max(start.length - 1, 1)
    if len(quits) < 0.8 * len(latest) or cost * (start.length - now.length) < (now.mean - start.mean) / 2:
        return
    # A goal that ends a step penalty looks the same. But no goal is punished, or pays less than another
    # ending, or comes almost as soon to an untrained agent.
    timed_out = ~first["true"] | (first["length"] == endings.longest)
    is_failure = -quits.mean() > 1.5 * cost or endings.prizes >= 3
    # Its first episodes were then alike, as falls are, where a search is long or short by luck.
    was_easy = timed_out.sum() <= 1 and first["length"].std() < 0.75 * first["length"].mean()
    has_levelled = progress.recent[0].length < 1.1 * now.length and progress.episodes > 3 * progress.window
    was_soon = progress.from_scratch and was_easy and has_levelled and 10 <= start.length <= 3 * now.length
    is_failure |= was_soon and -quits.mean() > cost / 2  # a finish line often spares the last step its cost
    if is_failure or timed_out.mean() < 0.5:
        text += f": a step costs about {figure(cost)}, and ending pays {figure(quits.mean())}."
        yield Sign(is_failure, text, advice)


def stopped_exploring(case: Case) -> Signs:
    settings, progress = case.settings, case.evidence.progress
    start, recent = progress.start, progress.recent
    if not (start and progress.from_scratch and case.wants_rewards) or settings.self_play:
        return
    now = recent[-1]
    if progress.steps - progress.explored_at < 10_000 or len(recent) < RECENT:
        return
    has_gained = now.above(start) > 3
    missed = progress.highest - max(point.highest for point in recent)
    has_seen_better = missed > max(abs(now.mean - start.mean) / 4, 3 * now.spread)
    ends = case.evidence.endings.latest[-20:]["true"]
    is_idle = now.spread < 1e-3 * -now.mean and len(ends) > 0 and not ends.any()
    if has_gained and (now.above(recent[0]) > 3 or not (has_seen_better or is_idle)):
        return
    if now.mean > 0 and np.isclose(
        now.mean, progress.highest, atol=(progress.highest - progress.lowest) / 20
    ):
        return  # chance often wins an easy game too, only later
    # A few first episodes can hide a real gain.
    is_low = not has_gained and now.mean < max(start.mean, (progress.lowest + progress.highest) / 2)
    # In a game of a few choices, the best play may be hardly better than chance.
    is_poor = start.above(now) > 4 or (is_low and start.length >= 5)
    epsilon = getattr(settings, "epsilon", None)
    key = "epsilon" if epsilon else "entropy" if hasattr(settings, "entropy") else "the targets for entropy"
    yield Sign(
        is_poor
        and not (epsilon and epsilon.end >= 0.01)
        and not (case.has_rivals or case.evidence.has_groups),
        f"Since step {progress.explored_at:,} the policy has hardly tried anything new, and its return stays "
        f"at {figure(now.mean)}. It began at {figure(start.mean)}; its best was {figure(progress.highest)}.",
        f"Start again with a lower learning_rate, or raise {key}. Check too that trying is not punished, in "
        f"{case.words.pays}.",
    )


def collapsed(case: Case) -> Signs:
    progress = case.evidence.progress
    best, before, recent = progress.best, progress.before_best, progress.recent[-2:]
    if not (best and before and case.wants_rewards) or case.settings.self_play:
        return
    now = max(recent, key=lambda point: point.mean)
    fall, gain = best.mean - now.mean, best.mean - before.mean
    if best.above(now) < 7 or fall < gain / 2 or fall < min(abs(best.mean), abs(now.mean)) / 3:
        return
    # Early on, a policy often gets worse before it gets better.
    had_skill = best.above(before) > 7 or (not progress.from_scratch and fall > abs(best.mean) / 2)
    yield Sign(
        had_skill and fall > 0.7 * gain and not case.has_rivals,
        f"The return fell from {figure(best.mean)} at step {best.steps:,} to {figure(recent[-1].mean)}.",
        "If the game did not change then, lower learning_rate.",
    )
