"""A line of metrics under the names that mlagents-learn gives TensorBoard, so that both draw in one chart."""

from collections.abc import Mapping

_TAGS = {
    "episode_return_mean": "Environment/Cumulative Reward",
    "episode_length_mean": "Environment/Episode Length",
    "policy_loss": "Losses/Policy Loss",
    "value_loss": "Losses/Value Loss",
    "entropy": "Policy/Entropy",
    "learning_rate": "Policy/Learning Rate",
    "value_mean": "Policy/Extrinsic Value Estimate",
    "elo": "Self-play/ELO",
}
_FOLDERS = {"lesson": "Environment/Lesson Number/", "game": ""}


def as_in_mlagents(scalars: Mapping[str, float]) -> dict[str, float]:
    tagged = {}
    for name, value in scalars.items():
        folder, _, rest = name.partition("/")
        if name in _TAGS:
            # Its PPO, unlike its SAC, shows only the size of this loss.
            tagged[_TAGS[name]] = abs(value) if name == "policy_loss" and "kl" in scalars else value
        elif folder in _FOLDERS and rest:
            tagged[_FOLDERS[folder] + rest] = value
    return tagged
