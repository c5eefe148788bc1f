"""What a remote client must do. Each rule is the server's side of one run of the echo game."""

from collections.abc import Callable
from functools import partial

from grpc import StatusCode

from sideline_client.conformance.echo import TICKS
from sideline_client.conformance.referee import Referee

# Field 1000 of a ServerMessage, which no version has yet. Its 5 MiB are past gRPC's default limit.
_UNKNOWN_MESSAGE = b"\xc2\x3e\x80\x80\xc0\x02" + bytes(5 << 20)


def _plays(referee: Referee) -> None:
    referee.welcome()
    referee.play(TICKS)
    referee.read_goodbye()
    referee.await_exit(succeeds=True)


def _skips_messages(referee: Referee) -> None:
    referee.welcome()
    referee.read_tick()
    referee.send(settings={"parameters": {"wind": 1}})
    referee.send_bytes(_UNKNOWN_MESSAGE)
    referee.answer()
    referee.play(2)


def _waits_for_the_server(referee: Referee) -> None:
    for code in (StatusCode.UNAVAILABLE, StatusCode.UNKNOWN):
        referee.accept()
        referee.end(code)
    referee.welcome()
    referee.play(1)


def _comes_back(code: StatusCode, referee: Referee) -> None:
    referee.welcome()
    referee.play(3)
    referee.read_tick()
    referee.end(code)
    referee.welcome()
    referee.read_tick(advance=0)
    referee.answer()
    referee.read_tick(advance=2)
    referee.answer()
    referee.play(2)


def _stops_when_refused(code: StatusCode, referee: Referee) -> None:
    if code == StatusCode.UNAUTHENTICATED:
        referee.accept()
    else:
        referee.welcome()
        referee.read_tick()
    referee.end(code, reason := "The referee has a reason.")
    referee.await_exit(succeeds=False, showing=reason)


def _stops_when_finished(referee: Referee) -> None:
    referee.welcome()
    referee.play(2)
    referee.read_tick()
    referee.send(finished={"reason": "The run is over."})
    referee.end(StatusCode.OK)
    referee.await_exit(succeeds=True)


RULES: dict[str, Callable[[Referee], None]] = {
    "sends rows, gives each agent its action, and says goodbye": _plays,
    "reads past Settings, and a large message that it does not know": _skips_messages,
    "waits for a server that is not ready": _waits_for_the_server,
    **{
        f"sends its tick again after {code.name}, and then skips a number": partial(_comes_back, code)
        for code in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.OK)
    },
    **{
        f"shows the reason for {code.name}, and stops": partial(_stops_when_refused, code)
        for code in (StatusCode.UNAUTHENTICATED, StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED)
    },
    "stops when the run has finished": _stops_when_finished,
}
