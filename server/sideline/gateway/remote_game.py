"""A game whose actions the gateway chooses. It is paced by a late answer."""

import asyncio

from sideline.gateway.game import Game, Squad
from sideline.gateway.limits import check_limit
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError


class RemoteGame(Game):
    def leave(self) -> None:
        super().leave()
        for squad in self._squads.values():
            squad.policy.remote_squads -= 1

    async def _prepare(self, squad: Squad) -> None:
        squad.policy.remote_squads += 1
        await asyncio.shield(asyncio.gather(squad.policy.refresh_actor(), squad.policy.opponents.load()))
        await self._assign(squad)

    async def _play(self, tick: pb.Tick) -> None:
        asked = list(map(self._read, tick.blocks))
        if len(asked) > 1 and len({block.squad for block in tick.blocks}) < len(asked):
            raise SidelineError("A remote game's Tick has two blocks for one squad.")
        for _, squad, _, cost in asked if self._paced else ():
            while cost and squad.policy.room <= 0:
                self._stopwatch.hold(True)
                self._news.clear()
                await (self._give_turn() if self._config.repeatable else self._news.wait())
            if self._relay.is_full(squad.policy):
                await self._await_link(squad.policy)
        self._stopwatch.hold(False)
        futures = [squad.policy.decide(rows, squad.controllers, squad.team) for _, squad, rows, _ in asked]
        answer = pb.ServerMessage()
        answer.actions.SetInParent()
        for (_, squad, _, _), future in zip(asked, futures, strict=True):
            answer.actions.blocks.append((await future).actions.tobytes())
            check_limit(self._config.limits, "agents", len(squad.controllers), "{:,} open episodes")
        try:
            await self.send(answer)
        finally:  # only now, while the game is busy with its answer, and also if it has left with it
            for (block, squad, _, cost), future in zip(asked, futures, strict=True):
                logged = future.result().logged
                spent = cost if squad.controllers.is_plain else logged.training_steps
                self._pass_on(block, squad, logged, spent, self._paced)
