"""Functions as Ray tasks, a few at a time."""

import itertools
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from sideline.cluster.games import FAREWELL_SECONDS
from sideline.cluster.joining import enter, join
from sideline_client.protocol.errors import SidelineError

Result = TypeVar("Result")


def spread_tasks(
    cluster: str, tasks: Iterator[Callable[[], Result]], at_once: int, cpus: int
) -> Generator[Result, None, None]:
    """The results, as they come. The next task is asked for only after the last result was taken."""
    join(cluster)
    if not any(node["Alive"] and node["Resources"].get("CPU", 0) >= cpus for node in ray.nodes()):
        raise SidelineError(f"Each task needs {cpus} CPUs on one node, and no node of {cluster} has so many.")
    remote: Any = ray.remote(_call).options(num_cpus=cpus, scheduling_strategy="SPREAD")
    running: list[Any] = []
    try:
        while True:
            running += [
                remote.remote(Path.cwd(), task) for task in itertools.islice(tasks, at_once - len(running))
            ]
            if not running:
                return
            (ended,), running = ray.wait(running)
            yield ray.get(ended)
    except RayError as error:
        cause = getattr(error, "cause", None)
        raise SidelineError(str(cause if isinstance(cause, SidelineError) else error)) from None
    finally:
        for task in running:
            ray.cancel(task)  # as Ctrl-C, so that it closes its builds
        if running:
            ray.wait(running, num_returns=len(running), timeout=FAREWELL_SECONDS)


def _call(folder: Path, task: Callable[[], Result]) -> Result:
    enter(folder)
    return task()
