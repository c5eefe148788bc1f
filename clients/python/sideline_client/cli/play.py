"""`sideline play`, which is also `sideline-play` on machines with only the light client."""

import contextlib
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.output import shield_output
from sideline_client.games.options import GameOptions
from sideline_client.games.sharing.runner import GameRunner
from sideline_client.protocol.errors import RunFinished
from sideline_client.transport.channel import DEFAULT_ADDRESS
from sideline_client.transport.credentials import Credentials, read_token

log = logging.getLogger("sideline")

ServerAddress = Annotated[
    str, Option(metavar="HOST:PORT", help="The server, or several with commas between.")
]
Seed = Annotated[int | None, Option(min=0, help="Seeds the games and their exploration.")]
_access = partial(Option, rich_help_panel="Access", show_default=False)


@dataclass(frozen=True)
class AccessFlags:
    token_file: Annotated[
        Path | None, _access(help="A file with the server's token. Default: $SIDELINE_TOKEN.")
    ] = None
    tls: Annotated[bool, _access("--tls", help="Use TLS, and trust the usual authorities.")] = False
    tls_ca: Annotated[Path | None, _access(help="Use TLS, and trust this certificate.")] = None
    tls_cert: Annotated[Path | None, _access(help="This client's certificate, for mutual TLS.")] = None
    tls_key: Annotated[Path | None, _access(help="That certificate's key.")] = None

    def credentials(self) -> Credentials:
        token = read_token(self.token_file)
        return Credentials(token, tls=self.tls, ca=self.tls_ca, cert=self.tls_cert, key=self.tls_key)


@flag_groups(game=GameOptions, access=AccessFlags)
def play(game: Flags, access: Flags, server: ServerAddress = DEFAULT_ADDRESS, seed: Seed = None) -> None:
    """Connect games to a server, and play until its run has finished."""
    shield_output()
    log.info("%s", play_games(server, GameOptions(**game), AccessFlags(**access).credentials(), seed))


def play_games(server: str, options: GameOptions, credentials: Credentials, seed: int | None) -> str:
    """Returns why they have ended."""
    with contextlib.closing(GameRunner(options, seed)) as games:
        log.info("Playing on %s, with %s inference.", server, options.inference_mode.value)
        try:
            games.play(server, credentials)
        except RunFinished as finished:
            return str(finished)
        except KeyboardInterrupt:
            pass
    return "Stopped."
