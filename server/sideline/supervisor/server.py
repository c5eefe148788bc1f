"""The server, inside your own Python program."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sideline.config.loading import load_config
from sideline.supervisor.supervisor import Supervisor
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import as_dict


class Server:
    """Starts a server, and returns once games can play. Its gateway and learner are processes of their own.

    `config` is the path of a config file, or a dict with the same keys. `mapping(behavior, team)` gives a
    policy's name, in place of the config's rules; it runs in this process, once for each squad.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        mapping: Callable[[str, int], str] | None = None,
    ) -> None:
        source = Path(config) if isinstance(config, str | os.PathLike) else config
        self._supervisor = Supervisor(load_config(source), mapping)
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

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
