"""What the games are asked to apply: the config's parameters at their current lessons, and its engine."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable

from sideline.config.parameters import Value
from sideline.config.schema import Config
from sideline.policies.lessons import lessons_reached
from sideline.processes.link_pb2 import Course, Publication
from sideline_client.protocol import sideline_pb2 as pb


class GameSettings:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._changed: dict[str, float] = {}  # by a command
        self._lessons = lessons_reached(config, [])
        self.has_lessons = bool(self._lessons)
        self.current = _settings(config, self._lessons, self._changed)
        self._superseded = asyncio.Event()

    def update(self, publications: Iterable[Publication]) -> None:
        if self.has_lessons and (lessons := lessons_reached(self._config, publications)) != self._lessons:
            self._lessons = lessons
            self._renew()

    def steer(self, course: Course) -> None:
        if (changed := dict(course.parameters)) != self._changed:
            self._changed = changed
            self._renew()

    def _renew(self) -> None:
        self.current = _settings(self._config, self._lessons, self._changed)
        self._superseded.set()
        self._superseded = asyncio.Event()

    async def follow(self, known: pb.Settings, send: Callable[[pb.ServerMessage], Awaitable[None]]) -> None:
        """Keep one game up to date. One that reads slowly skips ahead."""
        with contextlib.suppress(ConnectionError):  # whoever reads the stream sees that it has broken
            while True:
                if known is self.current:
                    await self._superseded.wait()
                known = self.current
                await send(pb.ServerMessage(settings=known))


def _settings(config: Config, lessons: dict[str, int], changed: dict[str, float]) -> pb.Settings:
    values = {name: parameter.at(lessons.get(name, 0)) for name, parameter in config.parameters.items()}
    values |= {name: Value.model_validate(value) for name, value in changed.items()}
    passed = (
        lesson for name, at in lessons.items() for lesson in (config.parameters[name].lessons or ())[:at]
    )
    return pb.Settings(
        parameters={name: value.typical for name, value in values.items()},
        samplers={name: _sampler(value) for name, value in values.items() if value.value is None},
        engine=config.engine.model_dump(exclude_none=True),
        resets=sum(bool(lesson.reset) for lesson in passed),
    )


def _sampler(value: Value) -> pb.Sampler:
    if value.gaussian:
        return pb.Sampler(mean=value.gaussian.mean, deviation=value.gaussian.deviation)
    return pb.Sampler(ranges=[end for ends in value.intervals for end in ends])
