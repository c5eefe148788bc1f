"""One player against another, from each seat."""

import logging
import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from sideline.evaluation.arena import Arena, Bout, Program
from sideline.evaluation.intervals import Estimate, share_of
from sideline.evaluation.players import Player
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

PROBE_GAMES = 8


class Tally(Counter[int]):
    """Games by their outcome: 1 for a win, 0 for a draw and -1 for a loss."""

    @property
    def win_share(self) -> Estimate | None:
        """Of the games that were decided."""
        return share_of(self[1], self[1] + self[-1]) if self[1] + self[-1] else None

    def report(self) -> dict[str, Any]:
        counts = {"games": self.total(), "wins": self[1], "draws": self[0], "losses": self[-1]}
        return counts | {"win_share": (share := self.win_share) and asdict(share)}


@dataclass(frozen=True)
class Referee:
    arena: Arena
    explore: bool
    random_opening: bool = False

    def bout(self, player: Player, rival: Player | None, side: int, games: int) -> Bout:
        def is_ours(*rows: Any) -> Any:
            return self.arena.side_of(*rows) == side

        return Bout(games, player, rival, is_ours, self.explore, self.random_opening)

    def match(self, player: Player, rival: Player | None, games: int) -> Program[dict[str, Tally]]:
        """By the player's side. The rival has all the others."""
        tallies, sides = {}, self.arena.sides
        for side, name in enumerate(sides):
            played = yield self.bout(player, rival, side, math.ceil(games / len(sides)))
            # A member who fell early has not seen how its team's game ended.
            tallies[name] = Tally(max(game, key=lambda each: each.length).outcome for game in played)
        return tallies


def meet(arena: Arena, player: Player, explore: bool) -> Program[Referee]:
    """Learns the game's sides, and whether it has any chance of its own.

    Without that, two greedy players would repeat one game, and an interval would claim too much.
    """
    yield Bout(1, player, is_probe=True)
    referee = Referee(arena, explore)
    if explore or len(arena.sides) < 2:
        return referee
    games = yield replace(referee.bout(player, player, 0, PROBE_GAMES), is_probe=True)
    is_alike = len({(game[0].length, game[0].score) for game in games}) == 1
    return replace(referee, random_opening=is_alike and games[0][0].length > 1)


def challenge(arena: Arena, rival: Player | None, games: int, explore: bool) -> Program[dict[str, Any]]:
    """What `eval --against --json` prints, for the arena's own lineup."""
    player = arena.lineup.checkpoint_for
    referee = yield from meet(arena, player, explore)
    if rival is None:  # it brings chance enough
        referee = replace(referee, random_opening=False)
    seats = (yield from referee.match(player, rival, games)) if len(arena.sides) == 2 else {}
    if len(arena.sides) > 2:  # among equals, each would lose more often than it wins
        raise _no_match(f"this one has {len(arena.sides)}: {', '.join(arena.sides)}")
    if arena.is_one_sided or not (arena.has_teams or arena.is_duel):
        raise _no_match(
            "in this one nobody was seen to win as another lost. A win is a positive last reward, and a loss "
            "a negative one"
        )
    total = together(seats)
    lead = total.win_share.side_of(0.5) if total.win_share else 0
    return total.report() | {
        "verdict": {1: "stronger", 0: "within the noise", -1: "weaker"}[lead],
        "random_opening": referee.random_opening,
        "seats": {name: tally.report() for name, tally in seats.items()},
    }


def _no_match(cause: str) -> SidelineError:
    return SidelineError(
        f"--against needs a game with two sides, but {cause}. To compare returns, run `eval` on each."
    )


def together(seats: dict[str, Tally]) -> Tally:
    return Tally(sum(seats.values(), Counter()))
