"""`sideline save` and `sideline stop`."""

import time
from contextlib import suppress

from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.play import AccessFlags, ServerAddress
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.channel import DEFAULT_ADDRESS, fetch_status, send_command


@flag_groups(access=AccessFlags)
def save(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Have a server write a checkpoint of each policy now."""
    print(send_command(server, AccessFlags(**access).credentials(), pb.CommandRequest(save={})))


@flag_groups(access=AccessFlags)
def stop(access: Flags, server: ServerAddress = DEFAULT_ADDRESS) -> None:
    """Have a server save each policy and end, as Ctrl-C would."""
    credentials = AccessFlags(**access).credentials()
    saved = send_command(server, credentials, pb.CommandRequest(stop={}))
    with suppress(SidelineError):
        while fetch_status(server, credentials):
            time.sleep(0.1)
    print(f"{saved}\nStopped.".lstrip())
