"""`sideline play` as Ray tasks."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayTaskError

from sideline.cluster.joining import enter, join
from sideline_client.cli.play import play_games
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.credentials import Credentials

log = logging.getLogger("sideline")

SEEDS_APART = 1 << 16  # the copies in one task count up from its seed
FAREWELL_SECONDS = 10.0


def spread_games(
    cluster: str,
    workers: int | None,
    server: str,
    options: GameOptions,
    credentials: Credentials,
    seed: int | None,
) -> str:
    """Run `play_games` in each of several processes. Ray starts one again if it dies, or if its node does."""
    join(cluster)
    workers = workers or max(sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes()), 1)
    log.info("Playing on %s, in %d Ray %s.", server, workers, "task" if workers == 1 else "tasks")
    cpus = options.num_processes or 1  # a task keeps to those that it has reserved
    options = replace(options, num_processes=cpus)
    task: Any = ray.remote(_play).options(num_cpus=cpus, scheduling_strategy="SPREAD", max_retries=-1)
    seeds = [None if seed is None else (seed + n * SEEDS_APART) % (1 << 31) for n in range(workers)]
    tasks = [task.remote(Path.cwd(), server, options, credentials, own) for own in seeds]
    try:
        # The first to end speaks for all: the run has finished, or the game is at fault.
        reason = ray.get(ray.wait(tasks)[0][0])
        # Ray can crash this process if a task is cancelled just as it starts, as one that is retried may be.
        ray.wait(tasks, num_returns=workers, timeout=FAREWELL_SECONDS)
        return reason
    except RayTaskError as error:
        raise SidelineError(str(error.cause if isinstance(error.cause, SidelineError) else error)) from None
    except KeyboardInterrupt:
        return "Stopped."
    finally:
        for running in tasks:
            ray.cancel(running)  # as Ctrl-C, so that it closes its builds
        ray.wait(tasks, num_returns=workers, timeout=FAREWELL_SECONDS)


def _play(folder: Path, server: str, options: GameOptions, credentials: Credentials, seed: int | None) -> str:
    enter(folder)
    return play_games(server, options, credentials, seed)
