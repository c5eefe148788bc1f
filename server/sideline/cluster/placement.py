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
from sideline.link import Link
from sideline.link_pb2 import Envelope, Launch
from sideline.supervisor.children import Post, Process
from sideline_client.credentials import TOKEN_VARIABLE, read_token

log = logging.getLogger("sideline")

PATIENCE_SECONDS = 20.0  # before a wait for room in the cluster is logged


class RayCluster:
    """A post has one actor for the whole run. Ray restarts it, and the supervisor begins each life."""

    def __init__(self, config: Config) -> None:
        security = config.security
        files = {TOKEN_VARIABLE: security.token_file, PLAY_TOKEN_VARIABLE: security.play_token_file}
        # In the actors' arguments, since a runtime environment is shown to whoever can list the actors.
        self._tokens = {name: token for name, file in files.items() if (token := read_token(file, name))}
        self._lives: dict[str, _Life] = {}
        self._accept: Callable[[Link], None] | None = None
        join(str(config.ray))

    def start(self, post: Post) -> Process:
        last = self._lives.get(post.name)
        life = self._lives[post.name] = _Life(post, last.actor if last else self._create(post))
        self._introduce(life)
        return life

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        """Nothing can call the supervisor, so it calls each gateway."""
        self._accept = accept
        for life in self._lives.values():
            self._introduce(life)
        return SUPERVISOR, lambda: None

    def close(self) -> None:
        while self._lives:
            self._lives.popitem()[1].kill()

    def _introduce(self, life: "_Life") -> None:
        if self._accept:
            self._accept(call(life.actor, frozen_tunnel(life.name), life.begun))

    def _create(self, post: Post) -> Any:
        name, is_learner = f"sideline {post.name} {uuid.uuid4().hex}", post.role == "learner"
        # Where there is room for it, the one learner of most runs needs no shared storage.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        actor_class: Any = ray.remote(Host)
        return actor_class.options(
            name=name,
            num_cpus=post.config.num_cpus if is_learner else 1,
            num_gpus=int(is_learner and post.config.device == "cuda"),
            scheduling_strategy=here if is_learner and not post.own_policy else "SPREAD",
            max_restarts=-1,  # the supervisor counts them, against limits.restarts
        ).remote(name, post.role, Path.cwd(), self._tokens)


class _Life:
    def __init__(self, post: Post, actor: Any) -> None:
        self.actor, self.name = actor, uuid.uuid4().hex
        self.begun = actor.begin.options(max_task_retries=-1).remote(self.name)
        self.link = call(actor, self.name, self.begun)
        security = post.config.security.model_copy(update={"token_file": None, "play_token_file": None})
        config = post.config.model_copy(update={"security": security})
        self.link.send(Envelope(launch=Launch(config=config.model_dump_json(), own_policy=post.own_policy)))
        threading.Thread(target=self._explain_delay, args=(post,), daemon=True).start()

    def kill(self) -> None:
        ray.kill(self.actor)

    def wait(self) -> str:
        return "the loss of its Ray actor"

    def _explain_delay(self, post: Post) -> None:
        if not ray.wait([self.begun], timeout=PATIENCE_SECONDS)[0]:
            log.warning("Waiting for Ray to place the %s. `ray status` shows what it lacks.", post.name)
