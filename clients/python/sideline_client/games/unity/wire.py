"""Between Unity's messages and columns."""

from collections.abc import Sequence

import numpy as np

from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import Actions, ActionSpec, Behavior, Records
from sideline_client.games.unity.sensors import Sensor, read_column
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array


def read_action_spec(message: unity.Behavior) -> ActionSpec:
    if message.actions.continuous or message.actions.branch_count:
        return ActionSpec(message.actions.continuous, tuple(message.actions.branches))
    if message.old_is_continuous:
        return ActionSpec(sum(message.old_sizes[:1]), ())
    return ActionSpec(0, tuple(message.old_sizes))


def read_records(behavior: Behavior, sent: Sequence[unity.Record], float_order: ImageOrder) -> Records:
    endings = [record for record in sent if record.done]
    decisions = [record for record in sent if not record.done]
    records = endings + decisions
    return Records(
        endings=len(endings),
        agents=np.array([record.agent for record in records], np.int64),
        interrupted=np.array([record.interrupted for record in endings], np.bool_),
        rewards=np.array([record.reward for record in records], np.float32),
        observations=[
            read_sensor(behavior.name, sensor, records, float_order) for sensor in behavior.sensors
        ],
        forbidden=read_masks(decisions, sum(behavior.spec.branches)),
        groups=np.array([record.group for record in records], np.int32),
        group_rewards=np.array([record.group_reward for record in records], np.float32),
    )


def read_sensor(
    behavior: str, sensor: Sensor, records: Sequence[unity.Record], float_order: ImageOrder
) -> Array:
    try:
        return read_column(sensor, [record.observations[sensor.index] for record in records], float_order)
    except IndexError:
        fault = "is missing from some agents. The agents of a behavior need like sensors."
    except SidelineError as error:
        fault = str(error)
    raise SidelineError(f"Behavior {behavior!r}: {sensor} {fault}")


def read_masks(decisions: Sequence[unity.Record], choices: int) -> Array | None:
    """An agent's mask is empty until it first forbids something. Like Unity's trainer, skip any misfit."""
    masks = [record.forbidden for record in decisions] if choices else []
    if not any(masks):
        return None
    data = b"".join(mask if len(mask) == choices else bytes(choices) for mask in masks)
    return np.frombuffer(data, np.uint8).reshape(-1, choices) != 0


def write_actions(actions: Actions, message: unity.TrainerStep.Actions) -> None:
    """Fills the old field and the new ones, so that every version finds what it reads."""
    old = actions.continuous if actions.continuous.size else actions.discrete.astype(np.float32)
    add = message.actions.add
    for continuous, discrete, values in zip(
        _rows(actions.continuous), actions.discrete.tolist(), _rows(old), strict=True
    ):
        add(continuous=continuous, discrete=discrete, old_values=values)


def _rows(column: Array) -> list[bytes]:
    data, size = column.tobytes(), column.shape[1] * column.itemsize
    return [data[row * size : (row + 1) * size] for row in range(len(column))]
