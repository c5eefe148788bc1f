"""One run, as the page shows it. Reading it writes nothing and takes no lock."""

import base64
import bisect
import contextlib
import os
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from sideline.config.recorded import recorded
from sideline.findings.reading import read_reports
from sideline.findings.report import FOLDER as FINDINGS
from sideline.runs import metrics, presence
from sideline.runs.presence import Presence
from sideline.runs.steering_file import read_changes
from sideline.view.history import History, Line, columns
from sideline.view.outlook import SCORE, STOPS, outlook
from sideline_client.acting.checkpoints import Checkpoint, checkpoint_paths, policy_folders
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import fetch_status, send_command
from sideline_client.transport.credentials import Credentials

STATUS_SECONDS = 3.0
GLANCE_POINTS, SPARK_POINTS = 100, 25
# All that a reader of a run opens. A folder comes before what it holds, so that no link is looked into.
_READ = ("*.json*", FINDINGS, f"{FINDINGS}/*", *("checkpoints" + "/*" * depth for depth in range(4)))

Entry = dict[str, Any]
T = TypeVar("T")


class Run:
    def __init__(self, name: str, path: Path, root: Path, credentials: Credentials) -> None:
        self.name, self.path, self._root, self._credentials = name, path, root, credentials
        self._history = History(path / metrics.FILE)
        self._cache: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()

    @property
    def version(self) -> str:
        """Changes with whatever is shown of its files."""
        stats = []
        for name in ("*.json*", f"{FINDINGS}/*.json", "checkpoints/*"):
            with contextlib.suppress(FileNotFoundError):
                stats += [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, self.path.glob(name))]
        return str(hash(tuple(stats)))

    def check_links(self) -> None:
        root = self._root.resolve()
        for path in (path for pattern in _READ for path in self.path.glob(pattern)):
            if not Path(os.path.realpath(path)).is_relative_to(root):  # `resolve` raises for a loop
                raise SidelineError(
                    f"{path.relative_to(self.path)} is a link that leads out of {self._root}, so this run "
                    "is not read. View a folder that holds both."
                )

    def summary(self) -> Entry:
        """For the list of runs, where a fault of one must not hide the others."""
        try:
            entry = self._cached("summary", self._summarise)
            return entry | self._state(entry["policies"])
        except Exception as error:  # its files may hold anything
            return {"name": self.name, "state": "unreadable", "reason": str(error), "policies": {}}

    def details(self) -> Entry:
        self.check_links()
        config = recorded(self.path)
        game = config.game
        return {
            "game": game.env or game.env_fn or (game.game and Path(game.game).name),
            "parameters": config.model_dump(mode="json")["parameters"],
            "changes": read_changes(self.path) or [],
            "checkpoints": self._cached("checkpoints", self._list_checkpoints),
        }

    def curves(self) -> Entry:
        self.check_links()
        policies = self._lines()
        for (policy, iteration), score in metrics.read_evaluations(self.path).items():
            if lines := policies.get(policy):  # they are thinned, so the nearest takes it
                at = bisect.bisect_left(lines, iteration, key=lambda line: line["iteration"])
                lines[min(at, len(lines) - 1)]["evaluation_return_mean"] = score
        return {policy: columns(lines) for policy, lines in policies.items()}

    def reports(self) -> list[Entry]:
        """Each policy's findings and sensors."""
        self.check_links()
        return self._cached(
            "reports", lambda: [_with_urls(each.model_dump()) for each in read_reports(self.path)]
        )

    def checkpoints(self) -> dict[str, Checkpoint]:
        """By their path in the run's `checkpoints`, each policy's newest first."""
        found = {}
        for folder in policy_folders(self.path):
            for path in checkpoint_paths(folder):
                with contextlib.suppress(SidelineError):  # it may be pruned as we read
                    found[f"{folder.name}/{path.name}"] = Checkpoint.open(path)
        return found

    def command(self, request: pb.CommandRequest) -> str:
        self.check_links()
        if not ((here := Presence.read(self.path)) and here.runs_here(self.path)):
            raise SidelineError(f"No server on this machine is training {self.name}.")
        return send_command(_dialable(here.address), self._credentials, request)

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        version, (known, value) = self.version, self._cache.get(name, (None, None))
        if version != known:
            self._cache[name] = version, (value := make())
        return value

    def _lines(self, *most: int) -> dict[str, list[Line]]:
        with self._lock:
            self._history.catch_up()
            return self._history.lines(*most)

    def _summarise(self) -> Entry:
        self.check_links()
        version = self.version  # before the reading, so that whatever comes meanwhile is another
        lines, here = self._lines(GLANCE_POINTS), Presence.read(self.path)
        newest = {each.policy: each for each in reversed(self.checkpoints().values())}
        latest = here.settings if here else {}
        changes = [change for change in read_changes(self.path) or [] if change.parameter is not None]
        changed_at = changes[-1].env_steps if changes else {}
        # The first is the one that a page opens with.
        names = sorted({*lines, *newest}, key=lambda name: (SCORE not in lines.get(name, [{}])[-1], name))
        policies = {
            name: _glance(
                lines.get(name, []),
                latest.get(name, latest.get("")),
                newest.get(name),
                changed_at.get(name, 0),
            )
            for name in names
        }
        warnings = 0
        with contextlib.suppress(SidelineError):  # the run's page says so
            if (self.path / FINDINGS).exists():  # to work them out from the metrics is too slow for a list
                found = (finding for report in self.reports() for finding in report["findings"])
                warnings = sum(finding["level"] == "warning" for finding in found)
        written = (
            path.stat().st_mtime for name in (metrics.FILE, presence.FILE) for path in self.path.glob(name)
        )
        return {
            "name": self.name,
            "version": version,
            "warnings": warnings,
            "policies": policies,
            "written": max(written, default=0),
        }

    def _state(self, policies: Entry) -> Entry:
        if not (here := Presence.read(self.path)):  # from a release that did not say how it ended
            return {
                "state": "finished" if policies and all(map(_has_met_a_stop, policies.values())) else "ended"
            }
        entry: Entry = {"state": here.state(self.path), "reason": here.reason, "started": here.started}
        if here.runs_here(self.path):
            try:
                entry["status"] = fetch_status(_dialable(here.address), self._credentials, STATUS_SECONDS)
            except SidelineError as error:
                entry["reason"] = str(error)
        elif entry["state"] == "live":
            entry["reason"] = f"It trains on {here.machine}. To steer it, start the view there."
        return entry

    def _list_checkpoints(self) -> list[Entry]:
        found = self.checkpoints()
        best = {each.policy: each for each in sorted(found.values(), key=lambda each: each.merit)}
        shown = ("policy", "iteration", "env_steps", "episode_return_mean")
        return [
            {"name": name, "best": each is best[each.policy]} | {key: getattr(each, key) for key in shown}
            for name, each in found.items()
        ]


def _glance(lines: list[Line], settings: Entry | None, saved: Checkpoint | None, changed_at: int) -> Entry:
    settings = settings or (saved.settings if saved else {})
    seen = outlook(lines, settings, saved.returns if saved else [], changed_at)
    scores = [line[seen.measure] for line in lines if seen.measure in line]
    return seen._asdict() | {
        "last": lines[-1] if lines else {},
        "spark": scores[:: -(len(scores) // SPARK_POINTS + 1)][::-1],
        "algo": settings.get("algo"),
        "goals": {key: settings[stop] for key, stop in STOPS.items() if settings.get(stop) is not None},
    }


def _has_met_a_stop(policy: Entry) -> bool:
    return any(policy["last"].get(key, goal - 1) >= goal for key, goal in policy["goals"].items())


def _dialable(address: str) -> str:
    return address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")


def _with_urls(report: Entry) -> Entry:
    for sensor in report["sensors"]:
        if sensor["picture"]:
            sensor["picture"] = f"data:image/png;base64,{base64.b64encode(sensor['picture']).decode()}"
    return report
