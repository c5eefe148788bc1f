"""`sideline export`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from sideline.adapt.mlagents.finding import find_policy
from sideline.cli.flags import Best, PolicyId, Run, refuse_best
from sideline.config.mlagents.results import find_models
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")


def export(
    run: Run,
    format_name: Annotated[
        str,
        Option("--format", metavar="onnx|unity|unity-barracuda|godot|torch|plain", help="What will load it."),
    ],
    out: Annotated[Path, Option(dir_okay=False, help="The file to write.")],
    policy: PolicyId = None,
    best: Best = False,
) -> None:
    """Write a trained policy as a file that runs without Sideline."""
    if not find_models(run):
        checkpoint = find_checkpoint(run, policy, best=best)
    elif best:
        refuse_best(run)
    else:
        checkpoint = find_policy(run, policy, None)
    # This imports torch, which the other commands keep out of this process.
    from sideline.algorithms.loading import load_algorithm
    from sideline.export.formats import FORMATS, write_export

    if format_name.lower() not in FORMATS:
        raise SidelineError(f"--format is {format_name!r}, but must be one of: {', '.join(FORMATS)}.")
    note = write_export(load_algorithm(checkpoint).network, checkpoint, format_name.lower(), out)
    log.info("Wrote %s. It was run, and chooses as the checkpoint %s does.", out, checkpoint.path)
    if note:
        log.info("%s", note)
