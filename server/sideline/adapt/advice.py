"""Telling a user whose run cannot resume how to keep what it has learned."""

import itertools
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

KEEP = "To keep what it has learned, run"
OLD_RUN = {"--run-dir", "--run-id", "--results-dir", "--init-from", "--initialize-from"}  # each has a value
RESUMING = {"--resume", "--load"}

_join = subprocess.list2cmdline if os.name == "nt" else shlex.join


def how_to_inherit(run: Path) -> str:
    """Only the flags, since this also reaches games on other machines, and a server may have no command."""
    stem = re.sub(r"-\d{1,3}$", "", str(run if run.name else run.resolve()))
    heirs = (Path(f"{stem}-{number}") for number in itertools.count(2))
    heir = next(path for path in heirs if path != run and not path.exists())
    return f"{KEEP} the command again with:\n  {_join(['--init-from', str(run), '--run-dir', str(heir)])}"


def with_command(message: str, arguments: Sequence[str]) -> str:
    """If the message gives those flags, they become the whole of `sideline ARGUMENTS` for the new run."""
    refusal, has_advice, flags = message.partition(f"{KEEP} the command again with:\n  ")
    if not has_advice:
        return message
    words, kept = iter(arguments), ["sideline"]
    for word in itertools.takewhile(lambda word: word != "--env-args", words):
        if word in OLD_RUN:
            next(words)
        elif word.partition("=")[0] not in OLD_RUN | RESUMING:
            kept.append(word)
    for_build = f" --env-args {_join(rest)}" if (rest := list(words)) else ""
    return f"{refusal}{KEEP}:\n  {_join(kept)} {flags}{for_build}"
