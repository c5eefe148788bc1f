"""The `sideline` command."""

from sideline.cli.status import status
from sideline.cli.training import serve, train
from sideline_client.cli import play
from sideline_client.commands import make_app, run_app


def main() -> None:
    app = make_app("A policy server that trains the agents in games.")
    for command in (train, serve, play, status):
        app.command()(command)
    run_app(app)
