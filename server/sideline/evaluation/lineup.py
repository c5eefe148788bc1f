"""Which of a run's checkpoints plays which squad, and in which game."""

import dataclasses
import logging
from pathlib import Path
from typing import NoReturn

from sideline.adapt.mlagents.finding import choose_behavior, find_policy
from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.mlagents.results import find_models
from sideline.config.recorded import NAMES_A_GAME, recorded
from sideline_client.acting.checkpoints import Checkpoint, find_checkpoint, find_checkpoints
from sideline_client.acting.squad import Squad
from sideline_client.cli.app import Flags
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


class Lineup:
    def __init__(
        self,
        run: Path,
        policy: str | None = None,
        best: bool = False,
        seed: int | None = None,
        instead: Checkpoint | None = None,
    ) -> None:
        """`config` is that of a frozen server for it. A checkpoint may play `instead` of the newest."""
        self._run, self._own = run, _checkpoints(run, policy, best)
        self._own |= {instead.policy: instead.path} if instead else {}
        pinned = {name: {"checkpoint": str(path)} for name, path in self._own.items()}
        self.config = load_config(
            {"run_dir": run, "frozen": True, "port": 0, "seed": seed, "policies": pinned}
        )
        self._trained = recorded(run)
        self._is_sole = policy or (len(self._own) == 1 and not self._trained.policies)
        self._opened: dict[tuple[str, Spaces], Checkpoint] = {}

    def policy_for(self, behavior: str, team: int) -> str:
        """A sole policy plays whatever fits it."""
        return next(iter(self._own)) if self._is_sole else map_to_policy(self.config, behavior, team)

    def served_for(self, squad: Squad) -> Checkpoint:
        name = self.policy_for(squad.behavior, squad.team)
        if difference := squad.spaces.difference((checkpoint := self._open(name, squad)).spaces):
            raise SidelineError(
                f"Behavior {squad.behavior!r} has {difference[0]}, but policy {name!r} in {self._run} has "
                f"{difference[1]}."
            )
        return checkpoint

    def checkpoint_for(self, squad: Squad) -> Checkpoint:
        """In a match, a run's one policy also takes the seat of an opponent that it borrowed, if it fits."""
        if len(self._own) == 1 and not squad.spaces.difference(
            (own := self._open(min(self._own), squad)).spaces
        ):
            return own
        return self.served_for(squad)

    def game(self, flags: Flags) -> GameOptions:
        """The one that the run trained on, unless the flags name another."""
        if flags.get("num_processes", 1) > 1:
            log.warning("--num-processes has no effect: the score is kept in one process.")
        remembered = " ".join(
            f"--{key.replace('_', '-')} {given}"
            for key in ("env_arg", "wrapper")
            if key not in flags
            for given in getattr(self._trained.game, key) or ()
        )
        if flags.keys() & NAMES_A_GAME:
            if remembered:
                log.warning("The run trained with %s. A game that you name plays without that.", remembered)
            return GameOptions(**flags)
        if remembered:
            log.info("The run remembers %s.", remembered)
        undone: Flags = {"render": False}
        if "render" in flags:
            undone |= {"num_envs": None, "no_graphics": False, "time_scale": None}
        return dataclasses.replace(self._trained.game, **undone | flags)

    def _open(self, name: str, squad: Squad) -> Checkpoint:
        if not (source := self.config.checkpoint_of(name)):
            raise SidelineError(f"{self._run} has no policy for behavior {squad.behavior!r}.")
        if (key := (name, squad.spaces)) not in self._opened:  # an ML-Agents model takes seconds to read
            self._opened[key] = find_policy(source, name, squad.spaces, apart=True)
        return self._opened[key]


def refuse_best(results: Path) -> NoReturn:
    """mlagents-learn marks no model as its best."""
    raise SidelineError(f"--best is for Sideline's own runs. Leave it out, or name one file of {results}.")


def _checkpoints(run: Path, policy: str | None, best: bool) -> dict[str, Path]:
    """What is to be played, by its policy."""
    if not (models := find_models(run)):
        found = [find_checkpoint(run, policy, best=best)] if policy else find_checkpoints(run, best)
        return {checkpoint.policy: checkpoint.path for checkpoint in found}
    if best:
        refuse_best(run)
    return {policy: models[choose_behavior(run, models, policy)]} if policy else models
