"""A batch's steps beside their outcomes, and how the arrays that are made of them are saved."""

import base64
import io
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from sideline.experience.segments import Segments
from sideline_client.protocol.rows import FIRST, POLICY
from sideline_client.protocol.spaces import Array, Spaces

MOST_NUMBERS = 512  # that are read of one sensor


def _to_text(array: Array) -> str:
    np.save(file := io.BytesIO(), array)
    return base64.b64encode(file.getvalue()).decode()


Saved = Annotated[
    np.ndarray[Any, Any],
    PlainValidator(lambda text: np.load(io.BytesIO(base64.b64decode(text)))),
    PlainSerializer(_to_text),
]


def own_steps(segments: Segments) -> Array:
    """The rows in which the policy chose. The next row holds the outcome of each."""
    return np.flatnonzero(segments.learn & (segments.rows.chooser == POLICY))


def places_read(width: int) -> Array:
    return np.linspace(0, width - 1, min(width, MOST_NUMBERS)).astype(int)


def _numbers(column: Array, index: Array) -> Array:
    flat = column.reshape(len(column), -1)
    is_wide = flat.shape[1] > MOST_NUMBERS
    return flat[index[:, None], places_read(flat.shape[1])] if is_wide else flat.take(index, axis=0)


class Steps(NamedTuple):
    episode: Array
    age: Array
    agent: Array
    mask: Array
    action: Array
    reward: Array
    ended: Array
    seen: Array  # each sensor's `places_read`, end to end
    seen_next: Array

    @staticmethod
    def of(segments: Segments, index: Array) -> "Steps":
        rows, after = segments.rows, index + 1
        seen, seen_next = (
            np.concatenate([_numbers(column, at) for column in rows.observations], axis=1, dtype=np.float32)
            for at in (index, after)
        )
        return Steps(
            episode=segments.episode[index],
            age=segments.age[index],
            agent=rows.agent[index],
            mask=rows.mask[index],
            action=rows.action[index],
            reward=rows.reward[after] + rows.group_reward[after],
            ended=rows.status[after] > FIRST,
            seen=seen,
            seen_next=seen_next,
        )

    def by_sensor(self, spaces: Spaces) -> list[Array]:
        """For each: [`seen` and `seen_next`, steps, numbers]."""
        ends = np.cumsum([min(leaf.width, MOST_NUMBERS) for leaf in spaces.observation.leaves])
        return np.split(np.stack([self.seen, self.seen_next]), ends[:-1], axis=2)

    @staticmethod
    def concat(parts: "list[Steps]") -> "Steps":
        return Steps(*map(np.concatenate, zip(*parts, strict=True)))


def standardized(columns: Array) -> Array:
    centred = columns - columns.mean(0, dtype=np.float64)
    return (centred / (centred.std(0) + 1e-30)).astype(np.float32)


def unexplained(features: Array, targets: Array) -> Array:
    """What least squares leaves of the targets. features: [N, F], of about unit size; targets: [N, T]."""
    gram = (features.T @ features).astype(np.float64)
    ridge = 1e-5 * len(features) * np.eye(len(gram))
    return targets - features @ np.linalg.solve(gram + ridge, features.T @ targets).astype(np.float32)
