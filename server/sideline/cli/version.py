"""`sideline --version`."""

from typing import Annotated

from typer import Exit, Option


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # which is slow, and no other command needs

        print(f"sideline {version('sideline')}")
        raise Exit


def with_version(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
