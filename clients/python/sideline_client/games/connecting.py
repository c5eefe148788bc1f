"""Making each game's client."""

import itertools
from collections.abc import Callable

from sideline_client.client import Client
from sideline_client.games import Connect
from sideline_client.games.options import GameOptions


def connector(
    address: str, options: GameOptions, seed: int | None, make: Callable[..., Client] = Client
) -> Connect:
    seeds = itertools.repeat(None) if seed is None else itertools.count(seed)

    def connect(name: str) -> Client:
        mode = options.inference_mode.value
        return make(address, mode, name=name, realtime=options.realtime, seed=next(seeds))

    return connect
