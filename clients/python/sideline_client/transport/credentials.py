"""What a client shows to a server that is not open to all."""

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from sideline_client.protocol.errors import SidelineError

TOKEN_VARIABLE = "SIDELINE_TOKEN"
File = str | os.PathLike[str]


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    """By default, the environment variable SIDELINE_TOKEN."""
    _: KW_ONLY
    tls: bool = False
    """Use TLS, and trust the usual authorities. Any of the files below implies TLS."""
    ca: File | None = None
    """PEM: the authority that signed the server's certificate, or that certificate if it signed itself."""
    cert: File | None = None
    """PEM: this client's certificate, for mutual TLS."""
    key: File | None = None


def read_file(path: File) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise SidelineError(f"Cannot read {path}: {error.strerror}.") from None


def read_token(file: File | None, variable: str = TOKEN_VARIABLE) -> str | None:
    """The token in the file if one is named, and otherwise in the environment, if any."""
    if file:
        return checked_token(read_file(file).decode("utf-8-sig", "replace").strip(), str(file))
    return checked_token(os.environ[variable].strip(), variable) if variable in os.environ else None


def checked_token(token: str, source: str) -> str:
    # An empty one is refused too: taking it for "no token" would open a server by accident.
    if not re.fullmatch(r"[!-~]+", token):
        raise SidelineError(f"The token in {source} must be one word of printable ASCII.")
    return token
