"""From the ONNX actor to the plain one. It needs no torch, so a gateway can do it for any version."""

import math
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sideline.export.plain.cells import APART, settled
from sideline.export.plain.format import DTYPES, SIDES, Graph, Header, check_graph
from sideline.export.plain.nodes import NODES
from sideline.export.plain.program import Buffer, Program
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space, Spaces


class Plain(NamedTuple):
    graph: bytes  # the same for each version of a policy
    block: bytes


def translate(actor: bytes) -> Plain:
    """Raises `SidelineError` for an actor that the format cannot hold."""
    model, program = onnx.load_model_from_string(actor), Program()
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    spaces, state_size = Spaces.from_json(metadata["spaces"]), int(metadata["state_size"])
    shapes = {f"obs_{index}": leaf.shape for index, leaf in enumerate(spaces.observation.leaves)} | {
        "mask": (sum(spaces.branches),),
        "noise": (spaces.noise_width,),
        "state": (state_size,),
        "prev_action": (spaces.action.width,),
        "prev_reward": (),
    }
    # As one buffer, so that observations which the network joins need no copy.
    starts = [0, *accumulate(map(math.prod, shapes.values()))]
    cells = program.allocate(starts[-1:])
    parts = zip(shapes.items(), np.split(cells, starts[1:-1]), strict=True)
    values = _follow(model.graph, program, {name: part.reshape(1, *shape) for (name, shape), part in parts})
    ports = {name: int(cells["at"][start]) for name, start in zip(shapes, starts, strict=False)}
    for name in ("action", "sample", "logp", "next_state"):
        ports[name] = program.contiguous(values[name]) if name in values else ports["state"]
    graph, block = _lay_out(program.buffers, ports, spaces, metadata)
    check_graph(graph)
    return Plain(graph.to_bytes(), block)


def _follow(graph: onnx.GraphProto, program: Program, inputs: Mapping[str, Array]) -> dict[str, Any]:
    """Every value of the graph, by name."""
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values |= {**inputs, "": None}  # the name of an input that is left out
    for node in graph.node:
        try:
            if node.op_type not in NODES:
                raise NotImplementedError("is not among those that it can hold")
            attributes = {each.name: _attribute(each) for each in node.attribute}
            with np.errstate(all="ignore"):
                result = NODES[node.op_type](program, *(values[name] for name in node.input), **attributes)
        except NotImplementedError as error:
            raise SidelineError(
                f"This cannot be a plain actor: the operation {node.op_type!r} {error}."
            ) from None
        values[node.output[0]] = settled(np.asarray(result))
    return values


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _lay_out(
    buffers: list[Buffer], ports: dict[str, int], spaces: Spaces, metadata: Mapping[str, str]
) -> tuple[Graph, bytes]:
    """Gives an address to each buffer that is needed: the constants first, since they are the block."""
    for_playing = _needed(buffers, [ports["action"], ports["next_state"]])
    needed = sorted(_needed(buffers, ports.values()), key=lambda number: (number not in for_playing, number))
    constants = {n: numbers for n in needed if (numbers := buffers[n].numbers) is not None}
    placed = [*constants, *(number for number in needed if number not in constants)]
    ends = [0, *accumulate(buffers[number].size for number in placed)]
    starts = dict(zip(placed, ends, strict=False)) | {0: 0}

    def moved(address: int) -> int:
        return starts[address // APART] + address % APART

    operations = [
        op._replace(out=starts[number] + op.out, a=moved(op.a), b=moved(op.b))
        for number in needed
        for op in buffers[number].operations
    ]
    observations = [
        _describe(leaf, moved(ports.pop(f"obs_{index}")))
        for index, leaf in enumerate(spaces.observation.leaves)
    ]
    text = metadata["spaces"].encode()
    text += b" " * (-len(text) % 4)
    header = Header(
        observations=len(observations),
        branches=len(spaces.branches),
        operations=len(operations),
        text_size=len(text),
        block_size=ends[len(constants)],
        memory_size=ends[-1],
        continuous=spaces.continuous,
        state_size=int(metadata["state_size"]),
        state_interval=int(metadata["state_interval"]),
        playing=sum(len(buffers[number].operations) for number in for_playing),
        **{name: moved(address) for name, address in ports.items()},
    )
    block = b"".join(np.asarray(numbers, "<f4").tobytes() for numbers in constants.values())
    return Graph(header, observations, list(spaces.branches), operations, text), block


def _describe(leaf: Space, address: int) -> list[int]:
    sides = [*leaf.shape, *[0] * (SIDES - len(leaf.shape))]
    return [address, leaf.width, DTYPES.index(leaf.column_dtype.name), leaf.to_proto().layout, *sides]


def _needed(buffers: list[Buffer], addresses: Iterable[int]) -> set[int]:
    needed = {address // APART for address in addresses}
    for number in reversed(range(len(buffers))):  # a buffer is made only from earlier ones
        if number in needed:
            needed.update(address // APART for op in buffers[number].operations for address in (op.a, op.b))
    return needed
