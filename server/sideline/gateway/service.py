"""The contract's calls, over any transport."""

import asyncio
import logging
import time
import traceback
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from sideline.config.schema import Config
from sideline.gateway.access import Access, Forbidden, Unauthenticated
from sideline.gateway.game import Game, Write
from sideline.gateway.limits import check_limit
from sideline.gateway.local_game import LocalGame
from sideline.gateway.relay import Relay, ask
from sideline.gateway.remote_game import RemoteGame
from sideline.processes.link import Link, LinkClosed
from sideline.processes.link_pb2 import Envelope, Eviction
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, Mismatch, SidelineError

log = logging.getLogger("sideline")

HELLO_SECONDS = 30
REFUSALS_LOGGED = 20  # in a minute; a broken game in a loop must not fill the disk
LONGEST_DETAILS = 600  # a status travels escaped, as a header, and a client drops one that is over 8 KB
Read = Callable[[], Awaitable[object]]  # a GameMessage's bytes, or anything else at the stream's end


class NotFound(SidelineError):
    pass


_CODES = {
    LimitError: "RESOURCE_EXHAUSTED",
    Mismatch: "FAILED_PRECONDITION",
    Unauthenticated: "UNAUTHENTICATED",
    Forbidden: "PERMISSION_DENIED",
    NotFound: "NOT_FOUND",
}


class Ending(NamedTuple):
    code: str  # as the contract names it
    text: str


def ending(error: SidelineError) -> Ending:
    return Ending(_CODES.get(type(error), "INVALID_ARGUMENT"), str(error)[:LONGEST_DETAILS])


def _check_repeatable(hello: pb.Hello, contributes: bool, games: set[Game]) -> None:
    is_local = hello.inference_mode == pb.INFERENCE_MODE_LOCAL
    obstacles = (
        (any(game.id != hello.game_id for game in games), "it has a game already, and two would race"),
        (not contributes, "its one game must have the token that trains"),
        (hello.realtime, "its game must wait for the learner, which a realtime one does not"),
        (is_local and not hello.repeatable, "its game needs a seed (--seed), or else remote inference"),
    )
    if reason := next((reason for applies, reason in obstacles if applies), None):
        raise Mismatch(f"The run is repeatable: {reason}.")


class Service:
    def __init__(self, config: Config, access: Access, relay: Relay, supervisor: Link) -> None:
        self._config, self.access, self._relay, self._supervisor = config, access, relay, supervisor
        self.address, self.was_told_to_stop = "", False
        self.games: set[Game] = set()
        self._streams: Counter[str] = Counter()  # of each game that contributes
        self._refused_at: deque[float] = deque(maxlen=REFUSALS_LOGGED)
        relay.evict = self._evict

    async def play(self, authorization: str, peer: str, read: Read, write: Write) -> Ending | None:
        """One game's conversation. Returns how to end the stream, unless it ends well."""
        game = None
        try:
            contributes = self.access.admit(authorization)
            async with asyncio.timeout(HELLO_SECONDS):
                first = self._parse(await read())
            if first is None:
                return None
            if not first.HasField("hello"):
                raise SidelineError(f"A stream starts with a Hello. Got {first.WhichOneof('body')}.")
            check_limit(self._config.limits, "connections", len(self.games) + 1, "{:,} games")
            if self._config.repeatable:
                _check_repeatable(first.hello, contributes, self.games)
            kind = LocalGame if first.hello.inference_mode == pb.INFERENCE_MODE_LOCAL else RemoteGame
            game = kind(first.hello, contributes, write, self._config, self._relay, self._supervisor)
            await self._converse(game, read)
        except SidelineError as error:
            self._log_refusal(game.name if game else peer, error)
            return ending(error)
        except TimeoutError:
            return Ending("DEADLINE_EXCEEDED", f"No Hello came in {HELLO_SECONDS} s.")
        except LinkClosed:
            return Ending("UNAVAILABLE", "The server is stopping.")
        except ConnectionError:
            pass
        except Exception as error:  # not UNKNOWN, after which the game would send the same again for ever
            log.error("A stream failed, which is a bug in Sideline:\n%s", traceback.format_exc())
            return Ending("INTERNAL", repr(error)[:LONGEST_DETAILS])
        return None

    async def _converse(self, game: Game, read: Read) -> None:
        self.games.add(game)
        self._streams[game.id] += game.contributes
        for_good = False
        try:
            await game.welcome()
            while (message := self._parse(await read())) and not (for_good := message.HasField("goodbye")):
                await game.receive(message)
        except SidelineError:
            for_good = True  # a game that was refused does not come back
            raise
        finally:
            self.games.remove(game)
            game.leave()
            self._streams[game.id] -= game.contributes
            if not self._streams[game.id]:  # a game may be back before its old stream has ended
                del self._streams[game.id]
                if game.contributes:
                    self._relay.depart(game.id, for_good, game.has_declared)

    def _evict(self, eviction: Eviction) -> None:
        for game in self.games:
            if game.id == eviction.game_id:
                game.eviction = LimitError(eviction.reason)

    def _log_refusal(self, name: str, error: SidelineError) -> None:
        now, recent = time.monotonic(), self._refused_at
        if len(recent) < REFUSALS_LOGGED or now - recent[0] > 60:
            recent.append(now)
            log.warning("Refused the game %r. %.2000s", name, error)

    def _parse(self, data: object) -> pb.GameMessage | None:
        if not isinstance(data, bytes):
            return None
        check_limit(self._config.limits, "message_bytes", len(data), "{:,} bytes in a message")
        try:
            return pb.GameMessage.FromString(data)
        except DecodeError:
            raise SidelineError(f"Got {len(data):,} bytes that are not a GameMessage.") from None

    def fetch_weights(self, authorization: str, request: pb.WeightsRequest) -> Iterator[pb.WeightsChunk]:
        self.access.admit(authorization)
        policy = self._relay.policies.get(request.policy)
        if policy is None or (publication := policy.find(request.version)) is None:
            raise NotFound(f"There is no version {request.version} of a policy {request.policy!r:.200}.")
        return policy.chunks(publication, request.graph_id)

    async def command(self, authorization: str, request: pb.CommandRequest) -> pb.CommandReply:
        self.access.admit_fully(authorization)
        self.was_told_to_stop |= request.HasField("stop")
        answer = await ask(self._supervisor, Envelope(command=request))
        if answer.refusal:
            raise Mismatch(answer.refusal)
        return pb.CommandReply(text=answer.text)

    async def get_status(self, authorization: str, _: pb.StatusRequest) -> pb.Status:
        self.access.admit_fully(authorization)
        return await self.status()

    async def status(self) -> pb.Status:
        """Of the whole server."""
        self.report()
        return (await ask(self._supervisor, Envelope(whole_status={}))).status

    def report(self) -> None:
        """Tell the supervisor about this gateway and its games."""
        policies = self._relay.policies.values()
        blocks, batches = sum(one.blocks for one in policies), sum(one.batches for one in policies)
        own = pb.GatewayStatus(address=self.address, blocks=blocks, batches=batches)
        games = [game.status() for game in self.games]
        self._supervisor.send(Envelope(status=pb.Status(games=games, gateways=[own])))
