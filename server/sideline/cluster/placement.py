"""A supervisor's children as Ray actors."""

import logging
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sideline.cluster.host import SUPERVISOR, Host, frozen_tunnel
from sideline.cluster.joining import join
from sideline.cluster.tunnels import call
from sideline.config.schema import Config
from sideline.gateway.access import PLAY_TOKEN_VARIABLE
from sideline.processes.link import Link
from sideline.processes.link_pb2 import Envelope, Launch
from sideline.processes.placement import Job, Process
from sideline_client.transport.credentials import TOKEN_VARIABLE, read_token

log = logging.getLogger("sideline")

PATIENCE_SECONDS = 20.0  # before a wait for room in the cluster is logged


class RayCluster:
    """A job has one actor for the whole run. Ray restarts it, and the supervisor begins each attempt."""

    def __init__(self, config: Config) -> None:
        security = config.security
        files = {TOKEN_VARIABLE: security.token_file, PLAY_TOKEN_VARIABLE: security.play_token_file}
        # In the actors' arguments, since a runtime environment is shown to whoever can list the actors.
        self._tokens = {name: token for name, file in files.items() if (token := read_token(file, name))}
        self._attempts: dict[str, _Attempt] = {}
        self._accept: Callable[[Link], None] | None = None
        join(str(config.ray))

    def start(self, job: Job) -> Process:
        last = self._attempts.get(job.name)
        attempt = self._attempts[job.name] = _Attempt(job, last.actor if last else self._create(job))
        self._introduce(attempt)
        return attempt

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        """Nothing can call the supervisor, so it calls each gateway."""
        self._accept = accept
        for attempt in self._attempts.values():
            self._introduce(attempt)
        return SUPERVISOR, lambda: None

    def close(self) -> None:
        while self._attempts:
            self._attempts.popitem()[1].kill()

    def _introduce(self, attempt: "_Attempt") -> None:
        if self._accept:
            self._accept(call(attempt.actor, frozen_tunnel(attempt.name), attempt.begun))

    def _create(self, job: Job) -> Any:
        name, is_learner = f"sideline {job.name} {uuid.uuid4().hex}", job.role == "learner"
        # Where there is room for it, the one learner of most runs needs no shared storage.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        actor_class: Any = ray.remote(Host)
        return actor_class.options(
            name=name,
            num_cpus=(job.config.num_cpus or 1) if is_learner else 1,
            num_gpus=int(is_learner and job.config.device == "cuda"),
            scheduling_strategy=here if is_learner and not job.own_policy else "SPREAD",
            max_restarts=-1,  # the supervisor counts them, against limits.restarts
        ).remote(name, job.role, Path.cwd(), self._tokens)


class _Attempt:
    def __init__(self, job: Job, actor: Any) -> None:
        self.actor, self.name = actor, uuid.uuid4().hex
        self.begun = actor.begin.options(max_task_retries=-1).remote(self.name)
        self.link = call(actor, self.name, self.begun)
        security = job.config.security.model_copy(update={"token_file": None, "play_token_file": None})
        config = job.config.model_copy(update={"security": security})
        self.link.send(Envelope(launch=Launch(config=config.model_dump_json(), own_policy=job.own_policy)))
        threading.Thread(target=self._explain_delay, args=(job,), daemon=True).start()

    def kill(self) -> None:
        ray.kill(self.actor)

    def wait(self) -> str:
        return "the loss of its Ray actor"

    def _explain_delay(self, job: Job) -> None:
        if not ray.wait([self.begun], timeout=PATIENCE_SECONDS)[0]:
            log.warning("Waiting for Ray to place the %s. `ray status` shows what it lacks.", job.name)
