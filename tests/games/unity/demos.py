"""Reads recordings made by real Unity games. Run under mlagents-envs, it saves what that decodes of them."""

import sys
from pathlib import Path

import numpy as np

from sideline_client.games.unity import communicator_pb2 as unity

BEHAVIOR_OFFSET = 33


def read_demo(path):
    """The behavior's description and its records, as the bytes that Unity wrote."""
    data = path.read_bytes()
    header, _ = _delimited(data, 0)
    # The number of records is the header's field 3, after a version and a name.
    _, at = _delimited(header, 3) if header[2] == 0x12 else (None, 2)
    count, _ = _varint(header, at + 1)
    behavior, at = _delimited(data, BEHAVIOR_OFFSET)
    records = []
    for _ in range(count):
        pair, at = _delimited(data, at)
        records.append(_delimited(pair, 1)[0])  # its field 1; the action follows
    return behavior, records


def _delimited(data, at):
    length, at = _varint(data, at)
    return data[at : at + length], at + length


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def decode_with_mlagents(path):
    """Columns by name, for the records in order. A sensor that it cannot decode is left out."""
    from mlagents_envs import rpc_utils
    from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
    from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
    from mlagents_envs.exception import UnityObservationException

    behavior, sent = read_demo(path)
    assert unity.Behavior.FromString(behavior).name  # both sets of stubs fit in one process
    records = [AgentInfoProto.FromString(record) for record in sent]
    spec = rpc_utils.behavior_spec_from_proto(BrainParametersProto.FromString(behavior), records[0])
    try:
        steps = [rpc_utils.steps_from_proto([record], spec) for record in records]
    except UnityObservationException:
        return {}
    rows = [ending if len(ending) else decision for decision, ending in steps]
    columns = {f"sensor {i}": np.concatenate([row.obs[i] for row in rows]) for i in range(len(rows[0].obs))}
    columns["rewards"] = np.concatenate([row.reward for row in rows])
    if spec.action_spec.discrete_branches:
        columns["forbidden"] = np.concatenate([np.hstack(step.action_mask) for step, _ in steps if len(step)])
    return columns


if __name__ == "__main__":
    for demo in Path(sys.argv[1]).glob("*.demo"):
        np.savez(Path(sys.argv[2], demo.stem), **decode_with_mlagents(demo))
