"""Our own file of recorded play. docs/imitation.md describes it, and every later release must open it."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from google.protobuf.json_format import ParseError

from sideline.experience.outside import Shown
from sideline.runs.files import write_whole
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_spaces
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Array, Spaces

SUFFIX, FORMAT = ".sldemo", 1
_COLUMNS = ("status", "reward", "group_reward", "mask", "chooser", "action")  # as in the contract's Block


class Demonstration(NamedTuple):
    behavior: str
    spaces: Spaces
    shown: Shown


def write_demonstration(path: Path, demonstration: Demonstration) -> None:
    """The file appears whole, or not at all."""
    rows, episode, age = demonstration.shown
    columns = {name: getattr(rows, name) for name in _COLUMNS} | {"episode": episode, "age": age}
    columns |= {f"obs_{index}": column for index, column in enumerate(rows.observations)}
    columns = {name: np.ascontiguousarray(column) for name, column in columns.items()}
    metadata = {
        "sideline_demonstration": str(FORMAT),
        "behavior": demonstration.behavior,
        "spaces": demonstration.spaces.to_json(),
        "sha256": _digest(columns),
    }
    write_whole(path, safetensors.numpy.save(columns, metadata))


def read_own(path: Path) -> Demonstration:
    """An error's text follows the file's name."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if (found := int(metadata["sideline_demonstration"])) > FORMAT:
                raise SidelineError(
                    f"It has format {found}, but this Sideline reads up to format {FORMAT}. Upgrade Sideline."
                )
            columns = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _digest(columns) != metadata["sha256"]:
            raise SidelineError("It is damaged: its rows are not those that were saved.")
        check_spaces(spaces := Spaces.from_json(metadata["spaces"]))
        block = pb.Block(
            agent=columns["episode"].tobytes(),
            tick=columns["age"].tobytes(),
            observations=[columns[f"obs_{i}"].tobytes() for i in range(len(spaces.observation.leaves))],
            **{name: columns[name].tobytes() for name in _COLUMNS},
        )
        rows = Codec(spaces).decode(block)
        return Demonstration(metadata["behavior"], spaces, Shown(rows, rows.agent, rows.tick))
    except safetensors.SafetensorError as error:
        raise SidelineError(f"It is cut off, or is of another format ({error}).") from None
    except KeyError as error:
        raise SidelineError(f"It is not a recording of Sideline's: it has no {error}.") from None
    except (ValueError, TypeError, ParseError) as error:
        raise SidelineError(f"It is damaged: {error}.") from None


def _digest(columns: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(columns):
        digest.update(columns[name].tobytes())
    return digest.hexdigest()
