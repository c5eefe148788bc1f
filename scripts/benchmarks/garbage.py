"""A game gone wrong: it sends valid messages with random damage, to a server of our own on loopback."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import Channel

BEHAVIOR = "garbage"
_SPACES = pb.Spaces(
    observation={"kind": "TUPLE", "parts": [{"shape": [2]}, {"kind": "DISCRETE", "sizes": [3]}]},
    action={
        "kind": "TUPLE",
        "parts": [{"kind": "DISCRETE", "sizes": [2]}, {"shape": [1], "low": [-1], "high": [1]}],
    },
)
_EXTREMES = [b"\xff\xff\xff\x7f", b"\x00\x00\x80\x7f", b"\xff\xff\x7f\x7f", b"\x00\x00\x00\x80", b"\xff" * 8]


def send_garbage(address: str, messages: int, seed: int, seconds: float | None = None) -> Counter[str]:
    """Send each damaged message on a stream of its own, and count how the streams end.

    With `seconds`, they are spread over most of that time, and any that are left at its end are not sent.
    A stream that the server was away for is not counted, and is sent again.
    """
    channel, began = Channel(address), time.monotonic()

    def send(number: int) -> str | None:
        if seconds is not None:
            time.sleep(max(began + 0.9 * seconds * number / messages - time.monotonic(), 0))
            if time.monotonic() > began + seconds:
                return None
        for _ in range(600):
            try:
                list(channel.play(damaged_stream(random.Random(f"{seed}/{number}"), number), timeout=60))
                return "OK"
            except grpc.RpcError as error:
                if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                    return error.code().name
                time.sleep(0.1)
        return "UNAVAILABLE"

    try:
        with ThreadPoolExecutor(16) as pool:
            return Counter(filter(None, pool.map(send, range(messages))))
    finally:
        channel.close()


def damaged_stream(chance: random.Random, number: int) -> Iterator[bytes]:
    local = chance.random() < 0.5
    hello = pb.Hello(
        game_id=f"garbage-{number}",
        inference_mode="INFERENCE_MODE_" + ("LOCAL" if local else "REMOTE"),
        realtime=True,
    )
    block = pb.Block(
        sequence=1,
        agent=np.array([0, 0, 1], np.int64).tobytes(),
        status=bytes([2, 1, 1]),
        reward=np.ones(3, np.float32).tobytes(),
        observations=[np.ones((3, 2), np.float32).tobytes(), np.ones(3, np.int32).tobytes()],
        mask=bytes([1] * 6),
        purpose=bytes(3),
        tick=np.ones(3, np.int64).tobytes(),
        chooser=bytes([0, 0, 2]),
        action=np.ones((3, 2), np.float32).tobytes(),
        logp=np.zeros(3, np.float32).tobytes(),
        version=np.ones(3, np.int64).tobytes(),
        steps_played=2,
    )
    ending = pb.Block(sequence=2, agent=block.agent, status=bytes([3] * 3), observations=block.observations)
    script = [
        pb.GameMessage(hello=hello),
        pb.GameMessage(declare=pb.Declare(behavior=BEHAVIOR, spaces=_SPACES)),
        pb.GameMessage(tick=pb.Tick(blocks=[block])),
        pb.GameMessage(report=pb.Report(stage="testing", stats=[pb.Stat(name="garbage", value=1)])),
        pb.GameMessage(tick=pb.Tick(blocks=[ending])),
        pb.GameMessage(goodbye=pb.Goodbye()),
    ]
    (victim,) = chance.choices(range(4), weights=[1, 3, 12, 1])
    for index, message in enumerate(script):
        data = message.SerializeToString()
        yield _damage(data, chance) if index == victim else data


def _damage(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(data) + 1)
        new = chance.choice([chance.randbytes(1), bytes([chance.randrange(4)]), chance.choice(_EXTREMES)])
        removed = chance.choices([len(new), 0, len(data)], weights=[8, 1, 1])[0]
        data = data[:at] + new + data[at + removed :]
    return data
