"""The learner's part in the findings: it gathers a policy's evidence, and makes its reports."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from sideline.config.policy import PolicySettings
from sideline.experience.segments import Segments
from sideline.findings.case import Case, Role
from sideline.findings.evidence import Evidence
from sideline.findings.progress import Progress
from sideline.findings.report import Finding, Report
from sideline.findings.rules import judge
from sideline.findings.sensors import describe
from sideline.learner.reliance import measure_reliance
from sideline.models.network import Network
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.rows import Rows
from sideline_client.protocol.spaces import Array

log = logging.getLogger("sideline")

FILE = "evidence.json"  # in a checkpoint
REFRESH_SECONDS = 3.0
SHARE = 0.005  # of the learner's time, which examining may take
MOST_GATHERED = 1 << 20  # numbers, of batches that wait to be taken in
_EVIDENCE = TypeAdapter(Evidence)


class Diagnosis:
    def __init__(
        self,
        name: str,
        network: Network,
        settings: PolicySettings,
        progress: Progress,
        resumed: Checkpoint | None,
        returns: Callable[[], Sequence[float]],
    ) -> None:
        """`progress` is for a policy that has no evidence to resume. `returns` are those of its score."""
        self._name, self._network, self._settings = name, network, settings
        self.evidence = Evidence.of(network.spaces, progress)
        if resumed and FILE in resumed.sha256:
            with contextlib.suppress(ValueError):  # another release's, so it is gathered anew
                self.evidence = _EVIDENCE.validate_json(resumed.read(FILE))
                self.evidence.resume()
        self.all_roles: Callable[[], Sequence[Role]] = list  # of the whole run
        self._findings: list[Finding] | None = None if resumed else []  # the last report stands meanwhile
        self._moves = np.zeros(len(network.spaces.observation.leaves) + 1)
        self._random = np.random.default_rng(0)
        self._returns = returns
        self._gathered: list[Segments] = []
        self._gathered_rows = 0
        self._most_rows = min(
            MOST_GATHERED // (network.spaces.observation.width + network.state_size), 16_000
        )
        self._line: Mapping[str, Any] = {"env_steps": progress.began}
        self._unexamined: Segments | None = None
        self._latest: Sequence[Array | None] = [None] * len(self.evidence.ranges)
        self._has_news = self._has_failed = False
        self._examine_at = self._report_at = 0.0

    def glimpse(self, rows: Rows) -> None:
        """Takes each arrival, since a slow game's batches are too far apart for a live picture."""
        if any(leaf.is_image for leaf in self._network.spaces.observation.leaves):
            self._latest, self._has_news = [column[-1].copy() for column in rows.observations], True

    def add(self, segments: Segments | None, taught: Segments | None, line: Mapping[str, Any]) -> None:
        """One iteration. `taught` is what cloning has learned from, and stands in for a batch."""
        self._line, self._unexamined = line, segments or taught
        if segments:
            self._gathered.append(segments)
            self._gathered_rows += segments.rows.size
        elif taught and not self._examine_at:
            self.evidence.add_ranges(taught.rows, taught.learn.nonzero()[0], self._network.spaces)
        # Many rows cost hardly more to take in than a few, and the longer a run, the less each one matters.
        steps = self.evidence.steps
        if self._gathered_rows >= min(steps, max(steps // 16, 2000), self._most_rows):
            self._take_in()

    def examine(self, at_once: bool = False) -> None:
        """Bring the findings and the reliance up to date. Unless `at_once`, only if it is time."""
        if not at_once and time.monotonic() < self._examine_at:
            return
        began, segments, self._unexamined = time.thread_time(), self._unexamined, None
        if not (segments or (at_once and self._examine_at)):
            return
        if at_once:
            self._take_in()
        with self._guarded():
            self._findings = judge(self._case())
            if segments:
                self._moves = self._moves / 2 + measure_reliance(self._network, segments, self._random)
        self._examine_at = time.monotonic() + max(REFRESH_SECONDS, (time.thread_time() - began) / SHARE)
        self._has_news = True

    def report(self, at_once: bool = False) -> Report | None:
        """Unless `at_once`, only if there is news and it is time. Any thread may ask."""
        if self._findings is None or not (
            at_once or (self._has_news and time.monotonic() >= self._report_at)
        ):
            return None
        self._has_news, self._report_at = False, time.monotonic() + REFRESH_SECONDS
        *moves, whole = self._moves.tolist()
        shares = [round(min(moved / (whole or 1), 1), 3) if self._examine_at else None for moved in moves]
        parts = zip(
            self._network.spaces.observation.leaves, self.evidence.ranges, shares, self._latest, strict=True
        )
        sensors = [
            describe(index, leaf, own.ever, share, latest)
            for index, (leaf, own, share, latest) in enumerate(parts)
        ]
        return Report(
            policy=self._name,
            env_steps=self._line["env_steps"],
            score=self.evidence.progress.score,
            findings=self._findings,
            sensors=sensors,
        )

    def files(self) -> dict[str, bytes]:
        """For a checkpoint, so that the evidence goes back with the weights."""
        self._take_in()
        return {FILE: _EVIDENCE.dump_json(self.evidence)}

    def _take_in(self) -> None:
        parts, self._gathered, self._gathered_rows = self._gathered, [], 0
        if parts:
            with self._guarded():
                self.evidence.add(Segments.concat(parts), self._line, self._returns(), self._network.spaces)

    def _case(self) -> Case:
        roles = sorted(self.all_roles())
        own = [role for role in roles if role.policy == self._name]
        # PettingZoo does not say who is against whom.
        sides = {(role.team, role.policy if role.engine == "pettingzoo" else "") for role in roles}
        return Case(
            self._name,
            self._network.spaces,
            self._settings,
            self.evidence,
            behaviors=tuple(dict.fromkeys(role.behavior or "default" for role in own))[:3],
            engine=max((role.engine for role in own), default=""),
            has_rivals=len(sides) > 1,
        )

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # whatever is wrong with a diagnosis, it must not cost the run
            if not self._has_failed:
                log.exception("The findings of policy %r are incomplete, and it trains on.", self._name)
            self._has_failed = True
