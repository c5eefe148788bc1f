"""Writes clients/vectors: small plain actors, what ONNX Runtime computes for them, and damaged files."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from sideline.algorithms.assembly import assemble
from sideline.config.algorithms import SETTINGS
from sideline.export.actor import actor_graph, actor_weights
from sideline.export.plain.format import Kind, read_graph
from sideline.export.plain.translating import translate
from sideline.export.verifying import random_inputs
from sideline.models import encoders, sensors
from sideline.models.network import Network
from sideline_client.acting.actor import Actor
from sideline_client.protocol.spaces import Array, Space, Spaces

FOLDER = Path(__file__).resolve().parents[1] / "clients" / "vectors"
STEPS = 4

VECTOR, ENTITIES = Space("box", (5,)), Space("box", (4, 3), layout="entities")
CHOICE, MOVE = Space("discrete", sizes=(4,), starts=(-1,)), Space("box", (2,), low=(-2, 0), high=(2, 9))
BRANCHES = Space("multi_discrete", (3,), sizes=(3, 2, 4))
HYBRID = Space("tuple", parts=(CHOICE, MOVE, Space("discrete", sizes=(2,))))
MIXED = Space("tuple", parts=(CHOICE, VECTOR, Space("multi_binary", (3,))))
CAMERA = Space("box", (20, 22, 3), dtype="uint8", layout="image_hwc")
GRID = Space("box", (2, 15, 16), layout="image_chw")
RECALL = {"size": 8, "window": 3, "heads": 2, "prev_action": True, "prev_reward": True}

ACTORS: dict[str, tuple[Space, Space, dict[str, Any]]] = {
    "discrete": (VECTOR, CHOICE, {}),
    "continuous": (VECTOR, MOVE, {"network": {"hidden": [13, 7], "activation": "swish"}}),
    "minimum": (VECTOR, MOVE, {}),
    "hybrid": (MIXED, HYBRID, {"network": {"hidden": [9], "activation": "relu"}}),
    "dqn": (VECTOR, BRANCHES, {"algo": "dqn"}),
    "sac": (VECTOR, HYBRID, {"algo": "sac"}),
    "lstm": (VECTOR, HYBRID, {"memory": {"kind": "lstm", **RECALL}}),
    "attention": (VECTOR, BRANCHES, {"memory": {"kind": "attention", **RECALL}}),
    "camera": (CAMERA, CHOICE, {"network": {"encoder_size": 8, "encoder_activation": "leaky_relu"}}),
    "resnet": (GRID, MOVE, {"network": {"encoder": "resnet", "encoder_size": 8}}),
    "entities": (ENTITIES, CHOICE, {}),
    "joint-entities": (Space("tuple", parts=(VECTOR, ENTITIES)), MOVE, {"network": {"entities": "joint"}}),
}


class Lesser(torch.nn.Module):
    """A built-in network's minimum nearly always becomes part of a scale, so the vectors would have none."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.minimum(x, x * x)


def random_network(observation: Space, action: Space, settings: dict[str, Any]) -> Network:
    """Every weight of it matters."""
    settings = {"algo": "ppo"} | settings | {"network": {"hidden": [8]} | settings.get("network", {})}
    torch.manual_seed(0)
    network = assemble(
        Spaces(observation, action), SETTINGS[settings["algo"]].model_validate(settings)
    ).network
    for name, tensor in network.state_dict().items():
        if name.endswith(("epsilon", "deviation")):
            tensor.uniform_(0.3, 0.9)
        else:
            tensor.add_(torch.randn_like(tensor) * 0.5 / (tensor[0].numel() ** 0.5))
    return network


def cases(network: Network, actor: Actor, agents: int) -> Iterator[tuple[dict[str, Array], dict[str, Array]]]:
    """The inputs and outputs of the first steps of an episode."""
    random, names = np.random.default_rng(0), ["action", "sample", "logp", "next_state"]
    names = names if network.state_size else names[:-1]
    state, played = (np.zeros((agents, size), "f4") for size in (network.state_size, network.layout.width))
    for _ in range(STEPS):
        given = random_inputs(network, agents, random)
        inputs = dict(zip(actor.observation_names, given.observations, strict=True)) | {
            "mask": given.mask.astype(np.uint8),
            "noise": actor.draw_noise(agents),
            "state": state,
            "prev_action": played,
            "prev_reward": given.reward,
        }
        outputs = dict(zip(names, actor.run(inputs, names), strict=True))
        yield inputs, outputs
        state, played = outputs.get("next_state", state), outputs["action"]


def damaged(small: bytes, camera: bytes) -> dict[str, bytes]:
    """Each has one fault."""
    graph = read_graph(small)
    header, (address, count, *rest) = graph.header, graph.observations[0]

    def regraphed(data: bytes, **changes: Any) -> bytes:
        changed = read_graph(data)._replace(**changes).to_bytes()
        return changed + data[len(changed) :]

    def headed(**changes: int) -> bytes:
        return regraphed(small, header=header._replace(**changes))

    def with_first(of: Kind, data: bytes = small, **changes: int) -> bytes:
        operations = read_graph(data).operations
        index = [op.kind for op in operations].index(of)
        operations[index] = operations[index]._replace(**changes)
        return regraphed(data, operations=operations)

    return {
        "empty": b"",
        "half-a-header": small[:40],
        "wrong-magic": b"ONNX" + small[4:],
        "newer-format": small[:4] + b"\2" + small[5:],
        "block-cut-short": small[:-4],
        "a-byte-too-long": small + b"\0",
        "negative-count": headed(observations=-1),
        "millions-of-operations": headed(operations=1 << 26),
        "huge-memory": headed(memory_size=(1 << 31) - 1),
        "memory-too-small": headed(memory_size=header.memory_size - 1),
        "plays-too-many": headed(playing=header.operations + 1),
        "input-in-the-block": headed(noise=0),
        "input-beyond-memory": headed(mask=header.memory_size - 1),
        "output-beyond-memory": headed(logp=header.memory_size),
        "branch-with-no-choice": regraphed(small, branches=[0]),
        "count-unlike-shape": regraphed(small, observations=[[address, count - 1, *rest]]),
        "unknown-kind": with_first(Kind.DENSE, kind=15),
        "unknown-function": with_first(Kind.DENSE, function=13),
        "no-rows": with_first(Kind.DENSE, rows=0),
        "negative-step": with_first(Kind.ADD, a_step=-1),
        "writes-the-block": with_first(Kind.DENSE, out=0),
        "writes-beyond-memory": with_first(Kind.DENSE, out=header.memory_size - 1),
        "size-overflows-32-bits": with_first(Kind.ADD, rows=1 << 16, columns=1 << 16),
        "reads-a-beyond-memory": with_first(Kind.ADD, a_step=1 << 26),
        "reads-b-beyond-memory": with_first(Kind.ADD, b=header.memory_size - 1),
        "picks-beyond-memory": with_first(Kind.PICK, depth=header.memory_size),
        "dense-beyond-the-block": with_first(Kind.DENSE, b=header.block_size - 1),
        "dense-with-other-steps": with_first(Kind.DENSE, a_step=0),
        "scale-with-other-steps": with_first(Kind.SCALE, b_row=4),
        "argmax-of-two-columns": with_first(Kind.ARGMAX, columns=2),
        "endless-work": with_first(Kind.MULTIPLY, camera, kind=Kind.PRODUCT, depth=1 << 26, a_step=0),
        "windows-with-no-stride": with_first(Kind.WINDOWS, camera, b_row=0),
        "windows-unlike-rows": with_first(Kind.WINDOWS, camera, b_row=1),
        "windows-beyond-memory": with_first(
            Kind.WINDOWS, camera, a=read_graph(camera).header.memory_size - 1
        ),
    }


def write_vectors(folder: Path) -> None:
    narrow = {
        "small": encoders.Encoder((encoders.Convolution(3, 4, 3), encoders.Convolution(5, 3, 2)), 8),
        "resnet": encoders.Encoder((encoders.ResidualStage(3, 3, 2), encoders.ResidualStage(4, 3, 2)), 8),
    }
    shutil.rmtree(folder / "damaged", ignore_errors=True)
    (folder / "damaged").mkdir(parents=True)
    files = {}
    with (  # at their true widths these would take megabytes
        patch.dict(encoders.ENCODERS, narrow),
        patch.object(sensors.Entities, "size", 8),
        patch.object(sensors.JointEntities, "size", 8),
    ):
        for name, recipe in ACTORS.items():
            network = random_network(*recipe)
            if name == "minimum":
                network.torso.add_module("lesser", Lesser())
            model = actor_graph(network) + actor_weights(network)
            files[name] = b"".join(translate(model))
            steps = cases(network, Actor(model, seed=0), agents=1 if recipe[0].is_image else 3)
            rows = [np.hstack([x.reshape(len(x), -1) for x in (i | o).values()]) for i, o in steps]
            (folder / f"{name}.plain").write_bytes(files[name])
            (folder / f"{name}.cases").write_bytes(np.array(rows, "<f4").tobytes())
    for name, data in damaged(files["discrete"], files["camera"]).items():
        (folder / "damaged" / f"{name}.plain").write_bytes(data)


if __name__ == "__main__":
    write_vectors(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
