"""`anlle serve`: a Prefect server, unless one is configured, and a runner for the deployments."""

import os
import shlex
import shutil
import signal
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from anlle.flows.serve.deployments import Deployment, deployments_for
from anlle.flows.server.address_file import SERVER_FOLDER, AddressFile
from anlle.flows.server.local import ANY_PORT, PortError, Server, local_server
from anlle.lle_ops.errors import InputError

DEFAULT_PORT = 4200
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def serve(
    configs: list[str], store: str, port: int | None, *, presets: bool, keep_runs: int
) -> None:
    """Serve `configs`, and the presets if asked, until interrupted or terminated."""
    deployments = deployments_for(configs, presets=presets)
    address_file = AddressFile(Path.cwd())
    address_file.prepare()

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(_stop_signals_interrupt())
        stack.enter_context(address_file.claimed())

        from anlle.flows.server import connection

        server = None
        if not (url := connection.configured_server()):
            print("Starting a Prefect server...", file=sys.stderr)
            server = _start_server(stack, port, connection.configured_password())
            url = server.url
            address_file.share_password(server.password)
            if connection.configured_password() != server.password:
                raise InputError(
                    "Other terminals would not find the server's password, because a setting of "
                    "yours hides it. Unset PREFECT_PROFILES_PATH (`profiles_path` in prefect.toml),"
                    " or choose the password yourself: set PREFECT_API_AUTH_STRING=user:password."
                )
            server.wait_until_ready()
        elif port is not None:
            print("Ignoring --port: a Prefect server is configured.", file=sys.stderr)
        if connection.without_password(url) == url:  # Others may read the file.
            address_file.point_to(url)
        stack.enter_context(connection.connected(url, server.password if server else None))
        stack.enter_context(_private_temporary_folder())

        from anlle.flows.serve.runner import DeploymentRunner

        runner = DeploymentRunner(deployments, store, server, keep_runs)
        example = deployments[0].name if configs else "usps"
        password_file = address_file.profile_file if server else None
        print(_welcome(deployments, store, example, password_file), flush=True)
        runner.run()


def _start_server(stack: ExitStack, port: int | None, password: str | None) -> Server:
    # A database for each folder, or two folders' runners would take each other's runs.
    home = Path(os.environ.get("PREFECT_HOME") or SERVER_FOLDER).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    start = partial(local_server, home=home, password=password)
    try:
        return stack.enter_context(start(DEFAULT_PORT if port is None else port))
    except PortError:
        if port is not None:
            raise InputError(
                f"Port {port} is in use or reserved. Choose another, or leave --port out."
            ) from None
        return stack.enter_context(start(ANY_PORT))


def _welcome(
    deployments: list[Deployment], store: str, example: str, password_file: Path | None
) -> str:
    from prefect.settings import get_current_settings

    # Where the environment is not activated, the bare name would not be found.
    installed = shutil.which("prefect", path=sysconfig.get_path("scripts"))
    prefect = installed if installed and not shutil.which("prefect") else "prefect"
    command = shlex.join([prefect, "deployment", "run", f"anlle-flow/{example}", "--watch"])
    schedules = "".join(
        f"Schedule:   {deployment.name} runs now, then {deployment.schedule.in_words()}\n"
        for deployment in deployments
        if deployment.schedule.is_set
    )
    # The password itself is not printed, because this output often goes to a log.
    password = f"Password:   PREFECT_API_AUTH_STRING in {password_file}\n" if password_file else ""
    return (
        f"Serving anlle-flow/<name> for {', '.join(d.name for d in deployments)}\n"
        f"{schedules}"
        f"Store:      {store}\n"
        f"Prefect UI: {get_current_settings().ui_url}\n"
        f"{password}\n"
        "In another terminal, in this folder:\n\n"
        f"    {command}\n\n"
        "Results appear here and in the UI. Ctrl-C stops serving."
    )


@contextmanager
def _private_temporary_folder() -> Iterator[None]:
    """Give this process a temporary folder of its own.

    Prefect's runner uses a fixed name in the system's, which another user may already own.
    """
    with tempfile.TemporaryDirectory(prefix="anlle-runner-") as folder:
        before, tempfile.tempdir = tempfile.tempdir, folder
        try:
            yield
        finally:
            tempfile.tempdir = before


@contextmanager
def _stop_signals_interrupt() -> Iterator[None]:
    # Whoever started us with `nohup` has asked for SIGHUP to stay ignored.
    wanted = [
        each
        for each in _STOP_SIGNALS
        if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN
    ]
    before = {each: signal.signal(each, signal.default_int_handler) for each in wanted}
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)
