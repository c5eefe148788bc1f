"""A program with a side channel of its own, which trains a build through mlagents-envs: SERVER BUILD LOGS"""

import sys
import uuid

from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel

from sideline_client import Client, MLAgentsAdapter, RunFinished

server, build, logs = sys.argv[1:]
own_channel = RawBytesChannel(uuid.UUID(int=5))
with Client(server, seed=0) as client:
    adapter = MLAgentsAdapter(client)
    env = UnityEnvironment(build, side_channels=[*adapter.side_channels, own_channel], log_folder=logs)
    try:
        own_channel.send_raw_data(b"hello")
        for _ in range(3):
            adapter.step(env)
        adapter.reset(env)
        while True:
            adapter.step(env)
    except RunFinished as finished:
        print(finished)
    finally:
        env.close()
