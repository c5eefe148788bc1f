"""Whether a change helped: runs in groups of seeds, with intervals. docs/experiments.md has the keys."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sideline.config.algorithms import SETTINGS
from sideline.config.documents import merge
from sideline.config.recorded import SERVED, recorded
from sideline.evaluation.intervals import difference, mean_of
from sideline.runs import metrics
from sideline.runs.steering_file import read_changes
from sideline_client.acting.checkpoints import Checkpoint, checkpoint_paths, policy_folder
from sideline_client.protocol.errors import SidelineError

Entry = dict[str, Any]

MEASURES = {"final_return": 1, "steps_to_goal": -1, "seconds_to_goal": -1}  # and which way is better
_BOOKKEEPING = {  # these have no effect on what is learned
    *("checkpoint_freq", "keep_checkpoints", "history_bytes", "record", "eval_freq", "eval_episodes"),
    *("game.game_port", "game.game_logs", "game.timeout_wait"),
}


@dataclass(frozen=True)
class Curve:
    """How one policy of one run has learned."""

    run: Path
    settings: Entry
    """By dotted key. They are in its checkpoints, so there are none before the first."""
    lines: list[Entry]
    """Of its metrics, from the first that has a score."""

    def measures(self, goal: float) -> Entry:
        met = next((line for line in self.lines if line["episode_return_mean"] >= goal), {})
        figures = self.lines[-1]["episode_return_mean"], met.get("env_steps"), met.get("seconds")
        return dict(zip(MEASURES, figures, strict=True))


def compare(runs: Sequence[Path], goal: float | None = None) -> Entry:
    """What `sideline compare --json` prints. Each group is held against the first of its policy."""
    by_policy: dict[str, list[Curve]] = {}
    unscored = []
    found = {path: _runs_in(path) for path in runs}
    # A change to the game's own code is in no setting, so several folders of runs are kept apart.
    folders = [path for path in found if found[path] != [path]]
    for run in {run.resolve(): run for own in found.values() for run in own}.values():
        apart = {"folder": str(run.parent)} if len(folders) > 1 else {}
        for policy, curve in (curves := read_curves(run)).items():
            curve.settings.update(apart if curve.settings else {})
            by_policy.setdefault(policy, []).append(curve)
        unscored += [] if curves else [str(run)]
    policies = [{"policy": name} | compare_curves(curves, goal) for name, curves in by_policy.items()]
    return {"policies": policies, "unscored": unscored}


def read_curves(run: Path) -> dict[str, Curve]:
    """By policy, for those that have finished an episode."""
    shared = _flat(recorded(run).model_dump(mode="json", include={"game", "policies", *SERVED}))
    by_policy, curves = metrics.read_metrics(run), {}
    saved = {policy: _settings(run, policy) for policy in by_policy}
    for policy, lines in by_policy.items():
        settings = saved[policy]
        # It learns among the run's other policies, so a change to one of those is a change for it too.
        others = {
            f"policies.{other}.{key}": value
            for other in saved
            for key, value in saved[other].items()
            if value != settings.get(key)
        }
        circumstances = settings and settings | shared | others | _steered(run, policy)
        scored = [line for line in lines if line["episode_return_mean"] is not None]
        # A few lucky episodes do not reach a goal, just as they do not meet stop_reward.
        window = settings.get("return_window", 0)
        full = next((at for at, line in enumerate(scored) if line["episodes"] >= window), 0)
        if scored:
            curves[policy] = Curve(run, circumstances, scored[full:])
    return curves


def _runs_in(path: Path) -> list[Path]:
    """The run itself, or those in a folder of runs."""
    found = [*path.glob(metrics.FILE)] or sorted(path.glob(f"*/{metrics.FILE}"))
    if not found:
        raise SidelineError(f"{path} is neither a run nor a folder of runs: it has no {metrics.FILE}.")
    return [file.parent for file in found]


def _settings(run: Path, policy: str) -> Entry:
    for path in checkpoint_paths(policy_folder(run, policy)):
        with contextlib.suppress(SidelineError):  # it may be pruned as we read
            saved = Checkpoint.open(path).settings
            # A key that came with a later release has its default.
            return _flat(merge(_defaults(saved["algo"]), saved))
    return {}


def _steered(run: Path, policy: str) -> Entry:
    """The values that were set while it trained, in order. No two runs are steered at just the same step."""
    found: Entry = {}
    for change in read_changes(run) or ():
        if change.parameter is not None:
            key = f"parameters.{change.parameter}"
        else:
            key = "learning_rate" if change.policy == policy else f"policies.{change.policy}.learning_rate"
        found.setdefault(f"steered.{key}", []).append(change.value)
    return found


def _defaults(algo: str) -> Entry:
    return SETTINGS[algo]().model_dump(mode="json") if algo in SETTINGS else {}


def _flat(document: Mapping[str, Any], prefix: str = "") -> Entry:
    """By dotted key, and only what bears on learning."""
    flat: Entry = {}
    for key, value in document.items():
        if not isinstance(value, Mapping):
            flat[prefix + key] = value
        elif value.keys() == {"start", "end", "steps"} and value["start"] == value["end"]:
            flat[prefix + key] = value["start"]  # a schedule that stands still
        else:
            flat |= _flat(value, f"{prefix}{key}.")
    return {key: value for key, value in flat.items() if key not in _BOOKKEEPING and value != []}


def _differing(one: Entry, other: Entry) -> list[str]:
    """The keys, less those that only follow from the choice of an algorithm."""
    usual = [_flat(_defaults(each["algo"])) for each in (one, other)]
    return [
        key
        for key in one | other
        if one.get(key) != other.get(key)
        and (key == "algo" or (one.get(key), other.get(key)) != (usual[0].get(key), usual[1].get(key)))
    ]


def compare_curves(curves: list[Curve], goal: float | None = None) -> Entry:
    """Of one policy."""
    if goal is None:
        stops = [stop for curve in curves if (stop := curve.settings.get("stop_reward")) is not None]
        peaks = [max(line["episode_return_mean"] for line in curve.lines) for curve in curves]
        goal = float(min(stops or peaks))
    groups: list[list[Curve]] = []
    for curve in curves:
        alike = (own for own in groups if curve.settings and own[0].settings)
        if group := next((own for own in alike if not _differing(own[0].settings, curve.settings)), None):
            group.append(curve)
        else:
            groups.append([curve])
    known = [group[0].settings for group in groups if group[0].settings]
    keys = dict.fromkeys(key for one in known for other in known for key in _differing(one, other))
    entries = [_describe(group, list(keys), goal) for group in groups]
    for entry in entries[1:]:
        entry["against_first"] = {name: _judge(name, entry["runs"], entries[0]["runs"]) for name in MEASURES}
    self_play = any(key.startswith("self_play.") for settings in known for key in settings)
    return {"goal": goal, "self_play": self_play, "groups": entries}


def _describe(group: list[Curve], keys: list[str], goal: float) -> Entry:
    runs: list[Entry] = [{"run": str(curve.run)} | curve.measures(goal) for curve in group]
    settings = group[0].settings
    entry: Entry = {"settings": {key: settings[key] for key in keys if key in settings}, "runs": runs}
    entry["reached"] = sum(run["steps_to_goal"] is not None for run in runs)
    for name in MEASURES:
        samples = [run[name] for run in runs if run[name] is not None]
        entry[name] = asdict(mean_of(samples)) if samples else None
        if name != "final_return" and len(samples) > 1:  # neither steps nor seconds can be negative
            entry[name]["low"] = max(entry[name]["low"], 0.0)
    return entry | {"against_first": None}


def _judge(name: str, runs: list[Entry], baseline: list[Entry]) -> Entry:
    samples = [[run[name] for run in each] for each in (runs, baseline)]
    if any(None in each for each in samples):  # to leave out the runs that failed would flatter their group
        return {"difference": None, "verdict": "not reached by all"}
    gap = difference(*samples)
    verdict = {1: "better", 0: "within the noise", -1: "worse"}[gap.side_of(0) * MEASURES[name]]
    return {"difference": asdict(gap), "verdict": "too few seeds" if gap.low is None else verdict}
