"""The whole config. docs/configuration.md describes each key."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sideline.config.policy import Amount, Count, CountOrZero, Section
from sideline_client.games.options import GameOptions

# A policy's keys depend on its algorithm, whose module imports torch. So they are kept as written, and the
# learner checks them as it starts.
PolicyDocument = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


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
    grace_seconds: Amount = 30.0
    orphan_ticks: Annotated[Count, Field(lt=1 << 62)] = 10_000


class Config(Section):
    run_dir: Path = Path("runs/default")
    restore: bool = True
    frozen: bool = False
    host: str = "127.0.0.1"
    port: int = Field(9900, ge=0, le=65535)
    http_port: int | None = Field(None, ge=0, le=65535)
    seed: Annotated[CountOrZero, Field(lt=1 << 31)] | None = None
    num_cpus: Count = 1

    defaults: PolicyDocument = Field(default_factory=dict)
    policies: dict[str, PolicyDocument] = Field(default_factory=dict)
    mapping: tuple[Rule, ...] = ()

    game: GameOptions = GameOptions()
    parameters: dict[str, float] = Field(default_factory=dict)
    engine: Engine = Engine()
    limits: Limits = Limits()
