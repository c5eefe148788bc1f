"""The echo game on a client with one fault, or with none: `python faulty.py FAULT ADDRESS TOKEN`.

The client shares no code with ours but the stubs, and it orders its squads and rows otherwise.
"""

import queue
import sys
import uuid
from pathlib import Path

import grpc
import numpy as np

from sideline_client.conformance.echo import BEHAVIOR, DOES, SEES, TICKS, make_teams
from sideline_client.protocol import sideline_pb2 as pb

FAULT, ADDRESS, TOKEN = sys.argv[1:]
TRANSIENT = ("UNAVAILABLE", "CANCELLED", "UNKNOWN")
GAME_ID = uuid.uuid4().hex
TEAMS = {team: agents[::-1] for team, agents in reversed(list(enumerate(make_teams())))}


class Stream:
    def __init__(self, is_first):
        options = {"grpc.enable_http_proxy": 0, "grpc.max_receive_message_length": -1}
        if FAULT == "small_messages":
            del options["grpc.max_receive_message_length"]
        if "://" in ADDRESS:
            sys.path.append(str(Path(__file__).parents[2]))
            from tests.wire import SocketChannel

            self.channel = SocketChannel(ADDRESS)
        else:
            self.channel = grpc.insecure_channel(ADDRESS, list(options.items()))
        play = self.channel.stream_stream("/sideline.v1.Sideline/Play", None, pb.ServerMessage.FromString)
        self.outbox = queue.SimpleQueue()
        header = TOKEN if FAULT == "bare_token" else f"Bearer {TOKEN}"
        self.call = play(iter(self.outbox.get, None), metadata=[("authorization", header)])
        self.send(hello={"game_id": uuid.uuid4().hex if FAULT == "new_id" else GAME_ID})
        self.read("welcome")
        spaces = {"observation": SEES.to_proto(), "action": DOES.to_proto()}
        if FAULT == "sorted_keys":
            spaces["action"].parts.sort(key=lambda part: part.name)
        for team in TEAMS if is_first or FAULT != "declares_once" else ():
            self.send(declare={"squad": 40 + team, "behavior": BEHAVIOR, "team": team, "spaces": spaces})

    def send(self, **body):
        self.outbox.put(pb.GameMessage(**body).SerializeToString())

    def read(self, body):
        for message in self.call:
            if message.HasField("finished") and FAULT != "never_finishes":
                sys.exit(0)
            if message.HasField(body):
                return getattr(message, body)
        raise EOFError


def block(team, sequence):
    rows = [(agent.id, *row, agent.played) for agent in TEAMS[team] for row in agent.rows()]
    ids, statuses, ages, played = zip(*rows, strict=True)
    if FAULT == "truncation_as_end":
        statuses = np.minimum(statuses, 2)
    return pb.Block(
        squad=40 + team,
        sequence=sequence,
        agent=np.array(ids, ">i8" if FAULT == "big_endian" else "<i8").tobytes(),
        status=np.uint8(statuses).tobytes(),
        reward=np.float32(played)[:, 0].tobytes(),
        observations=[np.float32(played).tobytes(), np.int32(ages).tobytes()],
    )


def main():
    stream, sequence = None, 0
    for tick in range(TICKS):
        sequence, sent, actions = sequence + 1, 0, None
        while actions is None:
            try:
                stream = stream or Stream(is_first=not tick)
                sent += 1
                sequence += FAULT == "renumbers" and sent > 1
                stream.send(tick={"blocks": [block(team, sequence) for team in TEAMS]})
                actions = stream.read("actions")
            except EOFError:
                stream = None
            except grpc.RpcError as error:
                if error.code().name not in TRANSIENT and FAULT != "always_retries":
                    sys.exit(1 if FAULT == "silent" else error.details())
                stream = None
        sequence += sent > 1 and FAULT != "never_skips"
        for agents, data in zip(TEAMS.values(), actions.blocks, strict=True):
            values = np.frombuffer(data, np.float32).reshape(-1, 3).tolist()
            for agent, action in zip(agents, values[:: -1 if FAULT == "swaps" else 1], strict=True):
                agent.play(action)
    if FAULT != "no_goodbye":
        stream.send(goodbye={})
    stream.outbox.put(None)
    list(stream.call)


main()
