"""The file that a game's engine loads, kept up to date beside a policy's checkpoints."""

import logging
from pathlib import Path

from sideline.export.formats import FORMATS, write_export
from sideline.models.network import Network
from sideline_client.acting.checkpoints import Checkpoint, file_name

log = logging.getLogger("sideline")


class EngineModel:
    def __init__(self, policy: str) -> None:
        self._name = file_name(policy, allowed=r"\w ().+-") + ".onnx"  # as its engine's own trainer names it
        self._written_from: Path | None = None
        self._policy, self._engine = policy, ""
        self._news: tuple[int, str] | None = None  # a log level, and a text
        self._told: tuple[int, str] | None = None

    def wanted_by(self, engine: str) -> None:
        """Takes a `Declare.engine`."""
        if engine in FORMATS and FORMATS[engine].is_engine:
            self._engine = engine

    def write(self, network: Network, checkpoint: Path, run: Path) -> None:
        if not self._engine or checkpoint == self._written_from:
            return
        model = f"{self._engine.title()} model of policy {self._policy!r}"
        try:
            note = write_export(network, Checkpoint.open(checkpoint), self._engine, run / self._name)
        except Exception as error:  # whatever is wrong with an export, it must not cost the run
            self._news = logging.WARNING, f"The {model} was not written. {error}"
        else:
            self._written_from = checkpoint
            self._news = logging.INFO, f"The {model} is {run / self._name}\n{note}".rstrip()

    def tell(self, again: bool = False) -> None:
        """Say where the newest model is, or why there is none."""
        if self._news and (again or self._news != self._told):
            self._told = self._news
            log.log(self._news[0], "%s", self._news[1])
