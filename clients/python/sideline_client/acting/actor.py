"""The actor: one version of a policy, run by ONNX Runtime. It is the only code that chooses actions."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from sideline_client.acting.binding import Binding
from sideline_client.acting.memories import Memories
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import EVALUATE, OUTSIDE, PackedRows, repeated
from sideline_client.protocol.spaces import Array, Spaces

NOISE_DRAWN_AHEAD = 4096  # numbers; drawing a few at a time would cost more than the network

_sessions: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
_loading = threading.Lock()


def open_session(model: bytes) -> Any:
    """The games in one process play the same weights, so they share one copy of them."""
    import onnxruntime  # a remote game never pays for this import

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False  # it holds megabytes for each version, and is no faster
    digest = hashlib.sha256(model).digest()
    with _loading:
        if (session := _sessions.get(digest)) is None:
            try:
                session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            except Exception as error:  # ONNX Runtime's errors have no base class of their own
                raise SidelineError(f"ONNX Runtime cannot load the policy's model: {error}") from None
            _sessions[digest] = session
    return session


class Actor:
    """The contract's `WeightsChunk` describes the model's inputs and outputs."""

    def __init__(self, model: bytes, version: int = 0, seed: int | np.random.Generator | None = None) -> None:
        self._session = open_session(model)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.version = version
        self.spaces = Spaces.from_json(metadata["spaces"])
        self.state_size = int(metadata["state_size"])
        self.state_interval = int(metadata["state_interval"])
        self.logged_state_size = self.state_size if self.state_interval else 0
        self.inputs = frozenset(value.name for value in self._session.get_inputs())
        self.observation_names = [f"obs_{i}" for i in range(len(self.spaces.observation.leaves))]
        self._random = np.random.default_rng(seed)
        self._noise = np.empty((0, self.spaces.noise_width), np.float32)

    def run(self, inputs: dict[str, Array], outputs: list[str]) -> list[Array]:
        """Run the model. Inputs that it does not take are ignored."""
        return self._session.run(outputs, {name: inputs[name] for name in self.inputs})

    @cached_property
    def binding(self) -> Binding:
        """What `decide` runs. Unlike `run`, it serves one thread at a time."""
        return Binding(self._session, ["action", "sample", "logp"] + ["next_state"] * bool(self.state_size))

    def feed(self, rows: PackedRows, memories: Memories) -> dict[str, bytes]:
        """The model's inputs for a squad's tick."""
        noise = self.draw_noise(rows.size)
        if "purpose" in rows.columns:
            noise = noise * (rows.column("purpose") != EVALUATE)[:, None]
        feed = {"noise": noise.tobytes(), "mask": rows.packed("mask")}
        for index, name in enumerate(self.observation_names):
            feed[name] = rows.observations[index]
        if self.state_size:
            state, action = memories.recall(rows, self.state_size)
            feed["state"], feed["prev_action"] = state.tobytes(), action.tobytes()
            feed["prev_reward"] = (rows.column("reward") + rows.column("group_reward")).tobytes()
        return feed

    def draw_noise(self, rows: int) -> Array:
        noise = self._noise  # read once, since threads may share an actor
        if len(noise) < rows:
            continuous, choices = self.spaces.continuous, sum(self.spaces.branches)
            count = max(rows, NOISE_DRAWN_AHEAD // self.spaces.noise_width)
            # Gumbel values, in a fifth of the time that NumPy's own take. The floor keeps them finite.
            noise = -np.log(-np.log(self._random.random((count, choices), np.float32) + 1e-12))
            if continuous:
                noise = np.hstack([self._random.standard_normal((count, continuous), np.float32), noise])
        self._noise = noise[rows:]
        return noise[:rows]


class Ask(NamedTuple):
    """One squad's tick, and what its agents remember."""

    rows: PackedRows
    memories: Memories


class Decision(NamedTuple):
    logged: PackedRows  # the rows, with the columns that the learner needs
    actions: Array  # for the steps among them, ready to play


def decide(actor: Actor, asks: Sequence[Ask]) -> list[Decision]:
    """Choose the actions of several squads in one run of the model.

    Ending rows go through the model too, which is cheaper than taking them out.
    """
    feeds, sizes, decisions = [], [], []
    for rows, memories in asks:
        feeds.append(actor.feed(rows, memories))
        sizes.append(rows.size)
    for index, outputs in enumerate(actor.binding.run(feeds, sizes)):
        decisions.append(_record(actor, asks[index], feeds[index], outputs))
    return decisions


def _record(actor: Actor, ask: Ask, feed: dict[str, bytes], outputs: list[bytes]) -> Decision:
    (rows, memories), (action, sample, logp, *next_state) = ask, outputs
    played = _floats(action, rows.size, actor.spaces.action.width)
    if "chooser" in rows.columns:
        outside, given = (rows.column("chooser") == OUTSIDE)[:, None], rows.column("action")
        played = np.where(outside, given, played)
        sample = np.where(outside, given, _floats(sample, *played.shape)).tobytes()
    logged = rows.with_columns(action=sample, logp=logp, version=repeated(actor.version, rows.size))
    if next_state:
        steps_before = memories.store(rows, _floats(next_state[0], rows.size, actor.state_size), played)
        if actor.state_interval:
            due = (steps_before % actor.state_interval == 0) & rows.is_step
            state = _floats(feed["state"], rows.size, actor.state_size)[due]
            logged = logged.with_columns(has_state=due.tobytes(), state=state.tobytes())
    return Decision(logged, played if rows.steps == rows.size else played.compress(rows.is_step, axis=0))


def _floats(data: bytes, *shape: int) -> Array:
    return np.ndarray(shape, np.float32, data)
