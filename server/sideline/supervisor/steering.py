"""The commands that last: a pause, and changes to a game's parameters or a policy's learning rate."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from sideline.config.parameters import Parameter
from sideline.config.resolving import policy_settings
from sideline.config.schema import Config
from sideline.processes.link_pb2 import Course
from sideline.runs.steering_file import CHANGES, Change, read_changes
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

LARGEST_PARAMETER = 1e12  # as for every number that a game sends
SETTLING_SECONDS = 20  # for the games' timings to forget a pause


class Steering:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._changes = (read_changes(config.run_dir) or []) if config.restore and not config.frozen else []
        self.paused = False
        self._settled_at = 0.0

    @property
    def course(self) -> Course:
        standing = self._standing
        return Course(
            paused=self.paused,
            parameters={name: value for (name, _), value in standing.items() if name is not None},
            learning_rates={name: value for (_, name), value in standing.items() if name is not None},
        )

    @property
    def config(self) -> Config:
        """With the parameters that the games get."""
        changed = {name: Parameter.model_validate(value) for name, value in self.course.parameters.items()}
        return self._config.model_copy(update={"parameters": self._config.parameters | changed})

    @property
    def is_settled(self) -> bool:
        return not self.paused and time.monotonic() >= self._settled_at

    def resume(self, status: pb.Status, keep: Callable[[bytes], None]) -> None:
        """Say what still holds, and end the changes that the config has overruled."""
        overruled = [change for change in self._latest if not self._holds(change)]
        for change in self._latest:
            if change not in overruled:
                log.info("%s That was set during the run.", _in_words(change))
        if overruled:
            self._add([self._change(each.parameter, each.policy, None, status) for each in overruled], keep)

    def obey(self, request: pb.CommandRequest, status: pb.Status, keep: Callable[[bytes], None]) -> str:
        """Says what is changed. `keep` writes the file, and nothing changes unless that succeeds."""
        match request.WhichOneof("command"):
            case "pause":
                self.paused = True
                return "Paused. Games play the batch that they have begun, and then wait."
            case "go_on":
                if self.paused:
                    self.paused, self._settled_at = False, time.monotonic() + SETTLING_SECONDS
                return "Going on."
            case "set_parameter":
                changes = [self._parameter(request.set_parameter, status)]
            case _:
                changes = self._learning_rates(request.set_learning_rate, status)
        self._add(changes, keep)
        return "\n".join(map(_in_words, changes))

    def _parameter(self, order: pb.CommandRequest.SetParameter, status: pb.Status) -> Change:
        if order.name not in (known := self._config.parameters):
            raise SidelineError(
                f"There is no parameter {order.name!r:.200}. The run has {_listed(known)}. "
                "To add one, name it under `parameters` in the config."
            )
        if known[order.name].lessons:
            raise SidelineError(f"Parameter {order.name!r} follows its lessons. Change them in the config.")
        if not abs(order.value) <= LARGEST_PARAMETER:
            raise SidelineError(f"A parameter must be within {LARGEST_PARAMETER:g} of 0. Got {order.value}.")
        return self._change(order.name, None, order.value if order.HasField("value") else None, status)

    def _learning_rates(self, order: pb.CommandRequest.SetLearningRate, status: pb.Status) -> list[Change]:
        value = order.value if order.HasField("value") else None
        if value is not None and not 0 < value <= 1:
            raise SidelineError(f"A learning rate is above 0 and at most 1, such as 0.0003. Got {value:g}.")
        training = [policy.policy for policy in status.policies if policy.state == "training"]
        if not (chosen := [name for name in training if order.policy in ("", name)]):
            raise SidelineError(
                f"No policy {order.policy!r:.200} trains. The run trains {_listed(training)}."
                if training
                else "No policy trains yet. Try again once a game has connected."
            )
        return [self._change(None, name, value, status) for name in chosen]

    @property
    def _latest(self) -> list[Change]:
        latest = {(change.parameter, change.policy): change for change in self._changes}
        return [change for change in latest.values() if change.value is not None]

    @property
    def _standing(self) -> dict[tuple[str | None, str | None], float]:
        held = filter(self._holds, self._latest)
        return {(each.parameter, each.policy): each.value for each in held if each.value is not None}

    def _holds(self, change: Change) -> bool:
        return change.configured == self._configured(change.parameter, change.policy)

    def _configured(self, parameter: str | None, policy: str | None) -> Any:
        if parameter is None:
            return policy_settings(self._config, policy).learning_rate.model_dump(mode="json")
        return self._config.model_dump(mode="json", include={"parameters"})["parameters"].get(parameter)

    def _change(
        self, parameter: str | None, policy: str | None, value: float | None, status: pb.Status
    ) -> Change:
        return Change(
            parameter=parameter,
            policy=policy,
            value=value,
            configured=self._configured(parameter, policy),
            env_steps={each.policy: each.env_steps for each in status.policies},
        )

    def _add(self, changes: list[Change], keep: Callable[[bytes], None]) -> None:
        try:
            keep(CHANGES.dump_json(self._changes + changes, indent=1))
        except OSError as error:
            raise SidelineError(f"The change cannot be written down, so it is not made: {error}.") from None
        self._changes = self._changes + changes


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names)) or "none"


def _in_words(change: Change) -> str:
    is_rate = change.parameter is None
    subject = f"The learning rate of {change.policy!r}" if is_rate else f"Parameter {change.parameter!r}"
    return f"{subject} is {'as the config says' if change.value is None else format(change.value, 'g')}."
