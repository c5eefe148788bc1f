"""The `sideline` command."""

import sys

from sideline.processes.importing import gc_exempt
from sideline.processes.interpreters import start_spare


def main() -> None:
    _give_head_start(sys.argv[1:])
    with gc_exempt():
        from sideline.cli.comparison import compare
        from sideline.cli.evaluation import evaluate
        from sideline.cli.explain import explain
        from sideline.cli.export import export
        from sideline.cli.mlagents_flags import TrainCommand
        from sideline.cli.playing import play
        from sideline.cli.status import status
        from sideline.cli.steering import go_on, pause, save, set_value, stop
        from sideline.cli.sweep import sweep
        from sideline.cli.training import serve, train
        from sideline.cli.version import with_version
        from sideline.cli.view import view
        from sideline_client.cli.app import Command, make_app, run_app, with_home_paths

    app = make_app("A policy server that trains the agents in games.")
    app.callback()(with_version)
    commands: dict[str, Command] = {
        "train": train,
        "serve": serve,
        "play": play,
        "eval": evaluate,
        "export": export,
        "compare": compare,
        "explain": explain,
        "view": view,
        "sweep": sweep,
        "status": status,
        "save": save,
        "stop": stop,
        "pause": pause,
        "go-on": go_on,
        "set": set_value,
    }
    for name, command in commands.items():
        app.command(name, cls=TrainCommand if command is train else None)(with_home_paths(command))
    run_app(app)


def _give_head_start(words: list[str]) -> None:
    """A server is ready once its slowest child has imported its libraries, so that one begins before we do.

    This is a guess, made before the flags can be read. A wrong one costs only processor time.
    """
    command = words[0] if words else ""
    if command in ("train", "serve", "eval") and not {"--help", "--dry-run", "--ray"}.intersection(words):
        only_plays = command == "eval" or {"--frozen", "--inference"}.intersection(words)
        start_spare("gateway" if only_plays else "learner")
