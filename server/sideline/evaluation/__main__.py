"""Scores a checkpoint of a run that is training, beside the run's other policies. Prints JSON."""

import dataclasses
import json
import os
import sys
from functools import partial
from pathlib import Path

from sideline.config.recorded import recorded
from sideline.evaluation.lineup import Lineup
from sideline.evaluation.playing import play
from sideline.evaluation.scorecard import Scorecard, ScoredClient
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.cli.app import make_app, run_app
from sideline_client.protocol.errors import SidelineError

SEED_OFFSET = 1_000_000  # every checkpoint meets the same games, and they are not those that it trained on


def score(run: Path, path: Path) -> None:
    report = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a game prints would spoil the report
    checkpoint, seed = Checkpoint.open(path), ((recorded(run).seed or 0) + SEED_OFFSET) % 2**31
    lineup = Lineup(run, seed=seed, instead=checkpoint)
    game = dataclasses.replace(lineup.game({}), game_port=None, game_logs=None)
    scorecard = Scorecard(
        checkpoint.settings["eval_episodes"], lineup.policy_for, lineup.config.limits.orphan_ticks
    )
    play(lineup, game, partial(ScoredClient, scorecard, False))
    if not (summary := scorecard.summary(checkpoint.policy))["episodes"]:
        raise SidelineError("It finished no episode.")
    with report:
        json.dump(summary, report)


if __name__ == "__main__":
    (app := make_app()).command()(score)
    run_app(app)
