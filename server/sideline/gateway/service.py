"""The contract's three calls."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from sideline.config.schema import Config
from sideline.gateway.game import Game
from sideline.gateway.relay import Relay
from sideline.link import Link, LinkClosed
from sideline.link_pb2 import Envelope
from sideline_client.errors import LimitError, Mismatch, SidelineError
from sideline_client.protocol import sideline_pb2 as pb

log = logging.getLogger("sideline")

NAME = "sideline.v1.Sideline"
Context = grpc.aio.ServicerContext[Any, Any]
_CODES = {LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED, Mismatch: grpc.StatusCode.FAILED_PRECONDITION}
LONGEST_DETAILS = 2000  # a status travels as a header, and a client drops one that is over 8 KB


class Service:
    def __init__(self, config: Config, relay: Relay, supervisor: Link) -> None:
        self._config, self._relay, self._supervisor = config, relay, supervisor
        self.games: set[Game] = set()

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
            if (first := await self._read(context)) is None:
                return
            if not first.HasField("hello"):
                raise SidelineError(f"A stream starts with a Hello. Got {first.WhichOneof('body')}.")
            game = Game(first.hello, context.write, self._config, self._relay, self._supervisor)
            await self._converse(game, context)
        except SidelineError as error:
            log.warning("Refused the game %r. %s", game.name if game else context.peer(), error)
            code = _CODES.get(type(error), grpc.StatusCode.INVALID_ARGUMENT)
            await context.abort(code, str(error)[:LONGEST_DETAILS])
        except LinkClosed:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "The server is stopping.")
        except grpc.aio.BaseError:
            pass  # the stream broke while it was being written to
        except Exception as error:  # not UNKNOWN, after which the game would send the same again for ever
            log.error("A stream failed, which is a bug in Sideline:\n%s", traceback.format_exc())
            await context.abort(grpc.StatusCode.INTERNAL, repr(error)[:LONGEST_DETAILS])

    async def _converse(self, game: Game, context: Context) -> None:
        self.games.add(game)
        for_good = False
        try:
            await game.welcome()
            while (message := await self._read(context)) and not (for_good := message.HasField("goodbye")):
                await game.receive(message)
        finally:
            self.games.remove(game)
            game.leave()
            if all(other.id != game.id for other in self.games):  # it may be back before its old stream ends
                self._relay.depart(game.id, for_good)

    async def _read(self, context: Context) -> pb.GameMessage | None:
        data = await context.read()
        if not isinstance(data, bytes):
            return None
        if len(data) > (limit := self._config.limits.message_bytes):
            raise LimitError(
                f"A message of {len(data):,} bytes is over limits.message_bytes, which is {limit:,}."
            )
        try:
            return pb.GameMessage.FromString(data)
        except DecodeError:
            raise SidelineError(f"Got {len(data):,} bytes that are not a GameMessage.") from None

    async def _fetch_weights(
        self, request: pb.WeightsRequest, context: Context
    ) -> AsyncIterator[pb.WeightsChunk]:
        policy = self._relay.policies.get(request.policy)
        if policy is None or request.version not in (0, policy.publication.version):
            details = f"There is no version {request.version} of a policy {request.policy!r:.200}."
            await context.abort(grpc.StatusCode.NOT_FOUND, details)
        for chunk in policy.chunks(request.graph_id):
            yield chunk

    async def _get_status(self, request: pb.StatusRequest, _: Context) -> pb.Status:
        self.report()
        return (await asyncio.wrap_future(self._supervisor.ask(Envelope(whole_status=request)))).status

    def report(self) -> None:
        """Tell the supervisor about this gateway's games."""
        self._supervisor.send(Envelope(status=pb.Status(games=[game.status() for game in self.games])))
