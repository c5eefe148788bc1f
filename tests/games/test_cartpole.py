import gymnasium
import numpy as np

import sideline_client.games.environments  # noqa: F401  (it registers the game)


def test_the_cartpole_without_velocities_is_cartpole_with_only_its_positions_shown():
    games = [gymnasium.make(name) for name in ("CartPole-v1", "CartPoleNoVelocity-v1")]
    whole, shown = ([game.reset(seed=0), *(game.step(1) for _ in range(8))] for game in games)
    for (state, *outcome), (observation, *same) in zip(whole, shown, strict=True):
        assert np.array_equal(observation, state[[0, 2]])
        assert observation in games[1].observation_space
        assert same == outcome
