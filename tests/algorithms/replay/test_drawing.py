"""What comes out of a replay is what was played, however the rows were batched and whatever has gone."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from sideline.algorithms.replay.drawing import BLOCK, draw
from sideline.models.batch import Batch
from sideline_client import Space, Status
from tests.models.test_parity import ACTIONS, MEMORIES, VECTOR, play_at_random
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

SMALL = {"batch_size": 8, "minibatch_size": 64, "warmup": 0, "network": {"hidden": [16]}}
LSTM = {"kind": "lstm", "size": 8, "sequence_length": 4}


def store(rehearsal):
    """Move the steps that are ready into the replay, without learning from them."""
    if segments := rehearsal.take():
        rehearsal.algorithm.replay.add(segments, Batch.of(segments, rehearsal.network.layout))
    return segments


def play_numbered(rehearsal, ticks, observe=lambda numbers: numbers[-1:]):
    """Every row has a number of its own, which is also its reward. An observation is made from its
    episode's numbers so far. After each tick, yields each number's episode: a list of numbers, and its end.
    """
    random, playing, episodes = np.random.default_rng(0), {}, {}
    for _ in range(ticks):
        agents, status, numbers = random.permutation(5)[:3].tolist(), [], []
        for agent in agents:
            ending = random.choice(
                [Status.RUNNING, Status.TERMINATED, Status.TRUNCATED], p=[0.88, 0.06, 0.06]
            )
            status.append(ending if agent in playing else Status.FIRST)
            episode = episodes[len(episodes)] = playing.setdefault(agent, {"numbers": []})
            episode["numbers"].append(len(episodes) - 1)
            episode["status"] = status[-1]
            numbers.append(episode["numbers"])
            if status[-1] > Status.FIRST:
                del playing[agent]
        rehearsal.step(agents, status, [own[-1] for own in numbers], np.array(list(map(observe, numbers))))
        store(rehearsal)
        yield episodes


@pytest.mark.parametrize("memory", [{}, LSTM, LSTM | {"sequence_length": 1}])
@pytest.mark.parametrize("rows", [37, 10_000])
def test_a_step_comes_with_its_own_episodes_rewards_and_outcome(rows, memory):
    settings = {"gamma": 0.5, "n_step": 3, "replay": {"rows": rows}, "memory": memory}
    rehearsal = Rehearsal(NUMBER, Discrete(2), "dqn", **SMALL, **settings)
    reaches = defaultdict(int)
    for episodes in play_numbered(rehearsal, 150):
        for minibatch in rehearsal.algorithm.replay.minibatches():
            seen = minibatch.batch.observations[0][:, 0].long()
            columns = seen[minibatch.steps], seen[minibatch.outcomes], minibatch.rewards, minibatch.discounts
            for step, outcome, reward, discount in zip(*(column.tolist() for column in columns), strict=True):
                numbers, status = episodes[step].values()
                path = numbers[numbers.index(step) + 1 : numbers.index(outcome) + 1]
                assert reward == sum(number * 0.5**i for i, number in enumerate(path))
                ended = outcome == numbers[-1] and status == Status.TERMINATED
                assert discount == (0 if ended else 0.5 ** len(path))
                reaches[step] = max(reaches[step], len(path))
    assert set(reaches.values()) == {1, 2, 3}
    if rows > len(episodes):  # with time, every step reaches across the edge of the batch that it came in
        early = [step for step in reaches if step < 100 and step in episodes[step]["numbers"][:-3]]
        assert np.mean([reaches[step] == 3 for step in early]) > 0.95
        held = rehearsal.algorithm.replay.ring.columns["observation_0"][
            : len(rehearsal.algorithm.replay.ring)
        ]
        assert len(np.unique(held)) == len(held) > 400


def stacker(layout, frames, colours):
    """Makes a stack of the last frames, each of which spells its row's number."""

    def observe(numbers):
        image = np.zeros((frames * colours, 20, 20), np.uint8)
        for channel, number in enumerate(np.repeat(([numbers[0]] * frames + numbers)[-frames:], colours)):
            image[channel, 0, :3] = number % 256, number // 256, channel % colours
        return image if layout == "image_chw" else image.transpose(1, 2, 0)

    return observe


@pytest.mark.parametrize("budget", [60_000, 10_000_000])
@pytest.mark.parametrize(
    ("layout", "frames", "colours"), [("image_chw", 4, 1), ("image_hwc", 2, 3), ("image_hwc", 1, 3)]
)
def test_images_come_back_whole_within_the_budget_and_a_frame_is_held_once(layout, frames, colours, budget):
    observe = stacker(layout, frames, colours)
    space = Space("box", observe([0]).shape, dtype="uint8", layout=layout)
    rehearsal = Rehearsal(
        space, Discrete(2), "dqn", **SMALL, replay={"bytes": budget}, n_step=1, replay_ratio=4
    )
    replay, checked = rehearsal.algorithm.replay, 0
    for episodes in play_numbered(rehearsal, 150, observe):
        for minibatch in replay.minibatches():
            (images,) = minibatch.batch.observations
            assert images.dtype == torch.uint8
            for step, outcome, number in zip(
                minibatch.steps, minibatch.outcomes, minibatch.rewards, strict=True
            ):
                numbers = episodes[int(number)]["numbers"]
                before = numbers[: numbers.index(int(number))]
                assert np.array_equal(images[step], observe(before))
                assert np.array_equal(images[outcome], observe([*before, int(number)]))
                checked += 1
    assert checked > 1000
    store = replay.ring.stores["observation_0"]
    assert sum(array.nbytes for array in [store.items, *replay.ring.columns.values()]) <= budget
    if budget > 60_000:
        firsts = np.count_nonzero(replay.ring.columns["started"][: len(replay.ring)] == 0)
        assert store.count == colours * (len(replay.ring) + firsts * (frames - 1))
    else:
        assert store.oldest > 0


@pytest.mark.parametrize("burn_in", [True, False])
@pytest.mark.parametrize(("algo", "action"), [("dqn", "branches"), ("sac", "hybrid")])
def test_a_replayed_sequence_gives_the_log_probabilities_that_the_actor_logged(algo, action, burn_in):
    settings = {"memory": MEMORIES["lstm+previous"], "burn_in": burn_in, "replay": {"rows": 120}}
    rehearsal = Rehearsal(VECTOR, ACTIONS[action], algo, **SMALL | {"replay_ratio": 4}, **settings)
    rehearsal.perturb()
    network, random, playing, logged, longest = rehearsal.network, np.random.default_rng(0), set(), {}, 0
    for _ in range(8):
        play_at_random(rehearsal, 10, playing, random)
        if (segments := store(rehearsal)) is None:
            continue
        rows = segments.rows
        own = (rows.chooser == 0) & rows.is_step
        logged |= dict(zip(rows.observations[0][own, 0].tolist(), rows.logp[own].tolist(), strict=True))
        for minibatch in rehearsal.algorithm.replay.minibatches():
            batch, (steps, hidden, _) = minibatch.batch, minibatch.read(network)[0]
            policy = network.head.distribution(network.head(hidden), batch.mask[steps])
            found = dict(
                zip(
                    batch.observations[0][steps, 0].tolist(),
                    policy.log_prob(batch.sample[steps]).tolist(),
                    strict=True,
                )
            )
            keys = found.keys() & logged.keys()
            assert [found[key] for key in keys] == pytest.approx([logged[key] for key in keys], abs=1e-3)
            assert len(keys) > len(found) / 2
            longest = max(longest, minibatch.sequences.index.shape[1] - rehearsal.settings.n_step)
    assert longest == (8 if burn_in else 4)


def test_steps_are_drawn_by_their_errors_and_weighted_against_that():
    settings = {"priority": 0.5, "priority_correction": 1, "minibatch_size": 1000, "replay_ratio": 5000}
    rehearsal = Rehearsal(NUMBER, Discrete(2), "dqn", **SMALL | settings | {"batch_size": 2})
    for status in (Status.FIRST, Status.TERMINATED):
        rehearsal.step([0, 1], [status] * 2, [1, 9], np.zeros((2, 1)))
    store(rehearsal)
    replay = rehearsal.algorithm.replay
    both = replay.minibatch(np.flatnonzero(replay.ring.priorities), np.ones(2))
    replay.prioritize(both, -both.rewards)
    minibatches = list(replay.minibatches())
    large = torch.cat([minibatch.rewards for minibatch in minibatches]) == 9
    weights = torch.cat([minibatch.weights for minibatch in minibatches])
    assert large.float().mean() == pytest.approx(0.75, abs=0.02)
    assert weights[large].sum() / weights.sum() == pytest.approx(0.5, abs=0.02)


def test_slots_are_drawn_in_proportion_within_a_block_and_across_blocks_and_never_at_priority_zero():
    priorities, slots = np.zeros(3 * BLOCK + 2, np.float32), [1, BLOCK - 1, 2 * BLOCK, 3 * BLOCK + 1]
    priorities[slots] = 1, 2, 3, 4
    drawn, times = np.unique(draw(priorities, 20_000, np.random.default_rng(0)), return_counts=True)
    assert drawn.tolist() == slots
    assert times / 20_000 == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.015)
