"""`sideline export`."""

import logging
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sideline.adapt.mlagents.finding import find_policy
from sideline.cli.flags import Best, Explore, GameSeed, PolicyId, Run
from sideline.config.mlagents.results import find_models
from sideline.evaluation.arena import Arena
from sideline.evaluation.levels import candidates, choose_levels
from sideline.evaluation.lineup import Lineup, refuse_best
from sideline.export.suffixes import SUFFIXES
from sideline_client.acting.checkpoints import Checkpoint, find_checkpoint
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

GAMES = 100


@flag_groups(game=GameOptions)
def export(
    game: Flags,
    run: Run,
    format_name: Annotated[
        str,
        Option("--format", metavar="|".join(SUFFIXES), help="What will load it."),
    ],
    out: Annotated[Path, Option(dir_okay=False, help="The file to write.")],
    policy: PolicyId = None,
    best: Best = False,
    levels: Annotated[
        int | None,
        Option(
            min=2,
            metavar="N",
            help="Play the run's checkpoints, and write N from easy to hard: OUT-1 and up.",
        ),
    ] = None,
    episodes: Annotated[
        int | None, Option(min=8, help=f"The games that tell two levels apart. Default: {GAMES}.")
    ] = None,
    explore: Explore = False,
    seed: GameSeed = None,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Import the modules of its own that the run's network names.")
    ] = False,
) -> None:
    """Write a trained policy as a file that runs without Sideline."""
    write = partial(_write, format_name=format_name, trust_code=trust_code)
    if not levels:
        if game or episodes or explore or seed is not None:
            raise SidelineError("Only --levels plays a game. Add it, or leave out the flags for playing.")
        checkpoint = _find(run, policy, best)
        note = write(checkpoint, out)
        log.info("Wrote %s. It was run, and chooses as the checkpoint %s does.", out, checkpoint.path)
    else:
        if best or find_models(run):
            raise SidelineError("--levels chooses among all the checkpoints of a run of Sideline's, not one.")
        checkpoints = candidates(find_checkpoint(run, policy), levels)
        with tempfile.TemporaryDirectory() as scratch:  # a format that cannot hold it says so before any game
            note = write(checkpoints[-1], Path(scratch, out.name))
        lineup = Lineup(run, seed=seed)
        arena = Arena(lineup, lineup.game(game))
        chosen = arena.run(choose_levels(arena, checkpoints, levels, episodes or GAMES, explore))
        for number, level in enumerate(chosen, 1):
            write(level.checkpoint, path := out.with_stem(f"{out.stem}-{number}"))
            log.info("Wrote %s, from the checkpoint %s. %s", path, level.checkpoint.path.name, level.strength)
    if note:
        log.info("%s", note)


def _find(run: Path, policy: str | None, best: bool) -> Checkpoint:
    if not find_models(run):
        return find_checkpoint(run, policy, best=best)
    return refuse_best(run) if best else find_policy(run, policy, None)


def _write(checkpoint: Checkpoint, path: Path, format_name: str, trust_code: bool) -> str:
    # This imports torch, which the other commands keep out of this process.
    from sideline.algorithms.loading import load_algorithm
    from sideline.export.formats import FORMATS, write_export

    if format_name.lower() not in FORMATS:
        raise SidelineError(f"--format is {format_name!r}, but must be one of: {', '.join(FORMATS)}.")
    return write_export(load_algorithm(checkpoint, trust_code).network, checkpoint, format_name.lower(), path)
