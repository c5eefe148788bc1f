"""The `sideline` command."""

from sideline.processes.importing import for_life


def main() -> None:
    with for_life():
        from sideline.cli.evaluation import evaluate
        from sideline.cli.export import export
        from sideline.cli.playing import play
        from sideline.cli.status import status
        from sideline.cli.steering import save, stop
        from sideline.cli.training import serve, train
        from sideline_client.cli.app import Command, make_app, run_app

    app = make_app("A policy server that trains the agents in games.")
    commands: dict[str, Command] = {
        "train": train,
        "serve": serve,
        "play": play,
        "eval": evaluate,
        "export": export,
        "status": status,
        "save": save,
        "stop": stop,
    }
    for name, command in commands.items():
        app.command(name)(command)
    run_app(app)
