"""Standard output and error for commands that run for days. Losing them must not cost the run."""

import contextlib
import io
import sys
import threading
from collections import deque
from typing import Any

PATIENCE_SECONDS = 1.0
MOST_HELD = 10_000  # writes, while nobody reads; then the oldest go


def shield_output() -> None:
    """From now on, printing neither fails on a closed pipe or a full disk, nor waits for a stalled reader."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.flush()
            raw = _Shielded(getattr(stream.buffer, "raw", stream.buffer))
            setattr(sys, name, io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True))


class _Shielded(io.BufferedIOBase):
    """A thread does the writing. Whoever prints waits for it, but only while it keeps up."""

    name = "<output>"

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self._held: deque[bytes] = deque(maxlen=MOST_HELD)
        self._changed = threading.Condition()
        self._is_busy = self._is_stalled = False
        threading.Thread(target=self._deliver, name="output", daemon=True).start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    def write(self, data: Any) -> int:
        with self._changed:
            self._held.append(bytes(data))
            self._is_busy = True
            self._changed.notify_all()
            if not self._is_stalled:
                self._is_stalled = not self._changed.wait_for(lambda: not self._is_busy, PATIENCE_SECONDS)
        return len(data)

    def _deliver(self) -> None:
        while True:
            with self._changed:
                if not self._held:
                    self._is_busy = self._is_stalled = False
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._held)
                data = self._held.popleft()
            with contextlib.suppress(OSError):
                while data:
                    data = data[self._raw.write(data) or 0 :]
