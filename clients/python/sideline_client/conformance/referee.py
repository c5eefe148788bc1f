"""Stands in for the server through one run of the echo game, and judges each message by the contract."""

import queue
import random
import time
from typing import Any, TypeVar

import grpc
import numpy as np
from google.protobuf.message import DecodeError

from sideline_client.conformance.echo import BEHAVIOR, DOES, SEES, Agent, make_teams
from sideline_client.conformance.streams import Stream
from sideline_client.games.builds import Build
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_rows
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, Codec, Rows
from sideline_client.protocol.spaces import Spaces

TOKEN = "conformance"
TIMEOUT_SECONDS = 30.0
POLL_SECONDS = 0.05
_SPACES = Spaces(SEES, DOES)

T = TypeVar("T")


class Referee:
    """Each method raises `SidelineError` at the first thing that the game does wrong."""

    def __init__(self, arrivals: queue.SimpleQueue[Stream], game: Build) -> None:
        self._arrivals, self._game = arrivals, game
        self._teams = make_teams()
        self._random = random.Random(0)
        self._hello: pb.Hello | None = None
        self._numbers: dict[int, int] = {}  # each team's squad
        self._declared: dict[int, int] = {}  # each squad's team, on this stream
        self._sequence = 0
        self._deciding: list[list[Agent]] = []  # in each block of the tick that awaits its answer

    def accept(self) -> None:
        """A stream, up to its Hello."""
        self._stream, self._declared = self._wait(self._arrivals, "a Play stream"), {}
        _require("the authorization", self._stream.metadata.get("authorization"), f"Bearer {TOKEN}")
        hello = self._read("hello").hello
        if not hello.game_id or hello.inference_mode != pb.INFERENCE_MODE_REMOTE:
            raise SidelineError("Got a Hello with no game_id, or for local inference.")
        if self._hello and hello != self._hello:
            raise SidelineError("The Hello differs from the first one, but must be the same on every stream.")
        self._hello = hello

    def welcome(self) -> None:
        self.accept()
        self.send(welcome={"max_message_bytes": 1 << 20, "orphan_ticks": 1000})

    def send(self, **body: Any) -> None:
        self.send_bytes(pb.ServerMessage(**body).SerializeToString())

    def send_bytes(self, data: bytes) -> None:
        self._stream.outgoing.put(data)

    def end(self, code: grpc.StatusCode, details: str = "") -> None:
        self._stream.end(code, details)

    def read_tick(self, advance: int = 1) -> None:
        """Its blocks' number must have risen by `advance` since the last tick that was read."""
        while (message := self._read("declare", "tick")).HasField("declare"):
            self._assign(message.declare)
        blocks = message.tick.blocks
        if strays := [block.squad for block in blocks if block.squad not in self._declared]:
            raise SidelineError(f"Got a block for squad {strays[0]}, which was not declared on this stream.")
        _require("blocks for the teams", sorted(self._declared[block.squad] for block in blocks), [0, 1])
        self._sequence += advance
        for block in blocks:
            _require("the sequence number", block.sequence, self._sequence)
        self._deciding = [self._judge(block, self._declared[block.squad]) for block in blocks]

    def answer(self) -> None:
        for agents in self._deciding:
            for agent in agents:
                move = (self._random.randint(-64, 64) / 64 for _ in range(2))  # exact in any float
                agent.play((*move, float(self._random.randrange(3))))
        blocks = [np.array([agent.played for agent in agents], "<f4").tobytes() for agents in self._deciding]
        self.send(actions={"blocks": blocks})

    def play(self, ticks: int) -> None:
        for _ in range(ticks):
            self.read_tick()
            self.answer()

    def read_goodbye(self) -> None:
        self._read("goodbye")
        self._stream.end()

    def await_exit(self, succeeds: bool, showing: str = "") -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._game.is_running() and self._arrivals.empty():
            if time.monotonic() > deadline:
                raise SidelineError(f"The game was still running after {TIMEOUT_SECONDS:g} s.")
            time.sleep(POLL_SECONDS)
        if not self._arrivals.empty():
            raise SidelineError("The game connected again, but should have stopped.")
        if self._game.succeeded != succeeds:
            expected = "0" if succeeds else "a failure"
            raise SidelineError(f"The game {self._game.fate}, but expected {expected}.")
        if showing not in self._game.last_lines():
            raise SidelineError(f"The game's last lines lack the server's words, {showing!r}.")

    def _assign(self, declare: pb.Declare) -> None:
        _require("the behavior", declare.behavior, BEHAVIOR)
        if difference := Spaces.from_proto(declare.spaces).difference(_SPACES):
            raise SidelineError("Got {}, but expected {}.".format(*difference))
        number = self._numbers.setdefault(declare.team, declare.squad)
        _require(f"team {declare.team} as squad", declare.squad, number)
        self._declared[declare.squad] = declare.team
        self.send(assignment={"squad": declare.squad, "policy": BEHAVIOR, "version": 1})

    def _judge(self, block: pb.Block, team: int) -> list[Agent]:
        """The agents that decide, in the order of their rows."""
        rows, agents = Codec(_SPACES).decode(block), {agent.id: agent for agent in self._teams[team]}
        check_rows(rows, _SPACES)
        _require(f"in team {team} the agents", sorted(set(rows.agent.tolist())), sorted(agents))
        for agent in agents.values():
            _judge_agent(rows.take(rows.agent == agent.id), agent, f"from agent {agent.id} of team {team}")
        return [agents[id_] for id_ in rows.agent[rows.is_step].tolist()]

    def _read(self, *bodies: str) -> pb.GameMessage:
        wanted = " or ".join(map(str.title, bodies))
        while (data := self._wait(self._stream.incoming, wanted)) is not None:
            try:
                message = pb.GameMessage.FromString(data)
            except DecodeError:
                raise SidelineError(f"Got {len(data)} bytes that are not a GameMessage.") from None
            body = message.WhichOneof("body") or "an empty message"
            if body in bodies:
                return message
            if body != "report" or "hello" in bodies:
                raise SidelineError(f"Got {body.title()}, but expected {wanted}.")
        raise SidelineError(f"The game ended its stream, but expected {wanted}.")

    def _wait(self, source: queue.SimpleQueue[T], what: str) -> T:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            was_running = self._game.is_running()
            try:
                return source.get(timeout=POLL_SECONDS if was_running else 1)
            except queue.Empty:
                if not was_running:
                    raise SidelineError(f"The game {self._game.fate}, but expected {what}.") from None
        raise SidelineError(f"Waited {TIMEOUT_SECONDS:g} s for {what}.")


def _judge_agent(rows: Rows, agent: Agent, source: str) -> None:
    statuses, ages = zip(*agent.rows(), strict=True)
    played, age = (column.tolist() for column in rows.observations)
    _require(f"{source} the statuses", rows.status.tolist(), list(map(int, statuses)))
    _require(f"{source} the observation 'age' as", age, list(ages))
    _require(f"{source} the observation 'played' as", played, [list(agent.played)] * rows.size)
    for reward in rows.reward[rows.status != FIRST].tolist():
        _require(f"{source} the reward", reward, agent.played[0])


def _require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SidelineError(f"Got {what} {found!r}, but expected {expected!r}.")
