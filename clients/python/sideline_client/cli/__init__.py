"""The `sideline-play` command, and what the `sideline` command shares with it."""

from sideline_client.cli import play
from sideline_client.cli.app import make_app, run_app, with_home_paths


def main() -> None:
    app = make_app()
    app.command()(with_home_paths(play.play))
    run_app(app)
