"""The stand-in as a process, with the flags of a Unity player. Its log has a JSON object on each line."""

import argparse
import itertools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from tests.games.unity.standin.communicator import Communicator, Quit, Reset
from tests.games.unity.standin.scenes import SCENES, Note
from tests.games.unity.standin.sensors import vector


def play(game: Communicator, note: Note, options: argparse.Namespace) -> None:
    steps = SCENES[options.scene](game, note)
    next(steps)
    for exchange in itertools.count():
        if exchange == options.crash_at:
            note(error="NullReferenceException in the scene")
            os._exit(3)
        while exchange == options.freeze_at:
            time.sleep(1)
        if exchange == options.nan_at and game.trainer.seed == options.nan_seed:
            game.put("3DBall?team=0", 99, [vector([float("nan")] * 8)])
        if options.slow:
            time.sleep(0.02)
        asked, answer = time.monotonic(), game.exchange()
        if options.note_waits and exchange > 1 and (waited := time.monotonic() - asked) > 0.05:
            note(waited=waited)
        steps.send(answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", choices=SCENES)
    parser.add_argument("--mlagents-port", type=int, required=True)
    parser.add_argument("-logFile", type=Path, default=Path(os.devnull))
    parser.add_argument("--crash-at", type=int, help="Crash before this exchange.")
    parser.add_argument("--freeze-at", type=int, help="Fall silent before this exchange.")
    parser.add_argument("--nan-at", type=int, help="Send a NaN in this exchange, if the seed is --nan-seed.")
    parser.add_argument("--nan-seed", type=int)
    parser.add_argument("--slow", action="store_true", help="Leave the processor to others.")
    parser.add_argument("--note-waits", action="store_true", help="Log long waits, once under way.")
    parser.add_argument("--hang", action="store_true", help="Never connect.")
    options, _ = parser.parse_known_args()

    with options.logFile.open("w", encoding="utf-8") as log:

        def note(**fields: Any) -> None:
            print(json.dumps(fields | {"time": time.time()}), file=log, flush=True)

        note(pid=os.getpid(), arguments=sys.argv[1:], port=options.mlagents_port)
        while options.hang:
            time.sleep(1)
        game = Communicator(options.mlagents_port).shake_hands()
        note(seed=game.trainer.seed, engine=game.engine, parameters=game.parameters)
        try:
            while True:
                try:
                    play(game, note, options)
                except Reset:
                    note(reset_with=game.parameters)
        except Quit as reason:
            note(quit=str(reason))


if __name__ == "__main__":
    main()
