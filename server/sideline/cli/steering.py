"""The commands that steer a live run: `save`, `stop`, `pause`, `go-on` and `set`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument

from sideline.cli.flags import PolicyId
from sideline.runs.folder import await_release
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.play import AccessFlags, ServerAddress
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import DEFAULT_ADDRESS, fetch_status, send_command

Assignment = Annotated[
    str,
    Argument(
        metavar="KEY=VALUE",
        help="`learning_rate=NUMBER` or `parameters.NAME=NUMBER`. The value `config` undoes a change.",
    ),
]


@flag_groups(access=AccessFlags)
def save(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Have a server write a checkpoint of each policy now."""
    print(_send(server, access, pb.CommandRequest(save={})))


@flag_groups(access=AccessFlags)
def stop(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Have a server save each policy and end, as Ctrl-C would."""
    credentials = AccessFlags(**access).credentials()
    folder = fetch_status(server, credentials)["folder"]
    saved = send_command(server, credentials, pb.CommandRequest(stop={}))
    with suppress(SidelineError):
        while fetch_status(server, credentials):
            time.sleep(0.1)
    if folder:  # the port closes first, and the learners save their last rows after that
        await_release(Path(folder))
    print(f"{saved}\nStopped.".lstrip())


@flag_groups(access=AccessFlags)
def pause(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Pause a server's training. Its games wait, unless they are realtime."""
    print(_send(server, access, pb.CommandRequest(pause={})))


@flag_groups(access=AccessFlags)
def go_on(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Go on with the training after a pause."""
    print(_send(server, access, pb.CommandRequest(go_on={})))


@flag_groups(access=AccessFlags)
def set_value(
    assignment: Assignment, access: Flags, policy: PolicyId = None, server: ServerAddress = DEFAULT_ADDRESS
) -> None:
    """Change the learning rate or a game's parameter, while a server trains."""
    key, _, text = assignment.rpartition("=")
    try:
        value = None if text == "config" else float(text)
    except ValueError:
        raise SidelineError(f"Expected KEY=NUMBER or KEY=config. Got {assignment!r}.") from None
    if key == "learning_rate":
        request = pb.CommandRequest(set_learning_rate={"policy": policy, "value": value})
    elif not key.startswith("parameters."):
        raise SidelineError(f"Only learning_rate and parameters.NAME can change during a run. Got {key!r}.")
    elif policy:
        raise SidelineError("A parameter is for all of a run's games, so leave out --policy.")
    else:
        request = pb.CommandRequest(set_parameter={"name": key.removeprefix("parameters."), "value": value})
    print(_send(server, access, request))


def _send(server: str, access: Flags, request: pb.CommandRequest) -> str:
    return send_command(server, AccessFlags(**access).credentials(), request)
