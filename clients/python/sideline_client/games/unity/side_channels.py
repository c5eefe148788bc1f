"""What travels beside the steps: engine settings and parameters to the game, and its stats to the server."""

import logging
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from uuid import UUID

from sideline_client.client import Client, Summary
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")

# As mlagents-learn sets them.
ENGINE_DEFAULTS = {
    "width": 84.0,
    "height": 84.0,
    "quality_level": 5.0,
    "time_scale": 20.0,
    "target_frame_rate": -1.0,
    "capture_frame_rate": 60.0,
}

Frame = tuple[UUID, bytes]

_FRAME_HEADER = struct.Struct("<16sI")
_SUMMARIES: dict[int, Summary] = {1: "latest", 2: "sum"}  # means and histograms are both averaged


class SideChannels:
    """One session's. A `realtime` game keeps its own speed and window, unless given a `time_scale`."""

    def __init__(self, client: Client, realtime: bool = False, time_scale: float | None = None) -> None:
        self._client = client
        self._realtime = realtime
        self._overrides = {} if time_scale is None else {"time_scale": time_scale}
        self._engine: dict[str, float] = {}
        self._sent: pb.Settings | None = None
        self.asks_for_reset = False  # with the frames that `outgoing` last gave
        self._unknown: set[UUID] = set()

    def outgoing(self) -> list[Frame]:
        """The settings, at first and whenever they have changed."""
        parameters = self._client.parameters
        settings, sent = parameters.settings(), self._sent
        self.asks_for_reset = sent is not None and sent.resets != settings.resets
        if settings is sent:
            return []
        engine = {} if self._realtime else ENGINE_DEFAULTS | dict(settings.engine)
        engine |= self._overrides
        frames = [(ENGINE, payload) for payload in _engine_payloads(engine)] if engine != self._engine else []
        for name in sorted(settings.parameters):
            if sent is None or _entry(settings, name) != _entry(sent, name):
                seed = int(parameters.random.integers(1 << 31))
                frames.append((PARAMETERS, _parameter_payload(name, *_entry(settings, name), seed)))
        self._engine, self._sent = engine, settings
        return frames

    def receive(self, frames: Iterable[Frame]) -> None:
        stats = []
        for channel, payload in frames:
            if channel == STATS:
                stats.append(_read_stat(payload))
            elif channel not in self._unknown:
                self._unknown.add(channel)
                log.warning("Nothing reads the game's side channel %s. MLAgentsAdapter can.", channel)
        # A ratio of nothing to nothing is no reason to stop a game.
        if stats := [stat for stat in stats if math.isfinite(stat[1])]:
            self._client.report(stats)


def pack(frames: Iterable[Frame]) -> bytes:
    return b"".join(_FRAME_HEADER.pack(id_.bytes_le, len(payload)) + payload for id_, payload in frames)


def unpack(data: bytes) -> Iterator[Frame]:
    end = 0
    while end < len(data):
        start = end + _FRAME_HEADER.size
        channel, length = _FRAME_HEADER.unpack(data[end:start].ljust(_FRAME_HEADER.size, b"\0"))
        end = start + length
        if end > len(data):
            raise SidelineError("The game sent a side channel's message that is cut off.")
        yield UUID(bytes_le=channel), data[start:end]


def _engine_payloads(settings: Mapping[str, float]) -> Iterator[bytes]:
    try:
        if "width" in settings:
            yield struct.pack("<iii", 0, int(settings["width"]), int(settings["height"]))
        if "time_scale" in settings:
            yield struct.pack("<if", 2, settings["time_scale"])
        for kind, name in ((1, "quality_level"), (3, "target_frame_rate"), (4, "capture_frame_rate")):
            if name in settings:
                yield struct.pack("<ii", kind, int(settings[name]))
    except (struct.error, OverflowError):
        raise SidelineError(
            f"Unity cannot read the engine settings {dict(settings)}. It takes 32-bit numbers."
        ) from None


def _entry(settings: pb.Settings, name: str) -> tuple[float, pb.Sampler | None]:
    return settings.parameters.get(name, math.nan), settings.samplers.get(name)


def _parameter_payload(name: str, value: float, sampler: pb.Sampler | None, seed: int) -> bytes:
    """Unity does the drawing, whenever the game reads the parameter."""
    try:
        key = struct.pack("<i", len(name)) + name.encode("ascii")
        if sampler is None:
            return key + struct.pack("<if", 0, value)
        key += struct.pack("<ii", 1, seed)
        if not (ends := sampler.ranges):
            return key + struct.pack("<iff", 1, sampler.mean, sampler.deviation)
        if len(ends) == 2:
            return key + struct.pack("<iff", 0, *ends)
        return key + struct.pack(f"<ii{len(ends)}f", 2, len(ends), *ends)
    except (UnicodeEncodeError, OverflowError):
        raise SidelineError(
            f"Unity cannot read the parameter {name!r} = {value:g}. It takes ASCII names and float32 values."
        ) from None


def _read_stat(payload: bytes) -> tuple[str, float, Summary]:
    try:
        length = int.from_bytes(payload[:4], "little")
        name, value, method = struct.unpack_from(f"<{length}sfi", payload, 4)
    except struct.error:
        raise SidelineError("The game sent a stat that is cut off.") from None
    return name.decode(errors="replace"), value, _SUMMARIES.get(method, "mean")
