"""The pacing of a repeatable run: its one game and the learner take turns.

The game plays until it has to wait for room, which it does at the same row in every run. Only then are its
rows digested, and it goes on only once it holds all that came of them. So nothing depends on what ran faster.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sideline.config.schema import Config
from sideline.policies.gateways import Gateway, Gateways, Policies
from sideline.policies.policy import Policy
from sideline.processes.link import Acceptor
from sideline.processes.link_pb2 import Answer, Envelope

_Arrival = tuple[Gateway, Envelope]


class Lockstep(Gateways):
    def __init__(
        self, registry: Policies, transport: Acceptor, config: Config, wake: Callable[[], None]
    ) -> None:
        self._played: list[_Arrival] = []  # in the game's present turn
        self._turns: deque[tuple[list[_Arrival], _Arrival]] = deque()  # each with what ended it
        # A game that is on its way has the first turn, or what it first met would depend on when it came.
        game = config.game
        self._has_game = any((game.env, game.env_fn, game.game, game.engine))
        self._learned_alone = ""  # a policy that has, as from recordings
        super().__init__(registry, transport, config.limits, wake)

    @property
    def learner_may_work(self) -> bool:
        return bool(self._turns) or not self._has_game

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Only a game that waits is learned from. After one has left, a stop would race the update."""
        if not self._turns:  # there is no game, but one that died is yet to be given up
            yield False
            for policy in self._registry.policies.values():
                self.digest(policy)
            return
        played, (gateway, ending) = self._turns.popleft()
        self._has_game = True
        # How the squads' blocks are cut and interleaved depends on the clock.
        for arrival in [*sorted(played, key=lambda each: each[1].experience.block.squad), (gateway, ending)]:
            super()._receive(*arrival)
        for policy in self._registry.policies.values():
            with policy.lock:
                policy.intake.digest()
        yield ending.HasField("turn")
        for policy in self._registry.policies.values():
            self.digest(policy)
        if ending.HasField("turn"):
            gateway.link.answer(ending, Answer(refusal=self._refusal()))
        else:
            self._has_game = False

    def publish(self, policy: Policy) -> None:
        if not self._has_game:
            self._learned_alone = policy.name
        super().publish(policy)

    def keep_up(self, policy: Policy) -> None:
        """Nothing moves between turns."""

    def _receive(self, gateway: Gateway, envelope: Envelope) -> None:
        match envelope.WhichOneof("body"):
            case "experience":
                self._played.append((gateway, envelope))
            case "turn" | "departure":
                self._turns.append((self._played, (gateway, envelope)))
                self._played = []
                self._wake()
            case _:
                super()._receive(gateway, envelope)

    def _refusal(self) -> str:
        return self._learned_alone and (
            f"The run is repeatable, but policy {self._learned_alone!r} has been learning with no game, so "
            "what a game meets would depend on when it comes. Start both together, with `sideline train`."
        )
