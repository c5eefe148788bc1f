"""The flags of `serve` and `train`, and the config that they make."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sideline.config.documents import Document
from sideline.config.loading import load_config
from sideline.config.schema import Config, Security
from sideline.presets import PRESETS, find_preset
from sideline_client.cli.app import Flags
from sideline_client.protocol.errors import SidelineError

_server = partial(Option, rich_help_panel="Server", show_default=False)
_security = partial(Option, rich_help_panel="Security", show_default=False)
_policy = partial(Option, rich_help_panel="Every policy", show_default=False)

ConfigFile = Annotated[
    Path | None, Argument(help="A YAML config, or an ML-Agents trainer file.", show_default=False)
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set any key of the config, as in defaults.gamma=0.9."),
]
# RLlib's server names a preset with --env. It is taken only to say what to write instead.
MisplacedEnv = Annotated[str | None, Option("--env", hidden=True)]
DryRun = Annotated[bool, Option("--dry-run", help="Check and print the settings, and exit.")]
Run = Annotated[Path, Argument(help="A run folder, or one checkpoint.", show_default=False)]
PolicyId = Annotated[str | None, Option("--policy", metavar="ID", help="One of the run's policies.")]
Best = Annotated[bool, Option("--best", help="The checkpoint with the best return, not the newest.")]
Explore = Annotated[bool, Option("--explore", help="Play with the policy's randomness, not greedily.")]
GameSeed = Annotated[int | None, Option(min=0, help="Seeds the games and their exploration.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON, for a script.")]
AsTest = Annotated[bool, Option("--as-test", help="Exit with 1 unless --stop-reward was reached.")]


@dataclass(frozen=True)
class ServerFlags:
    preset: Annotated[
        str | None, _server(metavar="NAME", help=f"A ready-made config: {', '.join(PRESETS)}.")
    ] = None
    run_dir: Annotated[Path | None, _server(help="The run folder. Default: runs/NAME-ALGO.")] = None
    no_restore: Annotated[
        bool, _server("--no-restore", help="Start afresh. What the run folder holds is moved aside.")
    ] = False
    frozen: Annotated[
        bool, _server("--frozen", help="Serve the run's newest checkpoints. Train nothing and write nothing.")
    ] = False
    host: Annotated[
        str | None, _server(metavar="ADDRESS", help="The address to listen on. Default: 127.0.0.1.")
    ] = None
    port: Annotated[int | None, _server(help="The port for games, or 0 for any. Default: 9900.")] = None
    http_port: Annotated[int | None, _server(help="Also serve HTTP and the WebSocket, on this port.")] = None
    seed: Annotated[
        int | None, _server(help="Seeds the weights, the exploration and the games. Default: random.")
    ] = None
    repeatable: Annotated[
        bool, _server("--repeatable", help="With --seed, give the same weights every time. It is slower.")
    ] = False
    device: Annotated[
        str | None, _server(metavar="auto|cpu|cuda|mps", help="Whether to train on a GPU. Default: auto.")
    ] = None
    num_cpus: Annotated[
        int | None, _server(help="The learner's threads. Default: as many as the network can use.")
    ] = None
    num_workers: Annotated[
        int | None, _server(help="How many processes talk to games, each on the next port. Default: 1.")
    ] = None
    ray: Annotated[
        str | None, _server(metavar="ADDRESS", help="Run the gateways and learners on this Ray cluster.")
    ] = None
    token_file: Annotated[
        Path | None, _security(help="A file with the token that games must send. Default: $SIDELINE_TOKEN.")
    ] = None
    play_token_file: Annotated[
        Path | None,
        _security(
            help="A file with a second token, which may play but not train. Default: $SIDELINE_PLAY_TOKEN."
        ),
    ] = None
    tls_cert: Annotated[Path | None, _security(help="The server's certificate, for gRPC and HTTP.")] = None
    tls_key: Annotated[Path | None, _security(help="That certificate's key.")] = None
    tls_client_ca: Annotated[
        Path | None, _security(help="Admit only clients whose certificates this authority has signed.")
    ] = None
    open_to_anyone: Annotated[
        bool, _security("--open-to-anyone", help="Let other machines connect without a token.")
    ] = False
    origins: Annotated[
        list[str] | None,
        _security("--allow-origin", metavar="URL", help="Let this site's pages play. May be repeated."),
    ] = None


@dataclass(frozen=True)
class PolicyFlags:
    algo: Annotated[
        str | None,
        _policy(
            "--algo",
            "--run",
            metavar="NAME",
            help="The algorithm: ppo, frugal, poca, impala, dqn, sac or bc. Default: ppo.",
        ),
    ] = None
    init_path: Annotated[
        Path | None,
        _policy(
            "--init-from", help="Start from a run, a checkpoint or an ML-Agents model, whatever has changed."
        ),
    ] = None
    memory: Annotated[
        str | None,
        _policy(metavar="none|lstm|attention", help="Let the agent remember earlier steps. Default: none."),
    ] = None
    prev_action: Annotated[bool, _policy("--prev-action", help="The memory sees the last action.")] = False
    prev_reward: Annotated[bool, _policy("--prev-reward", help="The memory sees the last reward.")] = False
    checkpoint_freq: Annotated[int | None, _policy(help="Save a checkpoint every so many iterations.")] = None
    eval_freq: Annotated[int | None, _policy(help="Score greedy play every so many iterations.")] = None
    stop_iters: Annotated[int | None, _policy(help="Stop after this many iterations.")] = None
    stop_timesteps: Annotated[int | None, _policy(help="Stop after this many agent steps.")] = None
    stop_reward: Annotated[
        float | None,
        _policy(help="Stop once the mean return of the latest episodes has reached this."),
    ] = None


def build_config(
    file: Path | None,
    server: Flags,
    policy: Flags,
    game: Flags,
    sets: list[str] | None,
    document: Document | None = None,
) -> Config:
    flags: Document = {**server, "game": game}
    if (env := game.get("env")) in PRESETS:
        raise SidelineError(f"{env} is a preset, not a Gymnasium environment. Write --preset {env}.")
    if preset := flags.pop("preset", None):
        if file:
            raise SidelineError(f"A preset is a config, so give --preset {preset} or {file}, not both.")
        file = find_preset(preset)
    flags["security"] = {name: flags.pop(name) for name in Security.model_fields if name in flags}
    if flags.pop("no_restore", False):
        flags["restore"] = False
    memory_keys = {"memory": "kind", "prev_action": "prev_action", "prev_reward": "prev_reward"}
    policy_flags = {name: value for name, value in policy.items() if name not in memory_keys}
    if memory := {key: policy[name] for name, key in memory_keys.items() if name in policy}:
        policy_flags["memory"] = memory
    return load_config(
        file, flags=flags, policy_flags=policy_flags, assignments=sets or (), document=document
    )
