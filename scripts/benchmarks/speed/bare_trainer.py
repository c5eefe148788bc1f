"""The floor of a 3DBall race: a trainer that starts at once, learns nothing, and answers by a formula."""

import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from benchmarks import unity
from sideline_client.games.unity.bridge import CAPABILITIES, COMMUNICATOR_VERSION
from sideline_client.games.unity.communicator_pb2 import Envelope, TrainerGreeting
from sideline_client.games.unity.port import GO_ON, METHOD, QUIT, SERVICE

GREETING = TrainerGreeting(communicator_version=COMMUNICATOR_VERSION, capabilities=CAPABILITIES)


def seconds_for(steps: float) -> float:
    """From the stand-in's launch to the end of so many steps."""

    def exchange(call: Envelope, _: grpc.ServicerContext) -> Envelope:
        nonlocal steps
        answer = Envelope(header={"status": GO_ON if steps > 0 else QUIT})
        answer.input.step.SetInParent()
        if not call.output.HasField("step"):
            answer.input.greeting.CopyFrom(GREETING)
        for name, sent in call.output.step.behaviors.items():
            add = answer.input.step.behaviors[name].actions.add
            for record in sent.records:
                if not record.done:
                    add(continuous=balance(record.observations[0].floats.data))
                    steps -= 1
        return answer

    handler = grpc.unary_unary_rpc_method_handler(exchange, Envelope.FromString, Envelope.SerializeToString)
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE, {METHOD: handler})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with tempfile.TemporaryDirectory() as scratch:
        began = time.monotonic()
        subprocess.run([unity.build(Path(scratch), "Ball"), f"--mlagents-port={port}"], check=True)
        seconds = time.monotonic() - began
    server.stop(0)
    return seconds


def balance(observation: bytes) -> bytes:
    about_z, about_x, x, _, z, along_x, _, along_z = struct.unpack("<8f", observation)
    return struct.pack("<2f", x / 2 + along_x - 10 * about_z, -z / 2 - along_z - 10 * about_x)
