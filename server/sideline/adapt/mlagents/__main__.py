"""The child process of `find_policy`. It reads the game's spaces from standard input."""

import sys
from dataclasses import replace
from pathlib import Path

from sideline.adapt.mlagents.conversion import as_checkpoint
from sideline.adapt.mlagents.finding import REFUSAL, RESULT
from sideline.runs.checkpoints import write_checkpoint
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

model, behavior, folder = sys.argv[1:]
game = sys.stdin.buffer.read().decode()
try:
    imported = as_checkpoint(Path(model), behavior, Spaces.from_json(game) if game else None)
except SidelineError as error:
    Path(folder, REFUSAL).write_text(str(error), encoding="utf-8", errors="replace")
else:
    write_checkpoint(replace(imported, path=Path(folder, RESULT)), imported.files)
