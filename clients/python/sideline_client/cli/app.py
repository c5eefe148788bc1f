"""What the `sideline` and `sideline-play` commands share."""

import dataclasses
import functools
import inspect
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

import typer

from sideline_client.paths import at_home
from sideline_client.protocol.errors import SidelineError

Flags = dict[str, Any]
Command = Callable[..., None]


def flag_groups(**groups: type) -> Callable[[Command], Command]:
    """Give a command each field of these dataclasses as a flag.

    The command gets a dict for each group, with only the flags that were given, so that they can be laid
    over a config file.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_groups(context: typer.Context, **arguments: Any) -> None:
            for group, fields in groups.items():
                values = {field.name: arguments.pop(field.name) for field in dataclasses.fields(fields)}
                sources = {name: context.get_parameter_source(name) for name in values}
                arguments[group] = {
                    n: v for n, v in values.items() if getattr(sources[n], "name", "") != "DEFAULT"
                }
            command(**arguments)

        keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        own = (p for p in inspect.signature(command).parameters.values() if p.name not in groups)
        parameters = [keyword("context", annotation=typer.Context)]
        parameters += [keyword(p.name, default=p.default, annotation=p.annotation) for p in own]
        for fields in groups.values():
            hints = get_type_hints(fields, include_extras=True)
            parameters += [
                keyword(f.name, default=f.default, annotation=hints[f.name])
                for f in dataclasses.fields(fields)
            ]
        with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_groups

    return decorate


def with_home_paths(command: Command) -> Command:
    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        paths = {name: at_home(value) for name, value in arguments.items() if isinstance(value, Path)}
        command(**arguments | paths)

    return expanded


def make_app(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


class _Printer(logging.Handler):
    """Looks up the stream at each record, because a live view replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        stream = sys.stderr if record.levelno > logging.INFO else sys.stdout
        stream.write(self.format(record) + "\n")
        stream.flush()


def run_app(app: typer.Typer) -> None:
    """Run a command line. An error that is meant for the user is shown without a traceback."""
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # it would report each stream that ends
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("sideline")
    logger.addHandler(_Printer())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for stop in (signal.SIGINT, signal.SIGTERM):  # a shell starts a background job with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    try:
        app()
    except SidelineError as error:
        sys.exit(str(error))
