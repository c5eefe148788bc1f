"""The errors that are meant for users. Their text is the whole report, so commands show no traceback."""


class SidelineError(Exception):
    """Something that the user can put right. The message says what."""


class ServerUnavailable(SidelineError):
    """The server stayed away for longer than the client's time-out."""


class RunFinished(SidelineError):
    """The server's run has met its stop condition, so there is nothing left to play for."""


class LimitError(SidelineError):
    """One of the server's limits was passed. The message names the setting."""


class Mismatch(SidelineError):
    """A game is well formed, but does not fit the server's policies."""
