"""A server whose every word the test writes, and policies for it to hand out."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from sideline_client import Space
from sideline_client.conformance.sockets import MockSocketServer
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.spaces import Spaces
from tests.crafted import craft, export, save
from tests.processes import PATIENCE

COUNTER = Spaces(Space("box", (2,)), Space("discrete", sizes=(3,)))  # those of games/Counters.cs


class Mock:
    def __init__(self):
        self._server, self._streams = MockSocketServer(), []
        self.address = self._server.address

    def accept(self, **welcome):
        """The next stream's Hello."""
        self._streams.append(self._server.arrivals.get(timeout=PATIENCE))
        self.taken = 0
        hello = self.read("hello")
        self.send(welcome={"max_message_bytes": 1 << 24, "orphan_ticks": 1000} | welcome)
        return hello

    @property
    def stream(self):
        return self._streams[-1]

    def send(self, **body):
        self.stream.outgoing.put(pb.ServerMessage(**body).SerializeToString())

    def assign(self, file, version, **fields):
        graph, block = split(file)
        self.send(assignment={"version": version, "plain_graph": graph, "plain_block": block} | fields)

    def messages(self):
        while (data := self.stream.incoming.get(timeout=PATIENCE)) is not None:
            self.taken += 1
            yield pb.GameMessage.FromString(data)

    def read(self, body):
        return next(getattr(message, body) for message in self.messages() if message.HasField(body))

    def blocks(self, rows):
        """The next ones, up to so many rows."""
        blocks = []
        while sum(len(block.agent) // 8 for block in blocks) < rows:
            blocks += self.read("tick").blocks
        return blocks

    def answer(self, *actions):
        self.send(actions={"blocks": [np.float32(actions).tobytes()]})

    def close(self):
        self._server.close()
        while not self._server.arrivals.empty():
            self._streams.append(self._server.arrivals.get())
        for stream in self._streams:
            stream.end()


def plain_file(rehearsal):
    with tempfile.TemporaryDirectory() as folder:
        return export(save(rehearsal, Path(folder)), "plain", Path(folder)).read_bytes()


@cache
def counter_policy(choice):
    """The file of a policy that always makes this choice, however it explores."""
    rehearsal = craft(COUNTER.observation, COUNTER.action)
    state = rehearsal.network.state_dict()
    (bias,) = (tensor for name, tensor in state.items() if name.endswith("bias") and tensor.shape == (3,))
    bias[choice] += 1000
    rehearsal.publish()
    return plain_file(rehearsal)


def split(file):
    """A file's graph and its block."""
    block_bytes = 4 * int(np.frombuffer(file, np.int32, 7)[6])
    return file[:-block_bytes], file[-block_bytes:]
