"""Connecting this process to a cluster, and a worker to this process's folder."""

import contextlib
import logging
import os
import signal
import threading
from pathlib import Path

import ray

from sideline_client.protocol.errors import SidelineError


def join(address: str) -> None:
    """For the rest of the process, since a call after leaving would make Ray start a cluster.

    A program that has already joined one keeps it.
    """
    if ray.is_initialized():
        return
    if "://" in address or address == "local":
        raise SidelineError(
            f"--ray takes `auto` or the head's HOST:PORT, on one of its nodes. Got {address!r}."
        )
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise SidelineError(f"Cannot join the Ray cluster at {address}: {error}") from None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler exits at once


def enter(folder: Path) -> None:
    """Relative paths then mean what they did where the command was given. A node may lack the folder."""
    with contextlib.suppress(OSError):
        os.chdir(folder)
