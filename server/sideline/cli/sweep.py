"""`sideline sweep`."""

import sys
from typing import Annotated

from typer import Option

from sideline.cli.comparison import in_words
from sideline.cli.flags import AsJson, Assignments, ConfigFile, PolicyFlags, ServerFlags, build_config
from sideline.cli.json_output import json_output
from sideline.cli.progress import watching
from sideline.cli.tables import Entry, show
from sideline.tuning.sweep import Sweep
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.output import shield_output
from sideline_client.games.options import GameOptions


@flag_groups(game=GameOptions, server=ServerFlags, policy=PolicyFlags)
def sweep(
    game: Flags,
    server: Flags,
    policy: Flags,
    config: ConfigFile = None,
    trials: Annotated[int | None, Option(min=1, help="How many settings to try. Default: 20.")] = None,
    sets: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Search for the settings that reach --stop-reward soonest, or else the highest return.

    Each trial trains for at most --stop-timesteps. With --ray, trials run on the cluster.
    """
    shield_output()
    with json_output(as_json) as report:
        flags = server | ({"sweep": {"trials": trials}} if trials else {})
        try:
            report |= Sweep(build_config(config, flags, policy, game, sets), watching).run()
        except KeyboardInterrupt:
            sys.exit("Stopped. The same command resumes the sweep, without --no-restore.")
        for each in report["policies"]:
            show("", *in_words(each))
        if not report["values"]:
            show("No trial did better than the config as it was given.")
        elif not any(map(_has_gained, report["policies"])):
            show("On fresh seeds, the best trial's settings were not clearly better than your config's.")
        show(f"The best trial's config is {report['config']}, for `sideline train`.")


def _has_gained(policy: Entry) -> bool:
    given, best = policy["groups"][0], policy["groups"][-1]
    verdicts = [held["verdict"] for held in (best["against_first"] or {}).values()]
    return "better" in verdicts or best["reached"] > given["reached"]
