"""Games of one agent that speak the contract directly, so that one thread can play a thousand of them."""

import contextlib
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc

from sideline_client.protocol import sideline_pb2 as pb

Step = Callable[[], Awaitable[bool]]
"""Plays a tick, and says whether its answer was one action."""

_SPACES = pb.Spaces(observation={"shape": [8]}, action={"kind": "DISCRETE", "sizes": [4]})
_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]  # a connection of its own


@contextlib.asynccontextmanager
async def lone_game(address: str, name: str) -> AsyncIterator[Step]:
    async with grpc.aio.insecure_channel(address, _OPTIONS) as channel:
        play: Any = channel.stream_stream(
            "/sideline.v1.Sideline/Play", pb.GameMessage.SerializeToString, pb.ServerMessage.FromString
        )
        call, numbers = play(wait_for_ready=True, timeout=120), itertools.count(1)

        async def ask(**body: Any) -> pb.ServerMessage:
            await call.write(pb.GameMessage(**body))
            return await call.read()

        async def step() -> bool:
            number = next(numbers)
            block = pb.Block(
                sequence=number, agent=bytes(8), status=bytes([number == 1]), observations=[bytes(32)]
            )
            return len((await ask(tick={"blocks": [block]})).actions.blocks[0]) == 4

        await ask(hello={"game_id": name})
        await ask(declare={"spaces": _SPACES})
        yield step
