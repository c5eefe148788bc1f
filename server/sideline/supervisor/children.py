"""A server's gateways and learners: starting them, introducing them, and replacing any that dies."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import TypeVar

from sideline.config.schema import Config
from sideline.processes.interpreters import dismiss_spares
from sideline.processes.link import LinkClosed
from sideline.processes.link_pb2 import Answer, Course, Envelope, Ready, Resume
from sideline.processes.placement import Job, Placement, ThisMachine
from sideline.supervisor.child import Child
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

Result = TypeVar("Result")
_RESUMABLE = "The run can be resumed from its last checkpoint."


class Children:
    def __init__(
        self,
        config: Config,
        placement: Placement,
        course: Course,
        receive: Callable[[Child, Envelope], None],
        give_up: Callable[[SidelineError], None],
    ) -> None:
        """Starts the processes, which then take a few seconds to import their libraries."""
        self.restarts = 0
        self.by_name: dict[str, Child] = {}
        self.gateways: dict[str, Ready] = {}  # where each listens
        self._config, self._placement, self._receive, self._give_up = config, placement, receive, give_up
        self._introductions: dict[str, Envelope] = {}  # of each learner
        self._course = course
        self._lock = threading.RLock()
        self._in_service = False  # before, a death fails the start; after, it is mended
        for job in _jobs(config):
            self._start(job)
        dismiss_spares()  # the config may have made the run frozen, or placed it on a cluster

    def await_ready(self) -> None:
        """Wait until every child has checked the config."""
        self.gateways = {child.job.name: self._pin_ports(child) for child in self._with_role("gateway")}
        for learner in self._with_role("learner"):
            _await(learner, learner.ready)

    def resume(self, run: Callable[[], Path]) -> dict[str, pb.Status]:
        """Hand the run folder to the learners. Returns what each has found in it."""
        self._run = run
        return {learner.job.name: self._resume(learner) for learner in self._with_role("learner")}

    def check_in_service(self) -> None:
        if not self._in_service:
            raise SidelineError("The server is starting or stopping. Try again in a moment.")

    def command(self, request: pb.CommandRequest) -> list[Answer]:
        """Waits for every learner's answer."""
        return self._ask_learners(Envelope(command=request))

    def steer(self, course: Course) -> None:
        """Waits until every learner follows it. A child's successor follows it too."""
        with self._lock:
            self._course = course
            for gateway in self._with_role("gateway"):
                gateway.link.send(Envelope(course=course))
        self._ask_learners(Envelope(course=course))

    def _ask_learners(self, question: Envelope) -> list[Answer]:
        asked = {each: each.link.ask(question) for each in self._with_role("learner")}
        return [_await(learner, answer) for learner, answer in asked.items()]

    def introduce(self, own_policy: str, address: str) -> None:
        """Tell the gateways where a learner is."""
        with self._lock:
            self._introductions[own_policy] = Envelope(learner={"own_policy": own_policy, "address": address})
            for gateway in self._with_role("gateway"):
                gateway.link.send(self._introductions[own_policy])

    def enter_service(self) -> None:
        with self._lock:
            if dead := next((child for child in self.by_name.values() if child.ended.done()), None):
                raise _failure(dead)
            self._in_service = True
            for learner in self._with_role("learner"):
                self.introduce(learner.job.own_policy, learner.ready.result().address)

    def stop(self, finished: str) -> SidelineError | None:
        """Gateways go first, so that their last rows are counted. Returns what went wrong, if anything."""
        with self._lock:
            self._in_service = False
            living = [child for child in self.by_name.values() if not child.ended.done()]
        for role in ("gateway", "learner"):
            leaving = [child for child in living if child.job.role == role]
            for child in leaving:
                child.stop(finished)
            futures.wait([child.ended for child in leaving])
        return next((child.failure for child in living if child.failure), None)

    def kill(self) -> None:
        with self._lock:
            self._in_service = False
        for child in self.by_name.values():
            child.kill()
        futures.wait([child.ended for child in self.by_name.values()])

    def _with_role(self, role: str) -> list[Child]:
        return [child for child in self.by_name.values() if child.job.role == role]

    def _start(self, job: Job) -> Child:
        child = Child(job, self._placement.start(job))
        child.link.send(Envelope(course=self._course))
        self.by_name[job.name] = child
        child.listen(self._receive, self._replace)
        return child

    def _pin_ports(self, gateway: Child) -> Ready:
        """A successor must take the ports that the games know, even if the system chose them."""
        ready = _await(gateway, gateway.ready)
        addresses = {"port": ready.address, "http_port": ready.http_address}
        ports = {key: int(address.rpartition(":")[2]) for key, address in addresses.items() if address}
        gateway.job.config = gateway.job.config.model_copy(update=ports)
        return ready

    def _note_address(self, name: str, ready: Ready) -> None:
        """In a cluster, a successor may be on another node."""
        if ready.address != self.gateways[name].address:
            log.warning("The %s has moved from %s to %s.", name, self.gateways[name].address, ready.address)
        self.gateways[name] = ready

    def _resume(self, learner: Child) -> pb.Status:
        return _await(learner, learner.link.ask(Envelope(resume=Resume(run_dir=str(self._run()))))).status

    def _replace(self, dead: Child) -> None:
        """Runs on the dead child's own thread."""
        job, limits = dead.job, self._config.limits
        with self._lock:
            if not self._in_service:
                return
            job.deaths = 1 if time.monotonic() - dead.began > limits.steady_seconds else job.deaths + 1
            if job.deaths > limits.restarts:
                cause = f"The {job.name} keeps dying, and limits.restarts is {limits.restarts}."
                self._give_up(SidelineError(f"{cause} {_RESUMABLE}\n{dead.failure}"))
                return
            source = " from the last checkpoint" if job.role == "learner" else ""
            log.error("%s\nRestarting the %s%s.", dead.failure, job.name, source)
            self.restarts += 1
            try:
                child = self._start(job)
            except OSError as error:  # the memory may have run out, or the working folder may be gone
                self._give_up(SidelineError(f"The {job.name} cannot be restarted: {error}. {_RESUMABLE}"))
                return
            if job.role == "gateway":
                child.ready.add_done_callback(lambda ready: self._note_address(job.name, ready.result()))
                for introduction in self._introductions.values():
                    child.link.send(introduction)
                return
        with contextlib.suppress(SidelineError):  # if this one dies too, its own thread replaces it
            address = _await(child, child.ready).address
            self._resume(child)
            self.introduce(job.own_policy, address)


def _jobs(config: Config) -> list[Job]:
    if config.port + config.num_workers > 65536:
        raise SidelineError(f"{config.num_workers} ports from {config.port} would pass 65535.")
    jobs = []
    for index in range(config.num_workers):
        own = {
            "port": config.port and config.port + index,
            "http_port": None if index else config.http_port,
            "seed": None if config.seed is None else (config.seed + index) % (1 << 31),
        }
        name = f"gateway {index + 1}" if config.num_workers > 1 else "gateway"
        jobs.append(Job("gateway", name, config.model_copy(update=own)))
    if not config.frozen:
        for policy in dict.fromkeys(["", *config.own_learners]):
            jobs.append(Job("learner", f"learner of {policy!r}" if policy else "learner", config, policy))
    return jobs


def _await(child: Child, future: futures.Future[Result]) -> Result:
    """The future's result, or else the reason that the child has ended."""
    while not child.ended.done():
        with contextlib.suppress(TimeoutError):
            try:
                return future.result(timeout=0.05)  # a bounded wait lets Ctrl-C through on Windows
            except LinkClosed:
                child.ended.result()
    raise _failure(child)


def _failure(child: Child) -> SidelineError:
    return child.failure or SidelineError(f"The {child.job.name} was stopped.")


def placement_for(config: Config) -> Placement:
    if not config.ray:
        return ThisMachine()
    from sideline.cluster.placement import RayCluster  # Ray is an extra

    return RayCluster(config)
