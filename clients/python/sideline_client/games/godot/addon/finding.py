"""Telling a project or a build that has the addon from any other game, and the command that runs it."""

import logging
import mmap
import subprocess
from contextlib import suppress
from pathlib import Path

from sideline_client.games.builds import expand, fate_of, find_program
from sideline_client.games.godot.projects import PROJECT_FILE, project_command
from sideline_client.games.options import EngineName, GameOptions
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

ADDON = "addons/sideline/"
CLASS_CACHE = ".godot/global_script_class_cache.cfg"
SCENE_SUFFIXES = (".tscn", ".scn")


def is_for_addon(options: GameOptions) -> bool:
    """In a game that has godot_rl_agents too, `--engine godot` chooses that."""
    if not options.game or options.engine == EngineName.UNITY or not _has(options.game, ADDON):
        return False
    return not (options.engine and _has(options.game, "addons/godot_rl_agents/"))


def _has(game: str, folder: str) -> bool:
    """A build's pack lists its files by path, and lies beside the program, in it, or in its bundle."""
    try:
        if project := _project_of(expand(game)):
            return (project / folder).is_dir()
        program = find_program(game)
    except (OSError, SidelineError):  # which launching it will meet again, and explain
        return False
    packs = [program.with_suffix(".pck"), program.parent.parent / "Resources" / f"{program.name}.pck"]
    return any(_holds(path, folder.encode()) for path in [*packs, program])


def game_command(game: str) -> list[str]:
    path = expand(game)
    if not (project := _project_of(path)):
        return [str(find_program(game))]
    command, scene = project_command(project, headless=True), _scene_argument(project, path)
    if not _holds(project / CLASS_CACHE, b"SidelineAgent"):
        _import(command, project)
    return [*command, *scene]


def _scene_argument(project: Path, path: Path) -> list[str]:
    if path.suffix in SCENE_SUFFIXES:
        if not path.is_file():
            raise SidelineError(f"There is no scene {path}.")
        return [f"res://{path.relative_to(project).as_posix()}"]
    if not _holds(project / PROJECT_FILE, b"run/main_scene"):  # Godot would say so in a dialog, even headless
        raise SidelineError(
            f"The project {project} has no main scene. Choose one in its Project Settings, or name a "
            f"scene, as in --game {project / 'level.tscn'}."
        )
    return []


def _project_of(path: Path) -> Path | None:
    is_inside = path.suffix in SCENE_SUFFIXES or path.name == PROJECT_FILE
    return next(
        (each for each in (path.parents if is_inside else [path]) if (each / PROJECT_FILE).is_file()), None
    )


def _holds(path: Path, text: bytes) -> bool:
    with (
        suppress(OSError, ValueError),  # the second is for an empty file
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return data.find(text) >= 0
    return False


def _import(command: list[str], project: Path) -> None:
    """Godot knows a project's classes and assets only once its editor has seen them."""
    log.info("Importing %s, which Godot has not opened since it got the addon.", project)
    try:
        done = subprocess.run(
            [*command, "--headless", "--import"], stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise SidelineError(f"Cannot launch {command[0]}: {error}") from None
    if not _holds(project / CLASS_CACHE, b"SidelineAgent"):
        said = done.stderr.decode(errors="replace").strip()[-2000:]
        raise SidelineError(
            f"Godot {fate_of(done.returncode)} without finding the addon's classes in {project / ADDON}. "
            f"Open the project in the editor of Godot 4 to see why.\n{said}".strip()
        )
