"""`sideline serve` and `sideline train`."""

import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext

from sideline.adapt.advice import with_command
from sideline.cli.flags import (
    AsJson,
    Assignments,
    AsTest,
    ConfigFile,
    DryRun,
    MisplacedEnv,
    PolicyFlags,
    ServerFlags,
    build_config,
)
from sideline.cli.json_output import json_output, run_summary
from sideline.cli.mlagents_command import Training, read_command
from sideline.cli.mlagents_flags import MlagentsFlags
from sideline.cli.progress import watching
from sideline.cli.tables import Entry
from sideline.cli.view import View, viewing
from sideline.config.resolving import policy_document
from sideline.config.schema import Config
from sideline.supervisor.evaluations import evaluating
from sideline.supervisor.supervisor import Supervisor
from sideline.supervisor.training import run_to_end, started
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.output import shield_output
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import RunFinished, SidelineError

log = logging.getLogger("sideline")


@flag_groups(server=ServerFlags, policy=PolicyFlags)
def serve(
    server: Flags,
    policy: Flags,
    config: ConfigFile = None,
    sets: Assignments = None,
    dry_run: DryRun = False,
    as_test: AsTest = False,
    view: View = False,
    env: MisplacedEnv = None,
) -> None:
    """Run the server, and wait for games."""
    settings = build_config(config, server, policy, {"env": env} if env else {}, sets)
    if names := ", ".join(settings.model_dump(exclude_defaults=True).get("game", ())):
        log.warning("`serve` runs no games, so give these settings to `play`: %s.", names)
    _run(Training(settings), dry_run, as_test, view, with_games=False)


@flag_groups(game=GameOptions, server=ServerFlags, policy=PolicyFlags, mlagents=MlagentsFlags)
def train(
    game: Flags,
    server: Flags,
    policy: Flags,
    mlagents: Flags,
    config: ConfigFile = None,
    sets: Assignments = None,
    dry_run: DryRun = False,
    as_test: AsTest = False,
    as_json: AsJson = False,
    view: View = False,
) -> None:
    """Run the server and its games on this machine.

    It also takes the flags of mlagents-learn, such as --run-id and --resume.
    """
    if as_json and dry_run:
        raise SidelineError("--json sums up a run, and --dry-run makes none. Leave one of them out.")
    with json_output(as_json) as summary:
        training = read_command(config, mlagents, server, policy, game, sets, dry_run)
        if training.config.security.tls_cert:
            raise SidelineError("With TLS, run `sideline serve`, and give the games their flags in `play`.")
        _run(training, dry_run, as_test, view, with_games=True, summarize=summary.update if as_json else None)


def _run(
    training: Training,
    dry_run: bool,
    as_test: bool,
    view: bool,
    with_games: bool,
    summarize: Callable[[Entry], None] | None = None,
) -> None:
    config = training.config
    if as_test and not any(_has_stop_reward(config, name) for name in ("", *config.policies)):
        raise SidelineError("--as-test needs a reward to test for. Add --stop-reward.")
    if dry_run:
        from sideline.cli.dry_run import print_dry_run

        print_dry_run(config, with_games)
        return
    shield_output()
    supervisor = Supervisor(config, has_all_games=with_games)
    try:
        with started(supervisor, with_games) as games:
            if as_test:
                _refuse_finished(supervisor)
            if supervisor.http_address:
                address = f"{'s' if config.security.tls_cert else ''}://{supervisor.http_address}"
                log.info("HTTP is on http%s, and described at /docs.", address)
                log.info("The WebSocket is ws%s/v1/play", address)
            log.info("Listening on %s. The run folder is %s", supervisor.address, config.run_dir)
            page = viewing(config, supervisor.run_dir) if view else nullcontext()
            with page, evaluating(supervisor), watching(supervisor):
                run_to_end(supervisor, games, training.client)
            log.info("%s", supervisor.finished or _how_to_resume(supervisor, training.needs_resume))
    except RunFinished as already:
        log.info("%s", already)
        if as_test:
            _refuse_finished(supervisor)
    except SidelineError as error:
        raise SidelineError(with_command(str(error), sys.argv[1:])) from error
    if summarize:
        summarize(run_summary(supervisor))
    outcomes = {policy.policy: policy for policy in supervisor.status().policies}
    if unplayed := [name for name in config.policies if name not in outcomes]:
        log.warning("No game played %s, which the config names.", " or ".join(map(repr, unplayed)))
    if as_test:
        met = [each.finished_because == "stop_reward" for each in outcomes.values() if each.state != "frozen"]
        if not met or not all(met) or any(_has_stop_reward(config, name) for name in unplayed):
            sys.exit("The run ended without reaching its stop reward.")


def _has_stop_reward(config: Config, policy: str) -> bool:
    return policy_document(config, policy).get("stop_reward") is not None


def _refuse_finished(supervisor: Supervisor) -> None:
    if finished := [policy.policy for policy in supervisor.status().policies if policy.finished_because]:
        raise SidelineError(
            f"--as-test passes only on play that it sees, but policy {finished[0]!r} in {supervisor.run_dir} "
            "has finished already. Add --no-restore."
        )


def _how_to_resume(supervisor: Supervisor, needs_resume: bool) -> str:
    config = supervisor.config
    if not any(policy.state != "frozen" for policy in supervisor.status().policies):
        return "Stopped."
    text = "Stopped. The same command resumes the run"
    if needs_resume:
        text += ", with --resume"
    elif not config.restore:
        text += ", without --no-restore or `restore: false`"
    if supervisor.run_dir != config.run_dir:
        text += f", with --run-dir {supervisor.run_dir}"
    return f"{text}."
