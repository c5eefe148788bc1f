"""From a path in the config to checked rows."""

from pathlib import Path

import numpy as np

from sideline.demonstrations import format, unity
from sideline.demonstrations.format import Demonstration
from sideline.experience.outside import Shown
from sideline_client.games.options import ImageOrder
from sideline_client.protocol.checks import check_rows
from sideline_client.protocol.errors import Mismatch, SidelineError
from sideline_client.protocol.spaces import Spaces


def demonstration_files(path: Path) -> list[Path]:
    """The file itself, or the recordings that are directly in a folder.

    Hidden ones are left out: beside each file that it copies to some disks, macOS puts a `._` of that name.
    """
    try:
        if not path.is_dir():
            return [path]
        shown = [file for file in path.iterdir() if not file.name.startswith(".")]
    except OSError as error:
        raise SidelineError(f"Cannot read the demonstrations in {path}: {error.strerror}.") from None
    return sorted(file for file in shown if file.suffix in (format.SUFFIX, unity.SUFFIX))


def read_demonstrations(
    path: Path, spaces: Spaces | None = None, image_order: ImageOrder = ImageOrder.AUTO
) -> Demonstration:
    """All that a file or a folder holds, as one. Each file must have these `spaces`, or else the first's."""
    if not (files := demonstration_files(path)):
        raise SidelineError(
            f"The folder {path} has no demonstration: no {unity.SUFFIX} or {format.SUFFIX} file."
        )
    owner = "the game" if spaces else str(files[0])
    read, parts, episodes = [_read(file, image_order) for file in files], [], 0
    spaces = spaces or read[0].spaces
    for file, (_, own, shown) in zip(files, read, strict=True):
        if difference := own.difference(spaces):
            raise Mismatch(
                f"The demonstration {file} has {difference[0]}, but {owner} has {difference[1]}.\n"
                "Record it again, or undo the change to the game."
            )
        numbers, episode = np.unique(shown.episode, return_inverse=True)
        parts.append(shown._replace(episode=episodes + episode))
        episodes += len(numbers)
    if not (shown := Shown.concat(parts)).segments().steps:
        raise SidelineError(f"The demonstration {path} has no step whose outcome is known.")
    return Demonstration(read[0].behavior, spaces, shown)


def _read(file: Path, image_order: ImageOrder) -> Demonstration:
    try:
        file.open("rb").close()  # for the system's own words, if it cannot be opened
        found = unity.read_unity(file, image_order) if file.suffix == unity.SUFFIX else format.read_own(file)
        if not found.shown.rows.size:
            raise SidelineError("It has no rows.")
        check_rows(found.shown.rows, found.spaces, logged=True)
    except OSError as error:
        raise SidelineError(f"Cannot read the demonstration {file}: {error.strerror}.") from None
    except SidelineError as error:
        raise SidelineError(f"Cannot use the demonstration {file}. {error}") from None
    return found
