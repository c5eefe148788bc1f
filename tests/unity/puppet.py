"""Plays the C# games by hand, one command at a time. games/Program.cs has the verbs."""

import json
import os
import re
import subprocess
from collections import defaultdict
from typing import Any

from tests.unity.building import VARIABLES, command

Notes = defaultdict[str, list[Any]]


class Puppet:
    def __init__(self, runtime: str, *arguments: str, **variables: str) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIDELINE_")}
        self.log: list[str] = []
        self.is_busy = False
        self.process = subprocess.Popen(
            [*command(runtime), *arguments],
            env=inherited | VARIABLES | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def begin(self, verb: str, **words: object) -> None:
        """For a command that cannot end until the test has played the server's part."""
        assert self.process.stdin
        line = "\t".join([verb, *(f"{key}={value}" for key, value in words.items())])
        print(line, file=self.process.stdin, flush=True)
        self.is_busy = True

    def finish(self) -> Notes:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line.startswith("{"), f"The game has crashed. {line}"
        notes: Notes = defaultdict(list, json.loads(line))
        self.log += notes["log"]
        self.is_busy = False
        return notes

    def do(self, verb: str, **words: object) -> Notes:
        self.begin(verb, **words)
        return self.finish()

    @property
    def errors(self) -> list[str]:
        return [line for line in self.log if line.startswith("Error: ")]

    def assert_one_error(self, pattern: str) -> None:
        assert len(self.errors) == 1 and re.search(pattern, self.errors[0]), self.log

    def __enter__(self) -> "Puppet":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.__exit__(None, None, None)
