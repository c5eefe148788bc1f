"""Saves a run's newest checkpoint again and again, until it is killed: python -m benchmarks.saver RUN"""

import dataclasses
import itertools
import sys
from pathlib import Path

from sideline.runs.checkpoints import prune, write_checkpoint
from sideline_client.acting.checkpoints import ACTOR, STATE, find_checkpoint

if __name__ == "__main__":
    newest = find_checkpoint(Path(sys.argv[1]))
    files = {name: newest.read(name) for name in (ACTOR, STATE)}
    print("saving", flush=True)
    for iteration in itertools.count(newest.iteration + 1):
        path = newest.path.with_name(f"{iteration:06}-{newest.env_steps}")
        write_checkpoint(dataclasses.replace(newest, path=path, iteration=iteration), files)
        prune(path.parent, keep=2)
