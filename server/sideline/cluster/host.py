"""The Ray actor in which a gateway or a learner runs, and its way to the others."""

import asyncio
import contextlib
import os
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from sideline.cluster.joining import enter
from sideline.cluster.tunnels import Tunnel, call
from sideline.processes.child import Start, run_main
from sideline.processes.link import Link, LinkClosed
from sideline_client.protocol.errors import SidelineError

SUPERVISOR = "supervisor"  # the address of a frozen run, which is in no actor and so cannot be called


def frozen_tunnel(attempt: str) -> str:
    return f"{attempt}/frozen"


class Host:
    """Ray keeps one handle across restarts. So each attempt has a name, and tunnels of its own."""

    def __init__(self, name: str, role: str, folder: Path, variables: dict[str, str]) -> None:
        enter(folder)
        os.environ.update(variables)
        self._name, self._role, self._attempt = name, role, ""
        self._tunnels: dict[str, Tunnel] = {}
        self._watches: set[asyncio.Task[None]] = set()

    async def begin(self, attempt: str) -> None:
        """Start the child. `attempt` is also the name of its tunnel to the supervisor."""
        if self._attempt == attempt:
            return
        if self._attempt:  # the last one failed or was cut off
            os._exit(1)  # Ray starts a new process, and calls again
        self._attempt, self._handle = attempt, ray.get_runtime_context().current_actor
        self._tunnels = {attempt: Tunnel(), frozen_tunnel(attempt): Tunnel()}
        # It need not leave: its process ends with the supervisor's, or at the next `begin`.
        arguments = self._main, self._tunnels[attempt].link, lambda launch: self, lambda code: None
        threading.Thread(target=run_main, args=arguments, name=self._role, daemon=True).start()

    async def put(self, tunnel: str, data: bytes) -> None:
        await self._tunnels[tunnel].put(data)

    async def take(self, tunnel: str) -> bytes:
        return await self._tunnels[tunnel].take()

    async def connect(self, attempt: str, tunnel: str, gateway: Any) -> None:
        """A gateway dials this learner."""
        if attempt != self._attempt:
            raise LinkClosed
        self._tunnels[tunnel] = Tunnel()
        self._watches.add(watch := asyncio.create_task(self._outlive(gateway, tunnel)))
        watch.add_done_callback(self._watches.discard)
        await asyncio.to_thread(self._accept, self._tunnels[tunnel].link)

    async def is_current(self, attempt: str) -> bool:
        return attempt == self._attempt

    async def remain(self) -> None:
        """Never returns, so the caller hears only of this process's end."""
        await asyncio.Event().wait()

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        self._accept = accept
        return f"{self._attempt} {self._name}", lambda: None

    def dial(self, address: str) -> Link:
        if address == SUPERVISOR:
            return self._tunnels[frozen_tunnel(self._attempt)].link
        (attempt, name), tunnel = address.split(" ", 1), uuid.uuid4().hex
        try:
            learner = ray.get_actor(name)
        except ValueError:
            raise LinkClosed from None

        def broken() -> None:
            # A supervisor introduces only new learners. So this gateway fails, and its successor dials.
            with contextlib.suppress(RayError):
                if ray.get(learner.is_current.options(max_task_retries=-1).remote(attempt)):
                    raise SidelineError("A gateway has lost its link to a learner that is still running.")

        return call(learner, tunnel, learner.connect.remote(attempt, tunnel, self._handle), broken)

    async def _outlive(self, gateway: Any, tunnel: str) -> None:
        with contextlib.suppress(RayError):
            await gateway.remain.remote()
        self._tunnels.pop(tunnel).cut()

    def _main(self, start: Start) -> None:
        config = start.config.model_copy(update={"host": ray.util.get_node_ip_address()})
        # Imported here, so that a gateway's actor never loads torch.
        if self._role == "gateway":
            from sideline.gateway.process import run_gateway

            asyncio.run(run_gateway(start._replace(config=config)))
        else:
            from sideline.learner.learner import run_learner

            run_learner(start._replace(config=config))
