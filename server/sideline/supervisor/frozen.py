"""What takes the learner's place under --frozen: it publishes a run's checkpoints, and writes nothing.

It needs no torch and little time, so it runs on threads of the supervisor's process.
"""

import itertools
import logging
import threading
from collections.abc import Callable
from pathlib import Path

from sideline.adapt.mlagents.finding import find_policy
from sideline.config.mlagents.results import find_models
from sideline.config.policy import PolicySettings
from sideline.config.schema import Config
from sideline.policies.gateways import Gateways
from sideline.policies.policy import Policy, check_fit, frozen_policy
from sideline.processes.link import Acceptor
from sideline_client.acting.checkpoints import (
    Checkpoint,
    DamagedCheckpoint,
    checkpoint_paths,
    checkpoint_sources,
    find_checkpoint,
    find_checkpoints,
)
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import Mismatch, SidelineError
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")

BEAT_SECONDS = 0.1
BEATS_BETWEEN_LOOKS = 5


class FrozenRun:
    def __init__(self, config: Config, transport: Acceptor, report: Callable[[pb.Status], None]) -> None:
        if not config.restore:
            raise SidelineError("--frozen serves what the run has, so it cannot go with --no-restore.")
        self._config, self._report = config, report
        self.policies: dict[str, Policy] = {}  # replaced rather than changed, so any thread can iterate
        lent = _policies_in(source) if (source := config.checkpoint_of("")) else []  # by `defaults`
        names = [*config.policies, *lent]
        # The run may be one of mlagents-learn. A lone .onnx is not, as it may be an export of ours.
        self._pinned = {
            name: path for name, path in find_models(config.run_dir).items() if path.suffix == ".pt"
        }
        self._pinned |= {name: source for name in names if (source := config.checkpoint_of(name))}
        for name, source in self._pinned.items():
            if not find_models(source):  # an ML-Agents model waits for its game's spaces
                self.policies[name] = self._load(name, find_checkpoint(source, name, any_sole=True))
        self._adding = threading.Lock()
        self._seen: set[Path] = set()
        self._warned: set[str] = set()
        faults = self._look(lambda policy: None)
        if not (self.policies or self._pinned):
            raise faults[0] if faults else _nothing_to_serve(config.run_dir)
        self._warn(faults)
        self._gateways = Gateways(self, transport, config.limits, wake=lambda: None)
        self.address = self._gateways.address
        self._closing = threading.Event()
        self._beat()
        self._thread = threading.Thread(target=self._follow, name="frozen", daemon=True)
        self._thread.start()

    def enroll(self, name: str, declare: pb.Declare) -> Policy:
        with self._adding:
            if name in self._pinned and name not in self.policies:
                game = Spaces.from_proto(declare.spaces)
                imported = find_policy(self._pinned[name], name, game, apart=True)
                check_fit(declare, policy := self._load(name, imported), imported.path)
                self.policies = {**self.policies, name: policy}
        if name not in self.policies:
            raise Mismatch(
                f"Behavior {declare.behavior!r} needs the policy {name!r}, but the frozen run "
                f"{self._config.run_dir} has only {', '.join(map(repr, {**self._pinned, **self.policies}))}. "
                "Correct the name, or give the server a `mapping`."
            )
        check_fit(declare, self.policies[name], self._config.run_dir)
        return self.policies[name]

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._gateways.wait_until_gone(timeout=2)
        self._gateways.close()
        self._beat()

    def _follow(self) -> None:
        for beat in itertools.count(1):
            if self._closing.wait(BEAT_SECONDS):
                return
            if beat % BEATS_BETWEEN_LOOKS == 0:
                self._warn(self._look(self._announce))
            self._beat()

    def _beat(self) -> None:
        for policy in self.policies.values():
            self._gateways.digest(policy)
        self._report(pb.Status(policies=[policy.status() for policy in self.policies.values()]))

    def _announce(self, policy: Policy) -> None:
        self._gateways.publish(policy)
        log.info("Policy %r now plays iteration %d.", policy.name, policy.iteration)

    def _look(self, adopted: Callable[[Policy], None]) -> list[SidelineError]:
        """Adopt each policy's newest whole checkpoint. Returns what is wrong with any that are newer."""
        faults: list[SidelineError] = []
        seen = set()
        for source in checkpoint_sources(self._config.run_dir):
            paths = checkpoint_paths(source) or [source]
            seen.update(paths)
            for path in itertools.takewhile(lambda path: path not in self._seen, paths):
                try:
                    if policy := self._adopt(Checkpoint.open(path)):
                        adopted(policy)
                    break
                except DamagedCheckpoint as error:
                    seen.remove(path)  # someone may still be copying it in
                    faults += [error] if path.exists() else []  # or the learner has just pruned it
                except SidelineError as error:
                    faults.append(error)
        self._seen = seen
        return faults

    def _adopt(self, checkpoint: Checkpoint) -> Policy | None:
        name, served = checkpoint.policy, self.policies.get(checkpoint.policy)
        if name in self._pinned or (served and checkpoint.version <= served.publication.version):
            return None
        newer = self._load(name, checkpoint)
        if served is None:
            with self._adding:
                self.policies = {**self.policies, name: newer}
            return newer
        if (newer.codec.spaces, newer.codec.state_size) != (served.codec.spaces, served.codec.state_size):
            raise SidelineError(
                f"The checkpoint {checkpoint.path} has other spaces or another memory than the one being "
                "served, so it needs a restart of the server."
            )
        with served.lock:
            served.publication, served.settings = newer.publication, newer.settings
            served.iteration, served.intake.env_steps = newer.iteration, newer.intake.env_steps
        return served

    def _load(self, name: str, checkpoint: Checkpoint) -> Policy:
        return frozen_policy(name, checkpoint, PolicySettings(), self._config.limits.orphan_ticks)

    def _warn(self, faults: list[SidelineError]) -> None:
        texts = set(map(str, faults))
        for text in sorted(texts - self._warned):
            log.warning("%s It is passed over.", text)
        self._warned = texts


def _policies_in(source: Path) -> list[str]:
    return list(find_models(source)) or [checkpoint.policy for checkpoint in find_checkpoints(source)]


def _nothing_to_serve(run: Path) -> SidelineError:
    return SidelineError(
        f"--frozen serves checkpoints, but {run} has none. Name a run folder or a checkpoint with --run-dir."
    )
