"""The whole config. scripts/reference.py makes docs/keys.md from these docstrings and the flags' help."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import to_jsonable_python

from sideline.config.parameters import Parameter
from sideline.config.sections import Amount, Count, CountOrZero, Section, UserPath
from sideline.config.sweep import Sweep
from sideline_client.games.options import GameOptions
from sideline_client.paths import at_home


def _as_json(document: Any) -> Any:
    """As it will reach the learner."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)

    return {} if document is None else to_jsonable_python(document, fallback=plain)


# A policy's keys depend on its algorithm and on `defaults`. So they are kept as written: see resolving.py.
PolicyDocument = Annotated[dict[str, Any], BeforeValidator(_as_json)]
Device = Literal["auto", "cpu", "cuda", "mps"]


class Rule(Section):
    behavior: str = "*"
    """A behavior's name, or a pattern with `*` and `?`."""
    team: int | None = None
    """A team's number. Default: any."""
    policy: str | None = Field(None, min_length=1)
    """The policy that plays these agents. Default: the behavior's name."""


class Engine(Section):
    time_scale: Amount | None = None
    """How many times faster than its own speed the game runs. Default: 20 in Unity."""
    width: Count | None = None
    """The width of Unity's window, in pixels. Default: 84."""
    height: Count | None = None
    """Its height. Default: 84."""
    quality_level: CountOrZero | None = None
    """Unity's quality level. Default: 5."""
    target_frame_rate: int | None = None
    """Unity's `Application.targetFrameRate`. Default: -1, which is no limit."""
    capture_frame_rate: CountOrZero | None = None
    """Unity's `Time.captureFramerate`. Default: 60."""


class Limits(Section):
    message_bytes: Annotated[Count, Field(le=1 << 29)] = 128 << 20
    """The largest message from a game. Its rows may unpack to twice this. It can be raised to 512 MiB."""
    http_body_bytes: Count = 16 << 20
    """The largest HTTP request."""
    backlog_bytes: Count = 32 << 20
    """How much a local game holds until the server has taken it in. Beyond that, a paced game waits."""
    queue_bytes: Count = 256 << 20
    """How much one of the server's processes holds for another that has stalled. Beyond that, paced games
    wait, and realtime rows, log lines and metrics are dropped and counted. Of weights and status, only the
    newest wait. It is also how much a recorder holds while it cannot write."""
    observation_size: Count = 1 << 20
    """The most numbers in one observation. A choice counts once for each of its values."""
    action_size: Count = 1 << 16
    """The most numbers in one action, counted in the same way."""
    space_parts: Count = 1024
    """The most leaves in a space, and the most discrete branches in an action."""
    agents: Count = 16_384
    """The most open episodes that one game may have for each policy."""
    squads: Count = 1024
    """The most pairs of behavior and team in one game."""
    connections: Count = 4096
    """The most games on one gateway. HTTP connections are counted apart, and a further one gets a 503."""
    policies: Count = 256
    """The most policies in one learner."""
    weights: Count = 1 << 28
    """The most weights in one policy, with its critics and reward signals."""
    policy_bytes: Count | None = None
    """The most memory that one policy may need in order to train. Default: the machine's memory."""
    ping_seconds: Annotated[Amount, Field(ge=0.1, le=3600)] = 10.0
    """The time between the server's pings. The Python client's own is always 10."""
    restarts: CountOrZero = 3
    """How many times in a row a gateway or a learner may die and be replaced."""
    steady_seconds: Amount = 300.0
    """A process that has lived this long starts the count of `restarts` again."""
    grace_seconds: Amount = 30.0
    """How long a disconnected game's episodes stay open."""
    orphan_ticks: Annotated[Count, Field(lt=1 << 62)] = 10_000
    """How many of its squad's ticks an agent may miss before it counts as gone. Time does not count, so a
    game may pause for ever."""


class Security(Section):
    token_file: UserPath | None = None
    play_token_file: UserPath | None = None
    tls_cert: UserPath | None = None
    tls_key: UserPath | None = None
    tls_client_ca: UserPath | None = None
    open_to_anyone: bool = False
    origins: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> "Security":
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both tls_cert and tls_key")
        for origin in self.origins:
            if not re.fullmatch(r"\*|null|[\w+.-]+://[^/]+/?", origin):
                raise ValueError(f"an origin is like https://example.com, with no path, but got {origin!r}")
        return self


class Config(Section):
    run_dir: UserPath = Path("runs/default")
    restore: bool = True
    """Resume from the run folder's checkpoints. `--no-restore` turns it off."""
    frozen: bool = False
    host: str = "127.0.0.1"
    port: int = Field(9900, ge=0, le=65535)
    http_port: int | None = Field(None, ge=0, le=65535)
    seed: Annotated[CountOrZero, Field(lt=1 << 31)] | None = None
    repeatable: bool = False
    device: Device = "auto"
    num_cpus: Count | None = None
    num_workers: Annotated[Count, Field(le=256)] = 1
    own_learners: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """A list of the policies that each get a learner process of their own."""
    ray: str | None = Field(None, min_length=1)

    defaults: PolicyDocument = Field(default_factory=dict)
    """The keys for every policy."""
    policies: dict[str, PolicyDocument] = Field(default_factory=dict)
    """The keys for single policies, by name. They win over `defaults`."""
    mapping: tuple[Rule, ...] = ()
    """Rules that give a policy to each behavior and team. The first that matches counts."""

    game: GameOptions = GameOptions()
    """The [game flags](commands.md#games) of `train`, with underscores, as in `num_envs`."""
    mlagents_tags: bool = False
    """Also give TensorBoard the tags of ML-Agents. A trainer file turns it on."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    """Numbers by name, which every game can read."""
    engine: Engine = Engine()
    """Settings that reach every game in an engine, on any machine."""
    limits: Limits = Limits()
    """What the server accepts and holds. A game that passes a limit is refused, with the key's name."""
    security: Security = Security()
    """Tokens, TLS and the web pages that may connect."""
    sweep: Sweep = Sweep()
    """What `sideline sweep` searches."""

    @model_validator(mode="after")
    def _check_host(self) -> "Config":
        if self.ray and self.host != Config.model_fields["host"].default:
            raise ValueError("with `ray`, each gateway listens on its node's address, so leave out `host`")
        return self

    def checkpoint_of(self, policy: str) -> Path | None:
        """Where a frozen policy takes its weights from, unless that is its own folder in the run."""
        source = self.policies.get(policy, {}).get("checkpoint") or self.defaults.get("checkpoint")
        return at_home(str(source)) if source else None

    def learner_of(self, policy: str) -> str:
        """A learner is known by the policy that it has to itself. The one for all others has no name."""
        return policy if policy in self.own_learners and not self.frozen else ""
