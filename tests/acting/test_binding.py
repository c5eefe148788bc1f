import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple

from tests.rehearsal import Rehearsal


def test_bound_runs_of_any_sizes_in_any_order_give_what_plain_runs_do():
    rehearsal = Rehearsal(Tuple([Box(-1, 1, (3,)), Discrete(4)]), Discrete(2))
    rehearsal.perturb()
    actor, random = rehearsal.actor, np.random.default_rng(0)

    def inputs(size):
        return {
            "obs_0": random.random((size, 3), np.float32),
            "obs_1": random.integers(4, size=size, dtype=np.int32),
            "mask": np.ones((size, 2), np.uint8),
            "noise": actor.draw_noise(size),
        }

    for sizes in [1], [0], [2, 0, 3], [1], [50, 1], [5], *([size] for size in range(300)), [1]:
        ticks = list(map(inputs, sizes))
        bound = actor.binding.run([{name: own[name].tobytes() for name in own} for own in ticks], sizes)
        for tick, outputs in zip(ticks, bound, strict=True):
            plain = np.concatenate([each.ravel() for each in actor.run(tick, ["action", "sample", "logp"])])
            np.testing.assert_allclose(np.frombuffer(b"".join(outputs), np.float32), plain, atol=1e-5)
