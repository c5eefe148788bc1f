"""`sideline view`, and the `--view` that starts it beside a server."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import psutil
from typer import Argument, Option

from sideline.config.schema import Config
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.play import AccessFlags
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

PORT = 9890
USUAL_FOLDERS = ("runs", "results")  # the second is that of mlagents-learn's flags
View = Annotated[bool, Option("--view", help="Also start the web view, and print its address.")]


@flag_groups(access=AccessFlags)
def view(
    access: Flags,
    folder: Annotated[Path | None, Argument(help="A folder of runs, or one run. Default: runs.")] = None,
    host: Annotated[str, Option(help="The address to listen on. Any other needs a token.")] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"The port. Default: {PORT}, or else any free one.")
    ] = None,
    ends_with: Annotated[int | None, Option(hidden=True)] = None,
) -> None:
    """Watch, compare and steer runs in a browser."""
    if folder and not folder.is_dir():
        raise SidelineError(f"{folder} is not a folder. Name one that holds runs.")
    folder = folder or next((Path(name) for name in USUAL_FOLDERS if Path(name).is_dir()), Path("runs"))
    credentials = AccessFlags(**access).credentials()
    with contextlib.suppress(psutil.Error):  # training comes first, also before our exports
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    # The web's libraries are slow to import, and no other command should wait for them.
    from sideline.view.app import make_server
    from sideline.view.library import Library

    server = make_server(Library(folder, credentials), credentials.token)
    if ends_with:
        threading.Thread(target=_follow, args=(ends_with,), daemon=True).start()
    with _listen(host, port, credentials.token) as listener, contextlib.suppress(KeyboardInterrupt):
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        log.info("The view is at http://%s:%d/", shown, listener.getsockname()[1])
        server.run([listener])


@contextlib.contextmanager
def viewing(config: Config, run: Path) -> Iterator[None]:
    """Its failure does not touch the run. It ends with this process, however that ends."""
    folder = run.parent if run.parent.name in USUAL_FOLDERS else run
    command = [sys.executable, "-P", "-X", "utf8", "-m", "sideline", "view", str(folder.absolute())]
    files = {"--token-file": config.security.token_file, "--tls-ca": config.security.tls_cert}
    child = subprocess.Popen(
        [*command, f"--ends-with={os.getpid()}", *(f"{flag}={file}" for flag, file in files.items() if file)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        # Out of the terminal's reach, so that the page still shows the save that Ctrl-C begins.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )

    def pass_on() -> None:
        with child:
            for line in child.stdout or ():
                log.info("%s", line.rstrip())

    threading.Thread(target=pass_on, name="web view", daemon=True).start()
    try:
        yield
    finally:
        child.kill()


def _listen(host: str, port: int | None, token: str | None) -> socket.socket:
    from sideline.view.app import listen

    if port is None:
        with contextlib.suppress(OSError):
            return listen(host, PORT, token)
    try:
        return listen(host, port or 0, token)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SidelineError(f"Cannot listen on {host}: {cause}. Choose another --port or --host.") from None


def _follow(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(0)
