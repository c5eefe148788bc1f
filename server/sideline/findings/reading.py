"""Reading a run's reports, for a finished run or a live one. It needs no torch."""

import contextlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from sideline.config.algorithms import SETTINGS
from sideline.findings.case import Case
from sideline.findings.evidence import Evidence
from sideline.findings.progress import Progress, is_settled
from sideline.findings.report import FOLDER, Finding, Report
from sideline.findings.rules import judge
from sideline.runs import metrics
from sideline_client.acting.checkpoints import Checkpoint, checkpoint_paths, policy_folder
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Space, Spaces

LINES_READ = 2000  # of a long run's metrics: so many at random, and so many at the end


def read_reports(run: Path) -> list[Report]:
    """One for each policy, in the order of their names. A live run renews them every few seconds.

    A run that was trained without them gets the findings that its metrics allow, and no sensors.
    """
    reports = list(map(_read, run.glob(f"{FOLDER}/*.json"))) or _from_metrics(run)
    return sorted(reports, key=lambda report: report.policy)


def with_way_back(report: Report, run: Path) -> Report:
    """Names the checkpoint that a collapse calls for, which only the run's folder knows."""
    fallen_to = report.score or 0

    def completed(finding: Finding) -> Finding:
        if finding.code != "collapsed":
            return finding
        kept = _checkpoints(run, report.policy)
        best = max(kept, key=lambda checkpoint: checkpoint.merit, default=None)
        advice = "No checkpoint that is better was kept. A lower --checkpoint-freq would keep one."
        if best and best.episode_return_mean is not None and best.episode_return_mean > fallen_to:
            advice = (
                f"Go back to {best.path.relative_to(run).as_posix()} in the run's folder, which scored "
                f"{best.episode_return_mean:.4g}: give its path to --init-from, with a new --run-dir."
            )
        return finding.model_copy(update={"message": f"{finding.message} {advice}"})

    return report.model_copy(update={"findings": list(map(completed, report.findings))})


def _read(path: Path) -> Report:
    try:
        return Report.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise SidelineError(f"Cannot read the findings in {path}. Remove the file.") from None


def _checkpoints(run: Path, policy: str) -> list[Checkpoint]:
    """Newest first."""
    whole = []
    for path in checkpoint_paths(policy_folder(run, policy)):
        with contextlib.suppress(SidelineError):
            whole.append(Checkpoint.open(path))
    return whole


def _from_metrics(run: Path) -> list[Report]:
    try:
        texts = (run / metrics.FILE).read_bytes().splitlines()
    except OSError:
        return []
    drawn = np.random.default_rng(0).permutation(max(len(texts) - LINES_READ, 0))[:LINES_READ]
    policies: dict[str, list[dict[str, Any]]] = {}
    for text in [*(texts[index] for index in np.sort(drawn)), *texts[-LINES_READ:]]:
        with contextlib.suppress(ValueError, KeyError, TypeError):  # a crash may have cut it
            policies.setdefault(str((line := json.loads(text))["policy"]), []).append(line)
    return [with_way_back(_replayed(run, name, lines), run) for name, lines in policies.items()]


def _replayed(run: Path, policy: str, lines: list[dict[str, Any]]) -> Report:
    kept = _checkpoints(run, policy)
    settings, spaces = SETTINGS["ppo"](), Spaces(Space("tuple"), Space("tuple"))
    with contextlib.suppress(IndexError, KeyError, ValidationError):
        settings, spaces = SETTINGS[kept[0].settings["algo"]].model_validate(kept[0].settings), kept[0].spaces
    spread = max((float(np.std(each.returns)) for each in kept if each.returns), default=0)
    progress = Progress(settings.return_window, from_scratch=not settings.init_path)
    for line in lines:
        with contextlib.suppress(KeyError, TypeError):
            entropy = line.get("entropy")
            progress.add(line, [], bool(kept and entropy is not None and is_settled(entropy, spaces)), spread)
    case = Case(policy, spaces, settings, Evidence.of(spaces, progress), has_rivals="elo" in lines[-1])
    return Report(policy=policy, env_steps=progress.steps, score=progress.score, findings=judge(case))
