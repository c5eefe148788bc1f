"""`--dry-run`: the settings as a config, and in comments what `--init-from` would keep."""

import contextlib
import logging
from typing import Any, cast

import yaml

from sideline.adapt.lineage import settings_and_donor
from sideline.adapt.mlagents.finding import check_source
from sideline.config.mapping import map_to_policy
from sideline.config.policy import PolicySettings
from sideline.config.resolving import all_settings, policy_settings
from sideline.config.schema import Config
from sideline_client.acting.checkpoints import (
    Checkpoint,
    checkpoint_paths,
    policy_folder,
    policy_folders,
)
from sideline_client.acting.squad import Squad
from sideline_client.client import Client
from sideline_client.games import open_games
from sideline_client.protocol.errors import RunFinished, SidelineError
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces

log = logging.getLogger("sideline")


def print_dry_run(config: Config, with_games: bool) -> None:
    named = all_settings(config)
    inherits = not config.frozen and any(own.init_path for own in named.values())
    is_python = with_games and bool(config.game.env or config.game.env_fn)
    declared = _declared(config) if inherits and is_python else {}
    settings = {
        name: (_inherited(config, name, declared) if inherits else own).model_dump(mode="json")
        for name, own in named.items()
    }
    document = config.model_dump(mode="json") | {"defaults": settings.pop(None, {}), "policies": settings}
    print(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), end="")
    if inherits and not is_python:
        print("# What is kept of the old policy shows once a game has declared its spaces.")
    for name, spaces in declared.items():
        for line in _report(config, name, spaces).splitlines():
            print(f"# {line}")


def _inherited(config: Config, name: str | None, declared: dict[str, Spaces]) -> PolicySettings:
    settings, resumed = policy_settings(config, name), _resumed(config, name)
    if settings.init_path and not resumed:
        check_source(settings.init_path)
    # Which of several policies the defaults take after, or what a .pt observes, may take a game to tell.
    with contextlib.suppress(SidelineError):
        if len(resumed) <= 1:
            return settings_and_donor(
                config, name, next(iter(resumed), None), declared.get(name or "default")
            )[0]
    return settings


def _resumed(config: Config, name: str | None) -> list[Checkpoint]:
    folders = [policy_folder(config.run_dir, name)] if name else policy_folders(config.run_dir)
    return [
        Checkpoint.open(path) for folder in folders if config.restore for path in checkpoint_paths(folder)[:1]
    ]


def _report(config: Config, name: str, spaces: Spaces) -> str:
    from sideline.adapt.warm_start import inherit, spaces_to_learn
    from sideline.algorithms.assembly import assemble_within

    if policy_settings(config, name).init_path and (resumed := _resumed(config, name)):
        return f"Policy {name!r} resumes from {resumed[0].path}, so init_path has no effect on it."
    settings, donor = settings_and_donor(config, name, None, spaces)
    if not donor:
        return ""
    algorithm = assemble_within(config.limits, name, spaces_to_learn(spaces, donor), settings)
    _, report, doubts = inherit(algorithm, name, settings, donor)
    for doubt in doubts:
        log.warning("%s", doubt)
    return report


def _declared(config: Config) -> dict[str, Spaces]:
    """The spaces of each policy that a Python game has in its first step."""
    client = _DryRunClient()
    with contextlib.closing(open_games(config.game, config.seed)) as games, contextlib.suppress(RunFinished):
        games.play(lambda _: cast(Client, contextlib.nullcontext(client)))
    return {map_to_policy(config, squad.behavior, squad.team): squad.spaces for squad in client.squads}


class _DryRunClient:
    """Stands in for a game's client, until the game wants an action."""

    def __init__(self) -> None:
        self.parameters: dict[str, float] = {}
        self.squads: list[Squad] = []

    def declare(
        self, observations: Any, actions: Any, behavior: str = "default", team: int = 0, engine: str = ""
    ) -> Squad:
        spaces = Spaces(as_space(observations), as_space(actions, for_actions=True))
        self.squads.append(Squad(len(self.squads), behavior, team, Spaces.from_proto(spaces.to_proto())))
        return self.squads[-1]

    def step(self, ticks: object) -> None:
        raise RunFinished("A dry run plays no step.")
