"""`sideline eval`."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sideline.cli.flags import AsJson, Best, Explore, GameSeed, PolicyId, Run
from sideline.cli.json_output import json_output
from sideline.cli.tables import Entry, number, plain_table, scores_table, show
from sideline.evaluation.arena import Arena
from sideline.evaluation.lineup import Lineup
from sideline.evaluation.matches import challenge
from sideline.evaluation.playing import play
from sideline.evaluation.scorecard import Scorecard, ScoredClient
from sideline.evaluation.video import Video
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.games import game_name
from sideline_client.games.options import GameOptions
from sideline_client.paths import at_home

log = logging.getLogger("sideline")

EPISODES, GAMES = 10, 100


@flag_groups(game=GameOptions)
def evaluate(
    game: Flags,
    run: Run,
    episodes: Annotated[
        int | None,
        Option(
            min=1,
            help=f"How many to count for each policy, shared among its seats. Default: {EPISODES}, or "
            f"{GAMES} with --against.",
        ),
    ] = None,
    explore: Explore = False,
    policy: PolicyId = None,
    best: Best = False,
    seed: GameSeed = None,
    against: Annotated[
        str | None, Option(metavar="RUN|random", help="Play from each seat against this, and count the wins.")
    ] = None,
    video: Annotated[
        Path | None, Option(dir_okay=False, help="Record a Python game, as .mp4, .webm or .gif.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Play a trained policy, and report its returns. By default the game is the one that `train` ran."""
    if as_json:
        log.setLevel(logging.WARNING)
    with json_output(as_json) as report:
        lineup = Lineup(run, policy, best, seed)
        options, film = lineup.game(game), Video(video) if video else None
        rival = None if against in (None, "random") else Lineup(at_home(Path(against))).checkpoint_for
        log.info("Playing %s %s.", game_name(options), "with exploration" if explore else "greedily")
        if against is None:
            report |= _score(lineup, options, episodes or EPISODES, explore, film)
        else:
            arena = Arena(lineup, options, film)
            report |= {"against": against} | arena.run(challenge(arena, rival, episodes or GAMES, explore))
    if not as_json:
        show(scores_table(report["policies"])) if against is None else _show_match(run, report)


def _score(
    lineup: Lineup, game: GameOptions, episodes: int, explore: bool, video: Video | None
) -> dict[str, Any]:
    scorecard = Scorecard(episodes, lineup.policy_for, lineup.config.limits.orphan_ticks)
    try:
        play(lineup, game, partial(ScoredClient, scorecard, explore), video)
    except KeyboardInterrupt:
        log.warning(
            "Stopped early. These figures are of the rounds that every seat and copy had finished, "
            "and the longest episodes may be missing."
        )
    policies = {
        name: scorecard.summary(name) | {"checkpoint": str(lineup.config.checkpoint_of(name))}
        for name in scorecard.policies
    }
    return scorecard.summary() | {"policies": policies}


def _show_match(run: Path, report: Entry) -> None:
    counts = ["games", "wins", "draws", "losses"]
    table = plain_table(["seat"], [*counts, "share of decided games (95% interval)"])
    for seat, tally in [*report["seats"].items(), ("all", report)]:
        share = (
            "{mean:.0%} ({low:.0%} to {high:.0%})".format(**tally["win_share"]) if tally["win_share"] else "-"
        )
        table.add_row(seat, *(number(tally[name]) for name in counts), share)
    show(table)
    if report["random_opening"]:
        show("Greedy players would repeat one game, so each one's first move was random.")
    if not report["win_share"]:
        show("No game was decided. A win is a positive last reward, and a game that is cut short is a draw.")
    elif report["verdict"] == "within the noise":
        show("The difference is within the noise. More --episodes would show a smaller one.")
    else:
        show(f"{run} is {report['verdict']} than {report['against']}.")
