"""`sideline eval`."""

import contextlib
import dataclasses
import json
import logging
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from typer import Option

from sideline.adapt.mlagents.finding import choose_behavior
from sideline.cli.flags import Best, PolicyId, Run, refuse_best
from sideline.cli.tables import scores_table
from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.mlagents.results import find_models
from sideline.config.recorded import NAMES_A_GAME, recorded
from sideline.evaluation.scorecard import Scorecard, ScoredClient
from sideline.supervisor.supervisor import Supervisor
from sideline_client.acting.checkpoints import find_checkpoint, find_checkpoints
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.games import game_name, open_games
from sideline_client.games.connecting import connector
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import RunFinished

log = logging.getLogger("sideline")


@flag_groups(game=GameOptions)
def evaluate(
    game: Flags,
    run: Run,
    episodes: Annotated[
        int, Option(min=1, help="How many to count for each policy, shared among its seats.")
    ] = 10,
    explore: Annotated[bool, Option("--explore", help="Play with the policy's randomness.")] = False,
    policy: PolicyId = None,
    best: Best = False,
    seed: Annotated[int | None, Option(min=0, help="Seeds the games and their exploration.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Play a trained policy, and report its returns. By default the game is the one that `train` ran."""
    if as_json:
        log.setLevel(logging.WARNING)
    found = _checkpoints(run, policy, best)
    pinned = {name: {"checkpoint": str(path)} for name, path in found.items()}
    config = load_config({"run_dir": run, "frozen": True, "port": 0, "seed": seed, "policies": pinned})
    trained = recorded(run)
    options = _game_options(trained.game, game)
    is_sole = policy or (len(found) == 1 and not trained.policies)  # then it plays whatever fits it

    def policy_for(behavior: str, team: int) -> str:
        return next(iter(found)) if is_sole else map_to_policy(config, behavior, team)

    supervisor = Supervisor(config, policy_for)
    scorecard = Scorecard(episodes, policy_for, config.limits.orphan_ticks)
    with contextlib.ExitStack() as stack:
        if as_json:  # what a game prints would spoil it
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        stack.callback(supervisor.kill)
        supervisor.launch()
        games = stack.enter_context(contextlib.closing(open_games(options, seed)))
        supervisor.start()
        log.info("Playing %s %s.", game_name(options), "with exploration" if explore else "greedily")
        try:
            games.play(
                connector(supervisor.address, options, seed, partial(ScoredClient, scorecard, explore))
            )
        except RunFinished:
            pass
        except KeyboardInterrupt:
            log.warning(
                "Stopped early. These figures are of the rounds that every seat and copy had finished, "
                "and the longest episodes may be missing."
            )
    report: dict[str, Any] = scorecard.summary()
    report["policies"] = {
        name: scorecard.summary(name) | {"checkpoint": str(config.checkpoint_of(name))}
        for name in scorecard.policies
    }
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        console = Console(highlight=False)
        console.width = console.width if console.is_terminal else 160
        console.print(scores_table(report["policies"]))


def _checkpoints(run: Path, policy: str | None, best: bool) -> dict[str, Path]:
    """What is to be played, by its policy."""
    if not (models := find_models(run)):
        found = [find_checkpoint(run, policy, best=best)] if policy else find_checkpoints(run, best)
        return {checkpoint.policy: checkpoint.path for checkpoint in found}
    if best:
        refuse_best(run)
    return {policy: models[choose_behavior(run, models, policy)]} if policy else models


def _game_options(trained: GameOptions, flags: Flags) -> GameOptions:
    if flags.get("num_processes", 1) > 1:
        log.warning("--num-processes has no effect: `eval` keeps its score in one process.")
    if flags.keys() & NAMES_A_GAME:
        return GameOptions(**flags)
    undone: Flags = {"render": False}
    if "render" in flags:
        undone |= {"num_envs": None, "no_graphics": False, "time_scale": None}
    return dataclasses.replace(trained, **undone | flags)
