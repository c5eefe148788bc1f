"""A game that speaks the contract directly, so that it can send what our client never would."""

import queue

import grpc
import numpy as np
from gymnasium.spaces import Discrete

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.gymnasium_spaces import as_space
from tests.toys import NUMBER

PLAY = "/sideline.v1.Sideline/Play"


def open_channel(address):
    return grpc.insecure_channel(
        address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    )


def declare(behavior, observation_space=NUMBER, action_space=Discrete(2), squad=0):  # noqa: B008
    spaces = pb.Spaces(
        observation=as_space(observation_space).to_proto(), action=as_space(action_space).to_proto()
    )
    return pb.GameMessage(declare=pb.Declare(squad=squad, behavior=behavior, spaces=spaces))


def tick(sequence, agents, status, observations, **fields):
    block = pb.Block(
        sequence=sequence,
        agent=np.int64(agents).tobytes(),
        status=np.uint8(status).tobytes(),
        observations=[np.float32(observations).tobytes()],
        **fields,
    )
    return pb.GameMessage(tick=pb.Tick(blocks=[block]))


class RawGame:
    def __init__(self, address, game_id="raw", local=False, hello=True, metadata=None, **hello_fields):
        self.channel, self._outbox = open_channel(address), queue.SimpleQueue()
        play = self.channel.stream_stream(PLAY, None, pb.ServerMessage.FromString)
        self.call = play(iter(self._outbox.get, None), timeout=120, metadata=metadata)
        if hello:
            self.send(
                pb.GameMessage(hello=pb.Hello(game_id=game_id, inference_mode=int(local), **hello_fields))
            )

    def send(self, message):
        self._outbox.put(message if isinstance(message, bytes) else message.SerializeToString())

    def read(self, body):
        return next(getattr(message, body) for message in self.call if message.HasField(body))

    def refusal(self):
        """The status that the stream ends with."""
        try:
            list(self.call)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        raise AssertionError("The stream ended without an error.")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._outbox.put(None)
        self.channel.close()
