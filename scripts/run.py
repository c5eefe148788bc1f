"""Run a `sideline` command from a fresh clone: python scripts/run.py train --env CartPole-v1"""

import os
import signal
import subprocess
import sys

from environment import BIN, prepare


def main() -> None:
    prepare()
    command = [str(BIN / "python"), "-P", "-m", "sideline", *sys.argv[1:]]
    if os.name != "nt":
        os.execv(command[0], command)
    # Windows cannot replace a process. Ctrl-C reaches the child too, and it needs time to save.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
