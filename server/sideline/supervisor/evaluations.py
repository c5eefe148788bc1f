"""Scoring a training run's checkpoints on the side, one at a time, each in a process with its own games."""

import contextlib
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator

from sideline.config.resolving import all_settings
from sideline.runs.checkpoints import awaiting_evaluation, open_checkpoints
from sideline.runs.files import write_whole
from sideline.runs.metrics import EVALUATIONS, Metrics
from sideline.supervisor.supervisor import Supervisor
from sideline_client.acting.checkpoints import EVALUATION, Checkpoint, policy_folders

log = logging.getLogger("sideline")

POLL_SECONDS = 0.5


@contextlib.contextmanager
def evaluating(supervisor: Supervisor) -> Iterator[None]:
    """Around a run. If that finishes, the block ends once its last checkpoints have their scores."""
    if not any(settings.eval_freq for settings in all_settings(supervisor.config).values()):
        yield
        return
    evaluator = _Evaluator(supervisor)
    thread = threading.Thread(target=evaluator.run, name="evaluator", daemon=True)
    thread.start()
    try:
        yield
        if supervisor.finished:
            log.info("Evaluating the last checkpoints. Ctrl-C skips that.")
            evaluator.has_finished.set()
            with contextlib.suppress(KeyboardInterrupt):
                while thread.is_alive():
                    thread.join(POLL_SECONDS)
    finally:
        evaluator.cancel()
        thread.join()


class _Evaluator:
    def __init__(self, supervisor: Supervisor) -> None:
        self.has_finished, self._cancelled = threading.Event(), threading.Event()
        self._supervisor, self._metrics = supervisor, Metrics(lambda: supervisor.run_dir)
        self._tried: set[tuple[str, int]] = set()

    def run(self) -> None:
        while not self._cancelled.is_set():
            has_finished = self.has_finished.is_set()
            if checkpoint := next(self._waiting(has_finished), None):
                self._tried.add((checkpoint.policy, checkpoint.version))
                self._evaluate(checkpoint)
            elif has_finished:
                return
            else:
                self._cancelled.wait(POLL_SECONDS)

    def cancel(self) -> None:
        self._cancelled.set()

    def _waiting(self, has_finished: bool) -> Iterator[Checkpoint]:
        """The newest first, since the oldest is the next to be pruned."""
        waiting = []
        for folder in policy_folders(self._supervisor.run_dir):
            checkpoints = [each for each in open_checkpoints(folder) if each.settings.get("eval_freq")]
            last = [each for each in checkpoints[:1] if has_finished and each.evaluation is None]
            waiting += last + awaiting_evaluation(checkpoints)
        waiting.sort(key=lambda each: -each.seconds)
        return (each for each in waiting if (each.policy, each.version) not in self._tried)

    def _evaluate(self, checkpoint: Checkpoint) -> None:
        name = f"{checkpoint.policy!r} at step {checkpoint.env_steps:,}"
        command = [
            sys.executable,
            "-P",
            "-m",
            "sideline.evaluation",
            self._supervisor.run_dir,
            checkpoint.path,
        ]
        if not (process := self._run(list(map(str, command)))):
            return
        if process.returncode:
            log.warning("Policy %s could not be evaluated. %s", name, process.stderr.strip()[-1000:])
            return
        score = json.loads(process.stdout)
        log.info("Policy %s scores %.4g in greedy play.", name, score["episode_return_mean"])
        with contextlib.suppress(OSError):  # it may have been pruned meanwhile
            write_whole(checkpoint.path / EVALUATION, process.stdout.encode())
        line = {key: getattr(checkpoint, key) for key in ("policy", "iteration", "env_steps")}
        self._metrics.append(EVALUATIONS, line | {"evaluation_return_mean": score["episode_return_mean"]})

    def _run(self, command: list[str]) -> subprocess.CompletedProcess[str] | None:
        """None if it was cancelled."""
        pipes = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipes, stderr=pipes, encoding="utf-8", errors="replace"
        ) as child:
            while not self._cancelled.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output = child.communicate(timeout=POLL_SECONDS)
                    return subprocess.CompletedProcess(command, child.returncode, *output)
            child.terminate()
            child.communicate()
        return None
