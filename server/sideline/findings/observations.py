"""The rules for what an agent sees and does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sideline.findings.case import PATIENCE, Case, Sign, Signs, figure, named, numbered
from sideline.findings.evidence import Range, by_number
from sideline.findings.steps import places_read
from sideline.findings.trial import CHANCE
from sideline_client.protocol.spaces import Array, Space


class _Sensor(NamedTuple):
    label: str
    leaf: Space
    range: Range
    sample: Array  # [steps, `places_read`]

    @property
    def is_numbers(self) -> bool:
        return self.leaf.kind == "box" and self.leaf.layout == "flat"


def _sensors(case: Case) -> Iterator[_Sensor]:
    if case.sample:
        samples = case.sample.by_sensor(case.spaces)
        for index, leaf in enumerate(case.spaces.observation.leaves):
            label = named("camera" if leaf.is_image else "sensor", index, leaf)
            yield _Sensor(label, leaf, case.evidence.ranges[index], samples[index][0])


def constant_observation(case: Case) -> Signs:
    evidence = case.evidence
    if evidence.steps < PATIENCE / 2:
        return
    # A goal stays put for an episode, and a parameter for a lesson. A single choice needs no observation.
    had_time = evidence.begun >= 20 and not evidence.progress.has_lessons and evidence.endings.longest != 1
    advice = f"Check {case.words.observes}. If it is meant to be so, it is harmless, and can be left out."
    span = f"in {evidence.steps:,} steps"
    for sensor in _sensors(case):
        label, leaf, (low, high) = sensor.label, sensor.leaf, sensor.range.ever
        still = np.flatnonzero(low == high)
        is_sure = had_time and sensor.is_numbers
        if leaf.name == "action_mask":
            continue
        if len(still) == leaf.width and leaf.is_image:
            shown = "a blank picture" if low.min() == high.max() else "the same picture"
            check = "Check that the camera is rendered: a game that is run without graphics draws nothing."
            yield Sign(had_time, f"{label} has shown {shown} {span}.", check)
        elif len(still) == leaf.width > 1:
            yield Sign(is_sure, f"None of the {leaf.width:,} numbers of {label} has changed {span}.", advice)
        elif len(still) and not (leaf.is_image or leaf.layout == "entities"):
            values = ", ".join(dict.fromkeys(map(figure, low[still[:6]])))
            text = f"{numbered(still, label)} stayed at {values} {span}."
            yield Sign(is_sure and _stands_out(still, low, high), text, advice)
        elif frozen := _frozen(case, sensor):
            yield Sign(False, f"For each agent, {frozen} stayed the same from episode to episode.", advice)


def _stands_out(still: Array, low: Array, high: Array) -> bool:
    """Whether these are not at rest, as padding, a flag, a force or a ray is until something happens."""
    still, moving = still[~np.isin(low[still], (-1, 0, 1))], np.flatnonzero(low != high)
    if not (len(still) and len(moving)):
        return bool(len(still))
    beside = moving[np.clip(moving.searchsorted(still) + np.array([[-1], [0]]), 0, len(moving) - 1)]
    rests = (low[beside] == low[still]) | (high[beside] == low[still])
    return not rests.any() and len(low) - len(moving) <= 2


def _frozen(case: Case, sensor: _Sensor) -> str:
    """What differs only from agent to agent, as when each keeps the value that it first read."""
    assert case.sample
    _, firsts, owners = np.unique(case.sample.agent, return_index=True, return_inverse=True)
    if len(np.unique(case.sample.episode)) < 5 * len(firsts) or sensor.leaf.layout == "entities":
        return ""
    same, varies = (sensor.sample == sensor.sample[firsts][owners]).all(0), np.ptp(sensor.sample, axis=0) > 0
    if not (same & varies).any() or (sensor.leaf.is_image and not same.all()):
        return ""
    places = places_read(sensor.leaf.width)[same & varies]
    return sensor.label if sensor.leaf.is_image else numbered(places, sensor.label)


def drifting_observation(case: Case) -> Signs:
    for sensor in _sensors(case):
        bounds = sensor.range.stretches.swapaxes(0, 1)
        if (count := bounds.shape[1]) < 3 or sensor.leaf.is_image:
            continue
        for verb, (low, high) in {"grew": bounds, "fell": -bounds[::-1]}.items():
            setbacks = ((np.diff(low, axis=0) <= 0) | (np.diff(high, axis=0) <= 0)).sum(0)
            # A game that is launched again sets its clock back, once.
            places = np.flatnonzero((setbacks <= (count > 6)) & (low.max(0) > high[0]))
            if len(places):
                first, last = bounds[:, [0, -1], places[0]].mean(0)
                yield Sign(
                    count > 3 and not case.evidence.progress.has_lessons,
                    f"{numbered(places, sensor.label)} {verb} through the whole run, from about "
                    f"{figure(first)} to {figure(last)}, and no new episode set it back.",
                    "The agent keeps meeting values that it has never seen. Take it out of "
                    f"{case.words.observes}, or count it from the start of the episode.",
                )


def unscaled_observation(case: Case) -> Signs:
    if case.evidence.steps < PATIENCE / 8:
        return
    for sensor in filter(lambda sensor: sensor.leaf.kind == "box", _sensors(case)):
        recent = [*sensor.range.stretches[-2:], by_number(sensor.range.stretch, sensor.leaf)]
        low, high = np.min(recent, axis=0)[0], np.max(recent, axis=0)[1]
        size, white = np.maximum(-low, high), sensor.leaf.brightest
        if not sensor.leaf.is_image:
            yield from _out_of_scale(case, sensor, size, high - low)
        elif (share := size[0] / white) > 20 or 0 < share < 0.05:
            text = f"The brightest pixel of {sensor.label} is {figure(size[0])}, but white is {white:g}."
            yield Sign(not 0.01 < share < 1, text, "Send bytes from 0 to 255, or floats from 0 to 1.")


def _out_of_scale(case: Case, sensor: _Sensor, size: Array, reach: Array) -> Signs:
    is_normalized = sensor.is_numbers and case.settings.network.normalize
    advice = f"Scale it to about -1 to 1 in {case.words.observes}"
    advice += ", or set network.normalize to true." if sensor.is_numbers and not is_normalized else "."
    # The normaliser divides by at least 1e-4, and a float32 has seven digits.
    faint = np.flatnonzero((reach > 0) & (reach < np.maximum(1e-5 if is_normalized else 0.01, 1e-6 * size)))
    if len(faint):  # one alone is often the jitter of a physics engine
        text = (
            f"{numbered(faint, sensor.label)} moved by only {figure(reach[faint].max())}, too little to read."
        )
        yield Sign(len(faint) == len(size) > 1 and size.max() < 100 * reach.max(), text, advice)
    if is_normalized:
        yield from _drowned(case, sensor, size)
    elif size.max() >= 30:
        large = numbered(np.flatnonzero(size >= min(size.max(), 100)), sensor.label)
        text = f"{large} reached {figure(size.max())}, and this sensor is not normalised."
        yield Sign(size.max() >= 100, text, advice)


def _drowned(case: Case, sensor: _Sensor, size: Array) -> Signs:
    """A huge value that stands for "nothing" sets the scale, and the real ones all become the same."""
    places = places_read(sensor.leaf.width)
    for column in np.flatnonzero(size[places] >= 1e4)[:16]:
        values, top = np.abs(sensor.sample[:, column]), size[places[column]]
        usual = values[values < top / 1000]
        is_apart = np.mean((values >= top / 1000) & (values < top / 10)) < 0.002
        if is_apart and len(usual) > len(values) / 5 and len(np.unique(usual)) > 20:
            yield Sign(
                True,
                f"{numbered(places[[column]], sensor.label)} is usually below {figure(usual.max())}, but "
                f"jumps to {figure(top)}. Once it is normalised, its usual values all look the same.",
                f"Clamp it in {case.words.observes}.",
            )


def action_ignored(case: Case) -> Signs:
    evidence, leaves = case.evidence, case.spaces.action.leaves
    trial, start, best = evidence.trial, evidence.progress.start, evidence.progress.best
    others_work = len(trial.in_doubt) < len(trial.tallies)
    has_learned = start and best and best.above(start) > 7 and not case.has_rivals
    if trial.steps < 0.8 * PATIENCE or (has_learned and not others_work):
        return
    # Its effect could be hidden: in a picture, in a reward that nothing seen accounts for, or in a teammate.
    is_plain = case.spaces.observation.width <= 64 or others_work
    is_plain &= trial.reward_unexplained <= trial.reward_variance / 2 and evidence.rewards.count.sum() >= 100
    is_plain &= not (evidence.has_groups or case.has_rivals)
    # Or it matters in places that the agent has not come to, or so seldom that no test could show it.
    is_plain &= not (evidence.progress.is_flat or 0 < trial.leaps < 50)
    places = [(leaf, place) for leaf in leaves for place in range(leaf.width)]
    for number in trial.in_doubt:
        (leaf, place), tally = places[number], trial.tallies[number]
        label = f"{'continuous' if leaf.kind == 'box' else 'discrete'} action {place}"
        label += f" of {leaf.name!r}" if leaf.name else f" (number {number} of all)" * (number != place)
        if tally.variety >= 500:
            yield Sign(
                is_plain and tally.effect < CHANCE,
                f"In {trial.steps:,} steps, {label} changed nothing that the agent saw or earned.",
                f"Check that {case.words.acts} uses it, and that the agent can see what it does. If it has "
                "no use, remove it.",
            )
