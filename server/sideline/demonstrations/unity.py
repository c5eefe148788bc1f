"""The .demo files of ML-Agents' Demonstration Recorder. They get the spaces that the bridge would give."""

import io
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message

from sideline.demonstrations.format import Demonstration
from sideline.experience.outside import Shown
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import allowed_choices, spaces_of, split_name
from sideline_client.games.unity.sensors import Sensor, find_sensors
from sideline_client.games.unity.wire import read_action_spec, read_masks, read_sensor
from sideline_client.protocol.checks import check_spaces
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, OUTSIDE, RUNNING, TERMINATED, TRUNCATED, Codec
from sideline_client.protocol.spaces import Array

log = logging.getLogger("sideline")

SUFFIX = ".demo"
VERSIONS = (0, 1)
BEHAVIOR_OFFSET = 33
_ACTUATORS = "Unity's recorder leaves out those of actuator components."

M = TypeVar("M", bound=Message)


def read_unity(path: Path, image_order: ImageOrder = ImageOrder.AUTO) -> Demonstration:
    """An error's text follows the file's name."""
    behavior, pairs = _parse(io.BytesIO(path.read_bytes()))
    name, spec = split_name(behavior.name)[0], read_action_spec(behavior)
    sensors = find_sensors(pairs[0].record, package_major=0)  # version 3 says which side has the channels
    if not spec.continuous and not spec.branches:
        raise SidelineError(f"It describes no actions. {_ACTUATORS}")
    if image_order == ImageOrder.AUTO:
        _warn_of_unknown_order(path, sensors)
    check_spaces(spaces := spaces_of(name, sensors, spec))

    source, status, played = _rows(pairs)
    records = [pairs[index].record for index in source]
    begins = np.append(True, status[:-1] > FIRST)
    rows = Codec(spaces).blank(len(records))
    action = np.zeros(rows.action.shape, np.float32)
    for row in np.flatnonzero(played >= 0):
        action[row] = _numbers(pairs[played[row]].action, spaces.action.width, played[row])
    forbidden = read_masks(records, sum(spec.branches))
    episode = np.cumsum(begins) - 1
    rows = rows._replace(
        agent=episode,
        status=np.where(begins & (status == RUNNING), FIRST, status).astype(np.uint8),
        reward=np.array([record.reward for record in records], np.float32),
        group_reward=np.array([record.group_reward for record in records], np.float32),
        mask=rows.mask if forbidden is None else allowed_choices(forbidden, spec.branches).astype(np.uint8),
        chooser=np.full(rows.size, OUTSIDE, np.uint8),
        action=action,
        observations=tuple(read_sensor(name, sensor, records, image_order) for sensor in sensors),
    )
    age = np.arange(rows.size) - np.flatnonzero(begins)[episode]
    return Demonstration(name, spaces, Shown(rows, episode, age))


def _warn_of_unknown_order(path: Path, sensors: Sequence[Sensor]) -> None:
    for sensor in sensors:
        if sensor.channels_first and sensor.space.dtype == "float32" and sensor.shape[0] > 1:
            log.warning(
                "%s has uncompressed images in %s, and does not say which ML-Agents wrote them. They are "
                "read as 3.0 and 4.0.0 write them. Set game.image_order: chw for a later one, or else hwc.",
                *(path, sensor),
            )


def _rows(pairs: Sequence[unity.DemoPair]) -> tuple[Array, Array, Array]:
    """For each row: the pair that has its observation, its status, and the pair that has its action or -1.

    Unity writes with each observation the action that came before it. Files that were converted from the
    first format differ, and are known by their last pair, which has no action: each observation has its own,
    and the one that is marked done is also the next episode's first.
    """
    status = np.array(
        [(TRUNCATED if pair.record.interrupted else TERMINATED) * pair.record.done for pair in pairs]
    )
    source, converted = np.arange(len(pairs)), not pairs[-1].action.ByteSize()
    if converted:
        source = np.repeat(source, 1 + (status != RUNNING))
        status = np.where(np.diff(source, prepend=-1), status[source], RUNNING)
    has_action = (status == RUNNING) & (source < len(pairs) - 1)
    return source, status, np.where(has_action, source + (not converted), -1)


def _numbers(action: unity.Action, width: int, index: int) -> Array:
    data = action.continuous + np.array(action.discrete, np.float32).tobytes() or action.old_values
    if len(data) != 4 * width:
        raise SidelineError(
            f"Record {index} has an action of {len(data) / 4:.12g} numbers, but expected {width}."
            + (f" {_ACTUATORS}" if len(data) > 4 * width else "")
        )
    return np.frombuffer(data, np.float32)


def _parse(file: io.BytesIO) -> tuple[unity.Behavior, list[unity.DemoPair]]:
    """Stops by the header's count, since stray bytes may follow. An unclosed file has no count."""
    pairs: list[unity.DemoPair] = []
    count = 0
    try:
        header = _next(file, unity.DemoHeader)
        if header.version not in VERSIONS:
            raise SidelineError(f"It has version {header.version} of Unity's format, but expected 0 or 1.")
        count = header.records
        file.seek(BEHAVIOR_OFFSET)
        behavior = _next(file, unity.Behavior)
        with suppress(EOFError, DecodeError):  # where Unity crashed, or the stray bytes of an empty recording
            while not count and (pair := _next(file, unity.DemoPair)).record.observations:
                pairs.append(pair)
        while len(pairs) < count:
            pairs.append(_next(file, unity.DemoPair))
    except (EOFError, DecodeError) as error:
        fault = "cut off" if isinstance(error, EOFError) else "damaged"
        if count <= 0:
            raise SidelineError(f"It is {fault}, or is not a recording of Unity's.") from None
        raise SidelineError(f"It is {fault} after {len(pairs):,} of its {count:,} records.") from None
    if not pairs:
        raise SidelineError("It has no records, or is not a recording of Unity's.")
    return behavior, pairs


def _next(file: io.BytesIO, kind: type[M]) -> M:
    """A message that follows its length, which is a varint."""
    length = 0
    for shift in range(0, 35, 7):
        if not (byte := file.read(1)):
            raise EOFError
        length |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    if len(data := file.read(length)) < length:
        raise EOFError
    return kind.FromString(data)
