"""The whole config. docs/configuration.md describes each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import to_jsonable_python

from sideline.config.parameters import Parameter
from sideline.config.policy import Amount, Count, CountOrZero, Section, UserPath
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
    """A name, or a pattern with * and ?."""
    team: int | None = None
    policy: str | None = Field(None, min_length=1)
    """By default, the behavior's own name."""


class Engine(Section):
    time_scale: Amount | None = None
    width: Count | None = None
    height: Count | None = None
    quality_level: CountOrZero | None = None
    target_frame_rate: int | None = None
    capture_frame_rate: CountOrZero | None = None


class Limits(Section):
    message_bytes: Annotated[Count, Field(le=1 << 29)] = 128 << 20
    http_body_bytes: Count = 16 << 20
    backlog_bytes: Count = 32 << 20
    queue_bytes: Count = 256 << 20
    observation_size: Count = 1 << 20
    action_size: Count = 1 << 16
    space_parts: Count = 1024
    agents: Count = 16_384
    squads: Count = 1024
    connections: Count = 4096
    policies: Count = 256
    weights: Count = 1 << 28
    policy_bytes: Count | None = None
    ping_seconds: Annotated[Amount, Field(ge=0.1, le=3600)] = 10.0
    restarts: CountOrZero = 3
    steady_seconds: Amount = 300.0
    grace_seconds: Amount = 30.0
    orphan_ticks: Annotated[Count, Field(lt=1 << 62)] = 10_000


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
    ray: str | None = Field(None, min_length=1)

    defaults: PolicyDocument = Field(default_factory=dict)
    policies: dict[str, PolicyDocument] = Field(default_factory=dict)
    mapping: tuple[Rule, ...] = ()

    game: GameOptions = GameOptions()
    mlagents_tags: bool = False
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    engine: Engine = Engine()
    limits: Limits = Limits()
    security: Security = Security()
    sweep: Sweep = Sweep()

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
