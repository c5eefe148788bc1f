"""A game that chooses its own actions. It is paced by credit, and gets receipts for its messages."""

import asyncio

from sideline.gateway.game import Game, Squad
from sideline.processes.link import UNLIMITED
from sideline.processes.link_pb2 import Publication
from sideline_client.protocol import sideline_pb2 as pb


class LocalGame(Game):
    _taken = _receipt = 1  # messages, of which the Hello is the first

    async def send(self, message: pb.ServerMessage) -> None:
        if self._receipt < self._taken:
            message.receipt = self._receipt = self._taken
        await super().send(message)

    async def welcome(self) -> None:
        self._announcers.append(asyncio.create_task(self._announce()))
        await super().welcome()

    async def receive(self, message: pb.GameMessage) -> None:
        await super().receive(message)
        self._taken += 1
        if not message.HasField("report"):  # whose receipt can wait for `catch_up`
            self._news.set()

    def catch_up(self) -> None:
        if self._receipt < self._taken:
            self._news.set()
        super().catch_up()

    @property
    def _lacks_credit(self) -> bool:
        return self._paced and any(s.steps_played >= s.credit_until for s in self._squads.values())

    async def _prepare(self, squad: Squad) -> None:
        if self._config.repeatable:  # in any other run, `_announce` does this
            await self._assign(squad, _snapshot(squad))

    async def _play(self, tick: pb.Tick) -> None:
        for block, squad, rows, cost in map(self._read, tick.blocks):
            if self._paced:
                await self._await_link(squad.policy)
            # Nothing bounds what is played beyond the credit, as in the server's absence, so that may go.
            paced = self._paced and (not cost or squad.steps_played < squad.credit_until)
            squad.steps_played = max(block.steps_played, squad.steps_played + cost)
            if block.steps_dropped and self.contributes:
                self._relay.count_lost(squad.policy, block.steps_dropped)
            self._pass_on(block, squad, rows, cost, paced)
        self._stopwatch.hold(self._lacks_credit)
        self._relay.flush()  # the game has gathered them already
        waiting = self._squads.get(tick.waiting_squad) if tick.HasField("waiting_squad") else None
        # It may only have been waiting for credit that was on its way.
        if self._config.repeatable and waiting and waiting.steps_played >= waiting.credit_until:
            await self._give_turn()
            await self._grant()  # last, since credit lets the game go on

    async def _announce(self) -> None:
        """Tell a local game how things stand now. One that reads slowly skips ahead, and nothing piles up."""
        while True:
            await self._news.wait()
            self._news.clear()
            if not self._config.repeatable:
                await self._grant()
            if self._receipt < self._taken:
                await self.send(pb.ServerMessage())

    async def _grant(self) -> None:
        squads = list(self._squads.values())
        for squad in squads:
            await self._assign(squad, _snapshot(squad))
        for squad in squads:
            policy = squad.policy
            until = squad.steps_played + -(-policy.room // policy.learning_squads)
            if not self._paced or policy.allowed == UNLIMITED:
                until = UNLIMITED
            if until > max(squad.credit_until, squad.steps_played):
                squad.credit_until = until
                self._stopwatch.hold(self._lacks_credit)
                await self.send(pb.ServerMessage(credit=pb.Credit(squad=squad.declare.squad, until=until)))


def _snapshot(squad: Squad) -> Publication | None:
    return None if squad.team is None else squad.policy.opponents.snapshot(squad.team)
