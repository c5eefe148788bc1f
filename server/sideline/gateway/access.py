"""Who may call: TLS, tokens and origins, the same for every transport."""

import hmac
import ipaddress
import re
import ssl
from fnmatch import fnmatchcase

from sideline.config.schema import Config
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.credentials import TOKEN_VARIABLE, read_file, read_token

PLAY_TOKEN_VARIABLE = "SIDELINE_PLAY_TOKEN"
_LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class Unauthenticated(SidelineError):
    pass


class Forbidden(SidelineError):
    pass


class Access:
    def __init__(self, config: Config) -> None:
        self._security = security = config.security
        self._token = read_token(security.token_file)
        self._play_token = read_token(security.play_token_file, PLAY_TOKEN_VARIABLE)
        self._open = not (self._token or self._play_token)
        if self._token and self._token == self._play_token:
            raise SidelineError("The token and the play token are the same, so every player could train.")
        if self._open and not security.open_to_anyone and not _is_loopback(config.host):
            raise SidelineError(
                f"Anyone who can reach {config.host} could take the weights and spoil the training. Set a "
                f"token, with --token-file or {TOKEN_VARIABLE}, or accept that with --open-to-anyone."
            )

    def admit(self, authorization: str) -> bool:
        """Whether a caller with this header may also contribute experience. Raises if it may do nothing."""
        scheme, _, shown = authorization.partition(" ")
        if self._open or (scheme.lower() == "bearer" and _matches(shown, self._token)):
            return True
        if scheme.lower() == "bearer" and _matches(shown, self._play_token):
            return False
        fault = "is wrong" if authorization else "is missing"
        raise Unauthenticated(f"The token {fault}. Give the server's, with --token-file or {TOKEN_VARIABLE}.")

    def admit_fully(self, authorization: str) -> None:
        if not self.admit(authorization):
            raise Forbidden("A play token may only play.")

    def admit_page(self, origin: str) -> None:
        """A browser lets any site open a WebSocket to any address, even to one on loopback."""
        allowed = (pattern.lower().rstrip("/") for pattern in self._security.origins)
        if not _LOCAL_PAGE.fullmatch(origin) and not any(fnmatchcase(origin, each) for each in allowed):
            raise Forbidden(f"A page from {origin!r:.200} may not play. Name it with --allow-origin.")

    def tls_files(self) -> tuple[bytes, bytes, bytes | None] | None:
        """The key, the certificate and the clients' authority, checked."""
        cert, key, client_ca = self._security.tls_cert, self._security.tls_key, self._security.tls_client_ca
        if not (cert and key):
            return None
        contents = read_file(key), read_file(cert), read_file(client_ca) if client_ca else None
        try:  # gRPC would say only that it cannot bind
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client_ca)
            context.load_cert_chain(cert, key, password="")
        except ssl.SSLError as error:
            files = ", ".join(str(file) for file in (cert, key, client_ca) if file)
            raise SidelineError(
                f"Cannot use {files} for TLS: {error.reason or 'not PEM'}. Each must be PEM, and the key "
                "must be the certificate's, with no password."
            ) from None
        return contents


def _matches(shown: str, token: str | None) -> bool:
    return token is not None and hmac.compare_digest(shown.strip().encode(errors="replace"), token.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
