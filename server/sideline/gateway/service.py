"""The contract's three calls."""

import asyncio
import logging
import time
import traceback
from collections import Counter, deque
from collections.abc import AsyncIterator
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from sideline.config.schema import Config
from sideline.gateway.access import Access, Forbidden, Unauthenticated
from sideline.gateway.admission import check_limit
from sideline.gateway.game import Game
from sideline.gateway.relay import Relay
from sideline.link import Link, LinkClosed
from sideline.link_pb2 import Envelope, Eviction
from sideline_client.errors import LimitError, Mismatch, SidelineError
from sideline_client.protocol import sideline_pb2 as pb

log = logging.getLogger("sideline")

NAME = "sideline.v1.Sideline"
Context = grpc.aio.ServicerContext[Any, Any]
_CODES = {
    LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Mismatch: grpc.StatusCode.FAILED_PRECONDITION,
    Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    Forbidden: grpc.StatusCode.PERMISSION_DENIED,
}
HELLO_SECONDS = 30
REFUSALS_LOGGED = 20  # in a minute; a broken game in a loop must not fill the disk
LONGEST_DETAILS = 600  # a status travels escaped, as a header, and a client drops one that is over 8 KB


class Service:
    def __init__(self, config: Config, access: Access, relay: Relay, supervisor: Link) -> None:
        self._config, self._access, self._relay, self._supervisor = config, access, relay, supervisor
        self.address = ""
        self.games: set[Game] = set()
        self._streams: Counter[str] = Counter()  # of each game that contributes
        self._refused_at: deque[float] = deque(maxlen=REFUSALS_LOGGED)
        relay.evict = self._evict

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Any] = {
            # Play reads bytes, so that a message's size and faults can be named.
            "Play": grpc.stream_stream_rpc_method_handler(
                self._play, None, pb.ServerMessage.SerializeToString
            ),
            "FetchWeights": grpc.unary_stream_rpc_method_handler(
                self._fetch_weights, pb.WeightsRequest.FromString, pb.WeightsChunk.SerializeToString
            ),
            "GetStatus": grpc.unary_unary_rpc_method_handler(
                self._get_status, pb.StatusRequest.FromString, pb.Status.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(NAME, methods)

    async def _play(self, _: object, context: Context) -> None:
        game = None
        try:
            contributes = self._access.admit(_authorization(context))
            async with asyncio.timeout(HELLO_SECONDS):
                first = await self._read(context)
            if first is None:
                return
            if not first.HasField("hello"):
                raise SidelineError(f"A stream starts with a Hello. Got {first.WhichOneof('body')}.")
            check_limit(self._config.limits, "connections", len(self.games) + 1, "{:,} games")
            game = Game(first.hello, contributes, context.write, self._config, self._relay, self._supervisor)
            await self._converse(game, context)
        except SidelineError as error:
            self._log_refusal(game.name if game else context.peer(), error)
            await _refuse(context, error)
        except TimeoutError:
            await context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, f"No Hello came in {HELLO_SECONDS} s.")
        except LinkClosed:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "The server is stopping.")
        except grpc.aio.BaseError:
            pass  # the stream broke while it was being written to
        except Exception as error:  # not UNKNOWN, after which the game would send the same again for ever
            log.error("A stream failed, which is a bug in Sideline:\n%s", traceback.format_exc())
            await context.abort(grpc.StatusCode.INTERNAL, repr(error)[:LONGEST_DETAILS])

    async def _converse(self, game: Game, context: Context) -> None:
        self.games.add(game)
        self._streams[game.id] += game.contributes
        for_good = False
        try:
            await game.welcome()
            while (message := await self._read(context)) and not (for_good := message.HasField("goodbye")):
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
                    self._relay.depart(game.id, for_good)

    def _evict(self, eviction: Eviction) -> None:
        for game in self.games:
            if game.id == eviction.game_id:
                game.eviction = LimitError(eviction.reason)

    def _log_refusal(self, name: str, error: SidelineError) -> None:
        now, recent = time.monotonic(), self._refused_at
        if len(recent) < REFUSALS_LOGGED or now - recent[0] > 60:
            recent.append(now)
            log.warning("Refused the game %r. %.2000s", name, error)

    async def _read(self, context: Context) -> pb.GameMessage | None:
        data = await context.read()
        if not isinstance(data, bytes):
            return None
        check_limit(self._config.limits, "message_bytes", len(data), "{:,} bytes in a message")
        try:
            return pb.GameMessage.FromString(data)
        except DecodeError:
            raise SidelineError(f"Got {len(data):,} bytes that are not a GameMessage.") from None

    async def _fetch_weights(
        self, request: pb.WeightsRequest, context: Context
    ) -> AsyncIterator[pb.WeightsChunk]:
        try:
            self._access.admit(_authorization(context))
        except SidelineError as error:
            await _refuse(context, error)
        policy = self._relay.policies.get(request.policy)
        if policy is None or (publication := policy.find(request.version)) is None:
            details = f"There is no version {request.version} of a policy {request.policy!r:.200}."
            await context.abort(grpc.StatusCode.NOT_FOUND, details)
        for chunk in policy.chunks(publication, request.graph_id):
            yield chunk

    async def _get_status(self, _: pb.StatusRequest, context: Context) -> pb.Status:
        try:
            self._access.admit_fully(_authorization(context))
        except SidelineError as error:
            await _refuse(context, error)
        return await self.status()

    async def status(self) -> pb.Status:
        """Of the whole server."""
        self.report()
        return (await asyncio.wrap_future(self._supervisor.ask(Envelope(whole_status={})))).status

    def report(self) -> None:
        """Tell the supervisor about this gateway and its games."""
        policies = self._relay.policies.values()
        blocks, batches = sum(one.blocks for one in policies), sum(one.batches for one in policies)
        own = pb.GatewayStatus(address=self.address, blocks=blocks, batches=batches)
        games = [game.status() for game in self.games]
        self._supervisor.send(Envelope(status=pb.Status(games=games, gateways=[own])))


def _authorization(context: Context) -> str:
    return str(dict(context.invocation_metadata() or ()).get("authorization", ""))


async def _refuse(context: Context, error: SidelineError) -> NoReturn:
    await context.abort(
        _CODES.get(type(error), grpc.StatusCode.INVALID_ARGUMENT), str(error)[:LONGEST_DETAILS]
    )
