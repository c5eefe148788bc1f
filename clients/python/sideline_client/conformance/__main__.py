"""`python -m sideline_client.conformance COMMAND...`"""

import logging
import tempfile
import textwrap
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sideline_client.cli.app import make_app, run_app
from sideline_client.conformance.referee import TOKEN, Referee
from sideline_client.conformance.rules import RULES
from sideline_client.conformance.sockets import MockSocketServer
from sideline_client.conformance.streams import MockServer
from sideline_client.games.builds import Build
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")


def check(
    command: Annotated[list[str], Argument(help="Runs your echo game, given an address and a token.")],
    websocket: Annotated[bool, Option("--websocket", help="Give it a ws:// URL as the address.")] = False,
) -> None:
    """Check a remote client against the contract, by running its echo game once for each rule."""
    broken = 0
    for name, rule in RULES.items():
        fault = find_fault(rule, command, websocket)
        log.info("%s  It %s.", "FAIL" if fault else "pass", name)
        if fault:
            log.info("%s", textwrap.indent(fault, " " * 6))
            broken += 1
    if broken:
        raise SidelineError(f"The client breaks {broken} of the {len(RULES)} rules.")
    log.info("The client keeps all %d rules.", len(RULES))


def find_fault(
    rule: Callable[[Referee], None], command: Sequence[str], websocket: bool = False
) -> str | None:
    # On Windows, a child of the game may outlive it, and hold its log open.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        closing(MockSocketServer() if websocket else MockServer()) as server,
    ):
        game = Build([*command, server.address, TOKEN], Path(folder, "echo.log"))
        try:
            rule(Referee(server.arrivals, game))
        except SidelineError as error:
            return f"{error}\n{game.last_lines()}"
        finally:
            game.end(patience=0)
    return None


if __name__ == "__main__":
    app = make_app()
    app.command(context_settings={"allow_interspersed_args": False})(check)
    run_app(app)
