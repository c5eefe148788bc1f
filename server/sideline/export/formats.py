"""The formats, and writing a policy in one. To add a format, write its module and give it a line here."""

import copy
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from sideline.export import godot, greedy, unity
from sideline.export.plain.exporting import build_plain, load_plain
from sideline.export.plain.format import MAGIC
from sideline.export.verifying import Play, verify_export
from sideline.models.network import Network
from sideline.runs.files import move_aside, write_whole
from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, RECORD, Checkpoint
from sideline_client.policy import Policy
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

_SIGNATURE = b"network.head."  # in every release, every format but `plain` keeps the names of the weights


class Format(NamedTuple):
    build: Callable[[Network], bytes]
    """May change the network. Raises `SidelineError` for one that the format cannot hold."""
    load: Callable[[bytes, Network], Play]
    """Runs the bytes as their user would. It reads the network only for its spaces and sizes."""
    is_engine: bool = False
    """The format bears the name of the engine that loads it, as in the contract's `Declare`."""
    note: Callable[[Network], str] | None = None
    """What a user must know before loading the file."""


def _unity(barracuda: bool) -> Format:
    return Format(
        partial(unity.build_unity, barracuda=barracuda),
        partial(unity.load_unity, barracuda=barracuda),
        is_engine=True,
        note=partial(unity.packages, barracuda=barracuda),
    )


FORMATS = {
    "onnx": Format(greedy.build_onnx, greedy.load_onnx),
    "unity": _unity(barracuda=False),
    "unity-barracuda": _unity(barracuda=True),
    "godot": Format(godot.build_godot, godot.load_godot, is_engine=True),
    "torch": Format(greedy.build_torch, greedy.load_torch),
    "plain": Format(build_plain, load_plain),
}


def write_export(network: Network, checkpoint: Checkpoint, format_name: str, path: Path) -> str:
    """`network` has the checkpoint's weights. The file appears whole, and only if it chooses alike.

    Returns the format's note for the user, or nothing.
    """
    if (path.parent / RECORD).exists():
        raise SidelineError(
            f"{path} is inside a checkpoint, which must stay as it was saved. Choose another."
        )
    network, (build, load, _, note) = copy.deepcopy(network).cpu(), FORMATS[format_name]
    _round_bounds_inward(network)
    data = build(network)
    verify_export(load(data, network), Policy(Actor(checkpoint.read(ACTOR))), network)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and (old := path.read_bytes()) and not (_SIGNATURE in old or old.startswith(MAGIC)):
            log.warning("%s is not Sideline's, so it is now in %s", path, move_aside([path]))
        write_whole(path, data)
    except OSError as error:
        raise SidelineError(f"Cannot write {path}: {error.strerror}.") from None
    return note(network) if note else ""


def _round_bounds_inward(network: Network) -> None:
    """The float32 nearest to a bound such as 0.1 is beyond it. A client clips again; a file's user won't."""
    layout, spaces = network.layout, network.spaces
    inner = spaces.action_batch(torch.stack([layout.low, layout.high]).numpy())
    layout.low, layout.high = map(torch.tensor, spaces.action_column(inner, rows=2))
