"""The learner's two loops: one trains, and one keeps the rows moving and the supervisor informed."""

import contextlib
import itertools
import json
import logging
import queue
import threading
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch

from sideline.experience.queue import Demand
from sideline.learner.curricula import Curricula
from sideline.learner.devices import check_device
from sideline.learner.registry import Registry
from sideline.learner.training_policy import TrainingPolicy
from sideline.policies.gateways import Gateways
from sideline.policies.lockstep import Lockstep
from sideline.policies.policy import Policy
from sideline.processes.child import Start
from sideline.processes.link_pb2 import Answer, Course, Envelope, Ready
from sideline.runs.folder import check_claimed
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

BEAT_SECONDS = 0.1
IDLE_BEATS = 10  # between two looks at a policy that no game plays


def run_learner(start: Start) -> None:
    check_device(start.config.device)
    torch.set_num_threads(1)  # until a policy asks for more
    if start.config.seed is not None:
        torch.manual_seed(start.config.seed)
    if start.config.repeatable:
        torch.set_deterministic_debug_mode("warn")  # or math threads would sum in any order
    Learner(start).run()


class Learner:
    def __init__(self, start: Start) -> None:
        self._supervisor, self._orders = start.supervisor, start.orders
        self._commands: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
        self._work, self._stopping = threading.Event(), threading.Event()
        self._reporting = threading.Lock()
        self._statuses: dict[str, pb.PolicyStatus] = {}  # as last reported
        self._registry = Registry(start.config, start.own_policy)
        self._curricula = Curricula(start.config)
        self._course = Course()
        self._follows_the_clock = not start.config.repeatable
        self._gateways = (
            Lockstep(self._registry, start.transport, start.config, self._work.set)
            if start.config.repeatable
            else Gateways(self._registry, start.transport, start.config.limits, self._work.set)
        )

    def run(self) -> None:
        self._supervisor.send(Envelope(ready=Ready(address=self._gateways.address)))
        while (order := self._orders.get()).WhichOneof("body") in ("command", "course"):
            self._commands.put(order)
        if not order.HasField("resume"):
            return
        check_claimed(run := Path(order.resume.run_dir))
        self._registry.resume(run)
        resumed = [policy.status() for policy in self._registry.policies.values()]
        self._supervisor.answer(order, Answer(status=pb.Status(policies=resumed)))
        threading.Thread(target=self._beat, name="beat", daemon=True).start()
        while not self._stopping.is_set():
            is_due = any(policy.is_due for policy in self._registry.training)
            self._work.wait(0 if is_due and self._may_work else BEAT_SECONDS)
            self._work.clear()
            while not self._commands.empty():
                self._obey(self._commands.get())
            if self._may_work:
                with self._gateways.turn() as may_take:
                    for policy in self._registry.training:
                        if (may_take and policy.demand) or policy.is_due:
                            self._iterate(policy)
                        self._save_if_due(policy)
                        policy.diagnosis.examine()
        self._wind_up()

    @property
    def _may_work(self) -> bool:
        """In a pause no batch is taken, so no more room is granted, and the pacing holds the games."""
        return self._gateways.learner_may_work and not self._course.paused

    def _obey(self, command: Envelope) -> None:
        """Between two updates, so that a command never meets half of one."""
        if command.HasField("course"):
            self._course = command.course
            for policy in self._registry.training:
                policy.follow(self._course)
            if command.question:
                self._supervisor.answer(command, Answer())
            return
        try:
            answer = Answer(text=self._save_all())
        except SidelineError as error:
            answer = Answer(refusal=str(error))
        self._supervisor.answer(command, answer)

    def _wind_up(self) -> None:
        self._gateways.wait_until_gone(timeout=2)
        with self._gateways.turn():
            for policy in self._registry.policies.values():
                self._gateways.digest(policy)
                for watcher in policy.intake.watchers:
                    watcher.close()
        try:
            self._save_all()
        finally:
            self._report(self._registry.policies.values())

    def _iterate(self, policy: TrainingPolicy) -> None:
        with policy.lock:
            segments = None if self._stopping.is_set() else policy.intake.take(policy.publication.version)
        self._gateways.digest(policy)  # the games collect the next batch during this update
        if segments is None and not policy.is_due:
            return
        if self._follows_the_clock:
            policy.algorithm.demand = partial(self._demand, policy)
        policy.follow(self._course)  # it may be newer than the command
        metrics = policy.learn(segments) | (policy.side.metrics() if policy.side else {})
        metrics |= self._curricula.judge(policy, self._registry.policies.values())
        self._gateways.publish(policy)
        self._supervisor.send(Envelope(metrics=json.dumps(metrics)))
        policy.diagnose(segments, metrics)
        if policy.settings.is_milestone(policy.iteration) and not policy.finished:
            # The regular saves warn of the disk.
            with contextlib.suppress(OSError), torch.random.fork_rng(devices=[]):
                policy.checkpoint(self._where_to_save())

    def _demand(self, learning: TrainingPolicy) -> Demand:
        """Anything that waits keeps an update from growing, but only the policy's own steps cut it short."""
        is_wanted = self._stopping.is_set() or not self._commands.empty()
        is_wanted |= any(policy.demand for policy in self._registry.training)
        return max(learning.demand, Demand.WAITING if is_wanted else Demand.NONE)

    def _save_if_due(self, policy: TrainingPolicy) -> None:
        # Stop in the editor is how a day's work ends, so the last game to leave counts too.
        is_idle = policy.finished or not (policy.intake.has_games or policy.is_due)
        is_due = is_idle or policy.iteration % policy.settings.checkpoint_freq == 0
        if not is_due or policy.iteration == policy.saved_iteration:
            return
        try:
            self._save(policy, in_passing=not is_idle)
        except OSError as error:  # the disk may have room again by the next one
            log.warning("Policy %r could not be saved, and trains on: %s", policy.name, error)
        if policy.finished:
            self._report(self._registry.policies.values())
        else:
            policy.engine_model.tell(again=bool(is_idle))

    def _save_all(self) -> str:
        """Says where."""
        saved, unsaved = [], []
        for policy in self._registry.training:
            try:
                saved.append(f"Policy {policy.name!r} is saved in {self._save(policy)}")
                log.info("%s", saved[-1])
                policy.engine_model.tell(again=True)
            except OSError as error:
                unsaved.append(f"Policy {policy.name!r} could not be saved: {error}.")
        if unsaved:
            raise SidelineError(" ".join([*unsaved, "Earlier checkpoints are untouched."]))
        return "\n".join(saved)

    def _save(self, policy: TrainingPolicy, in_passing: bool = False) -> Path:
        policy.saved_iteration = policy.iteration  # also if it fails, or it would try again at every beat
        run = self._where_to_save()
        with torch.random.fork_rng(devices=[]):  # an export draws, and a save may come at any time
            path = policy.save(run, in_passing)
        if not in_passing:
            policy.diagnosis.examine(at_once=True)
            self._send_findings(policy, at_once=True)
        return path

    def _send_findings(self, policy: TrainingPolicy, at_once: bool = False) -> None:
        with self._reporting:
            if report := policy.diagnosis.report(at_once):
                self._supervisor.send(Envelope(findings=report.model_dump_json()))

    def _where_to_save(self) -> Path:
        run = self._supervisor.ask(Envelope(where_to_save={})).result()
        if run.refusal:
            raise OSError(run.refusal)
        return Path(run.text)

    def _beat(self) -> None:
        beats = itertools.cycle(range(IDLE_BEATS))
        while not self._stopping.is_set():
            try:
                order = self._orders.get(timeout=BEAT_SECONDS)
            except queue.Empty:
                self._keep_up(idle_too=not next(beats))
            else:
                self._stopping.set() if order.HasField("stop") else self._commands.put(order)
                self._work.set()

    def _keep_up(self, idle_too: bool) -> None:
        policies = [
            policy
            for name, policy in self._registry.policies.items()
            if idle_too or policy.intake.has_games or name not in self._statuses
        ]
        for policy in policies:
            self._gateways.keep_up(policy)
        if policies:
            self._report(policies)
        for policy in self._registry.training:
            self._send_findings(policy)

    def _report(self, changed: Iterable[Policy]) -> None:
        with self._reporting:  # or an older status could overtake a newer one
            self._statuses |= {policy.name: policy.status() for policy in changed}
            self._supervisor.send(Envelope(status=pb.Status(policies=self._statuses.values())))
