"""The server, inside your own Python program."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sideline.config.loading import load_config
from sideline.config.resolving import all_settings
from sideline.supervisor.supervisor import Callback, Supervisor
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import as_dict

log = logging.getLogger("sideline")


class Server:
    """Starts a server, and returns once games can play. Its gateway and learner are processes of their own.

    `config` is the path of a config file, or a dict with the same keys. `mapping(behavior, team)` gives a
    policy's name, in place of the config's rules; it runs in this process, once for each squad.

    `callback(metrics)` gets each iteration's line of metrics.jsonl, as a dict, on a thread of the server.
    If it returns True, the run is saved and finishes.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        mapping: Callable[[str, int], str] | None = None,
        callback: Callable[[dict[str, Any]], object] | None = None,
    ) -> None:
        source = Path(config) if isinstance(config, str | os.PathLike) else config
        if not (callback is None or callable(callback)):
            raise SidelineError(f"The callback is {callback!r}, but must be a function of one dict.")
        settings = load_config(source)
        if not settings.frozen and any(each.eval_freq for each in all_settings(settings).values()):
            log.warning("eval_freq has no effect: an embedded server runs no games. Use `sideline train`.")
        self._thread = threading.local()
        self._supervisor = Supervisor(settings, mapping, callback=callback and partial(self._call, callback))
        self._failure_raised = False
        self._supervisor.start()

    @property
    def address(self) -> str:
        """HOST:PORT, for games; with commas between, if there are several gateways."""
        return self._supervisor.address

    @property
    def http_address(self) -> str:
        """HOST:PORT, for HTTP. It is empty unless the config has an `http_port`."""
        return self._supervisor.http_address

    @property
    def run_dir(self) -> Path:
        return self._supervisor.run_dir

    def status(self) -> dict[str, Any]:
        """What `sideline status --json` prints. It stays readable after the server has stopped."""
        return as_dict(self._supervisor.status())

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until the run has finished, and say whether it has. Raises `SidelineError` if it failed."""
        if getattr(self._thread, "calls_back", False):
            raise SidelineError("A callback cannot wait for its own server. To stop the run, return True.")
        try:
            return self._supervisor.wait(timeout)
        except SidelineError:
            self._failure_raised = True
            raise

    def stop(self) -> None:
        """Save a checkpoint of each policy, and stop. Raises a failure that `wait` has not yet raised."""
        self._supervisor.stop()
        if not self._failure_raised:
            self.wait()

    def _call(self, callback: Callback, metrics: dict[str, Any]) -> object:
        self._thread.calls_back = True
        return callback(metrics)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
