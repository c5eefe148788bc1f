"""What --env-arg and --wrapper add to the making of a Python game."""

import ast
import contextlib
import functools
import json
from collections.abc import Callable
from typing import Any

from sideline_client.games import game_name
from sideline_client.games.importing import import_callable
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import SidelineError


def customized(make: Callable[..., Any], options: GameOptions) -> Callable[..., Any]:
    """The first wrapper is the innermost."""
    if not (options.env_arg or options.wrapper):
        return make
    arguments = dict(map(_read_argument, options.env_arg or ()))
    wrappers = [(path, import_callable(path, "--wrapper")) for path in options.wrapper or ()]

    @functools.wraps(make, assigned=["__module__"], updated=[])
    def make_and_wrap(**more: Any) -> Any:
        try:
            env = make(**arguments | more)
        except SidelineError:
            raise
        except Exception as error:
            raise SidelineError(
                f"Cannot make {game_name(options)} with the arguments {arguments}: {_cause(error)}"
            ) from None
        for path, wrap in wrappers:
            try:
                env = wrap(env)
            except Exception as error:
                raise SidelineError(
                    f"--wrapper {path} failed when it was given the game, and nothing else: {_cause(error)}"
                ) from None
            if not hasattr(env, "step"):
                raise SidelineError(f"--wrapper {path} gave {env!r:.80}, but must return the wrapped game.")
        return env

    return make_and_wrap


def _read_argument(text: str) -> tuple[str, Any]:
    """The value is JSON, a Python literal, or else text. So both `false` and `False` are false."""
    key, equals, value = text.partition("=")
    if not (equals and key.isidentifier()):
        raise SidelineError(f"--env-arg takes KEY=VALUE, such as map_name=8x8. Got {text!r}.")
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return key, read(value)
    return key, value


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
