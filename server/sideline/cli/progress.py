"""Showing a run as it goes: a live table in a terminal, and plain lines in a pipe."""

import contextlib
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from sideline.cli.tables import bottleneck_in_words, games_table, number, policies_table, worth_watching
from sideline.supervisor.supervisor import Supervisor
from sideline_client.transport.channel import as_dict

REFRESH_SECONDS = 0.5
GAMES_SHOWN = 8
STEADY_REFRESHES = 10  # before a bottleneck is worth a line

Show = Callable[[dict[str, Any], dict[str, float], bool], None]
"""Takes the status, each policy's steps per second, and whether this is the last time."""


@contextlib.contextmanager
def watching(supervisor: Supervisor) -> Iterator[None]:
    console, done = Console(), threading.Event()
    history: dict[str, deque[tuple[float, int]]] = defaultdict(lambda: deque(maxlen=10))

    def refresh() -> None:
        last = False
        while not last:
            last = done.wait(REFRESH_SECONDS)
            status, rates = as_dict(supervisor.status()), {}
            for policy in status["policies"]:
                (samples := history[policy["policy"]]).append((time.monotonic(), policy["rows"]["received"]))
                (then, steps_then), (now, steps_now) = samples[0], samples[-1]
                rates[policy["policy"]] = max(steps_now - steps_then, 0) / (now - then or 1)
            show(status, rates, last)

    with contextlib.ExitStack() as stack:
        show: Show = _Lines()
        if console.is_terminal:
            show = _live_view(stack.enter_context(Live(console=console, auto_refresh=False)))
        thread = threading.Thread(target=refresh, name="view", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield


def _live_view(live: Live) -> Show:
    def show(status: dict[str, Any], rates: dict[str, float], last: bool) -> None:
        parts: list[Any] = [policies_table(status["policies"], rates)] if status["policies"] else []
        if status["games"] and not last:
            parts += ["", games_table(status["games"][:GAMES_SHOWN])]
            if more := len(status["games"][GAMES_SHOWN:]):
                parts.append(f"and {more} more")
        if (timed := [policy for policy in status["policies"] if policy["bottleneck"]]) and not last:
            parts += ["", *(Text(bottleneck_in_words(policy), style="dim") for policy in timed)]
        if status["waiting_for"] and not last:
            parts.append(Text(f"Waiting for {status['waiting_for']}.", style="yellow"))
        live.update(Group(*parts), refresh=True)

    return show


class _Lines:
    """Prints what has changed, and less often as the run grows long."""

    def __init__(self) -> None:
        self._began = self._printed_at = time.monotonic()
        self._iterations: dict[str, int] = {}
        self._waiting_for = self._said_waiting_for = ""
        self._bottlenecks: Counter[tuple[str, str]] = Counter()  # how often each policy has had each

    def __call__(self, status: dict[str, Any], rates: dict[str, float], last: bool) -> None:
        # Only a wait that lasts is worth a line.
        if status["waiting_for"] == self._waiting_for != self._said_waiting_for and not last:
            self._said_waiting_for = self._waiting_for
            if self._waiting_for:
                print(f"Waiting for {self._waiting_for}.", flush=True)
        self._waiting_for = status["waiting_for"]
        for policy in status["policies"]:
            if policy["bottleneck"]:
                self._bottlenecks[seen := (policy["policy"], policy["bottleneck"]["part"])] += 1
                if self._bottlenecks[seen] == STEADY_REFRESHES:
                    print(bottleneck_in_words(policy), flush=True)
        now = time.monotonic()
        if not last and now - self._printed_at < min(1 + (now - self._began) / 30, 60):
            return
        self._printed_at = now
        for policy in status["policies"]:
            name = policy["policy"]
            if self._iterations.get(name, 0) != policy["iteration"]:
                self._iterations[name] = policy["iteration"]
                progress = "" if policy["progress"] is None else f"{policy['progress']:4.0%}  "
                extras = "".join(f"  {key} {number(value)}" for key, value in worth_watching(policy).items())
                print(
                    f"{name}  {progress}iteration {policy['iteration']}  steps {policy['env_steps']:,}  "
                    f"return {number(policy['episode_return_mean'])}{extras}  {rates[name]:,.0f} steps/s  "
                    f"games {len(status['games'])}",
                    flush=True,
                )
