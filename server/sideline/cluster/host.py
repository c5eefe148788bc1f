"""The Ray actor in which a gateway or a learner lives, and its way to the others."""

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

from sideline.child import Start, live
from sideline.cluster.joining import enter
from sideline.cluster.tunnels import Tunnel, call
from sideline.link import Link, LinkClosed
from sideline_client.errors import SidelineError

SUPERVISOR = "supervisor"  # the address of a frozen run, which is in no actor and so cannot be called


def frozen_tunnel(life: str) -> str:
    return f"{life}/frozen"


class Host:
    """Ray keeps one handle across restarts. So each life has a name, and knows no earlier one's tunnels."""

    def __init__(self, name: str, role: str, folder: Path, variables: dict[str, str]) -> None:
        enter(folder)
        os.environ.update(variables)
        self._name, self._role, self._life = name, role, ""
        self._tunnels: dict[str, Tunnel] = {}
        self._watches: set[asyncio.Task[None]] = set()

    async def begin(self, life: str) -> None:
        """Start the child. `life` is also the name of its tunnel to the supervisor."""
        if self._life == life:
            return
        if self._life:  # the last life failed or was cut off. Ray starts a new process, and calls again.
            os._exit(1)
        self._life, self._handle = life, ray.get_runtime_context().current_actor
        self._tunnels = {life: Tunnel(), frozen_tunnel(life): Tunnel()}
        # It need not leave: its process ends with the supervisor's, or at the next `begin`.
        arguments = self._main, self._tunnels[life].link, lambda launch: self, lambda code: None
        threading.Thread(target=live, args=arguments, name=self._role, daemon=True).start()

    async def put(self, tunnel: str, data: bytes) -> None:
        await self._tunnels[tunnel].put(data)

    async def take(self, tunnel: str) -> bytes:
        return await self._tunnels[tunnel].take()

    async def connect(self, life: str, tunnel: str, gateway: Any) -> None:
        """A gateway dials this learner."""
        if life != self._life:
            raise LinkClosed
        self._tunnels[tunnel] = Tunnel()
        self._watches.add(watch := asyncio.create_task(self._outlive(gateway, tunnel)))
        watch.add_done_callback(self._watches.discard)
        await asyncio.to_thread(self._accept, self._tunnels[tunnel].link)

    async def is_living(self, life: str) -> bool:
        return life == self._life

    async def remain(self) -> None:
        """Never returns, so the caller hears only of this process's end."""
        await asyncio.Event().wait()

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        self._accept = accept
        return f"{self._life} {self._name}", lambda: None

    def dial(self, address: str) -> Link:
        if address == SUPERVISOR:
            return self._tunnels[frozen_tunnel(self._life)].link
        (life, name), tunnel = address.split(" ", 1), uuid.uuid4().hex
        try:
            learner = ray.get_actor(name)
        except ValueError:
            raise LinkClosed from None

        def broken() -> None:
            # A supervisor introduces only new learners. So this gateway fails, and its successor dials.
            with contextlib.suppress(RayError):
                if ray.get(learner.is_living.options(max_task_retries=-1).remote(life)):
                    raise SidelineError("A gateway has lost its link to a learner that is still running.")

        return call(learner, tunnel, learner.connect.remote(life, tunnel, self._handle), broken)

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
