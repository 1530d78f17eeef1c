"""`anlle serve`: a Prefect server, unless one is configured, and a runner for the deployments."""

import os
import platform
import shlex
import shutil
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from anlle.flows import FLOW_NAME
from anlle.flows.serve.deployments import Deployment, deployments_for
from anlle.flows.server.address_file import SERVER_FOLDER, AddressFile
from anlle.flows.server.local import ANY_PORT, PortError, Server, local_server
from anlle.lle_ops.errors import InputError

DEFAULT_PORT = 4200
_SERVED_FROM = "served-from:"
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def serve(
    configs: list[str], store: str, port: int | None, *, presets: bool, keep_runs: int
) -> None:
    """Serve `configs`, and the presets if asked, until interrupted or terminated."""
    deployments = deployments_for(configs, presets=presets)
    n_named = len(deployments_for(configs, presets=False))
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
            server.kill_if_frozen()
        elif port is not None:
            print("Ignoring --port: a Prefect server is configured.", file=sys.stderr)
        if connection.without_password(url) == url:  # Others may read the file.
            address_file.point_to(url)
        stack.enter_context(connection.connected(url, server.password if server else None))

        from anlle.flows.serve.runner import DeploymentRunner

        tag = f"{_SERVED_FROM}{platform.node()}:{Path.cwd()}"
        with connection.registering():
            theirs = [
                each.name
                for each in deployments[n_named:]
                if _is_anothers(each.name, tag, shared=server is None)
            ]
        deployments = [each for each in deployments if each.name not in theirs]
        left = f"Others have registered {', '.join(theirs)} on this server"
        if not deployments:
            raise InputError(f"{left}. Name a config to serve, or a preset to take it over.")
        if theirs:
            print(f"{left}: left as they are.", file=sys.stderr)
        runner = DeploymentRunner(deployments, store, tag, server, keep_runs)
        example = deployments[0].name if configs or "usps" in theirs else "usps"
        password_file = address_file.profile_file if server else None
        print(_welcome(deployments, store, example, password_file), flush=True)
        runner.run()


def _is_anothers(name: str, tag: str, *, shared: bool) -> bool:
    """Whether a deployment of this name is on a work pool, or is served from somewhere else."""
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        found = client.read_deployment_by_name(f"{FLOW_NAME}/{name}")
        # Without any such tag, only one that is not paused can be told to be in use.
        is_claimed = not found.paused or any(each.startswith(_SERVED_FROM) for each in found.tags)
        return bool(found.work_pool_name) or (shared and is_claimed and tag not in found.tags)
    return False


def _start_server(stack: ExitStack, port: int | None, password: str | None) -> Server:
    # A database for each folder, or two folders' runners would take each other's runs.
    home = Path(os.environ.get("PREFECT_HOME") or SERVER_FOLDER).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Others may be able to enter a PREFECT_HOME.
        (home / "prefect.db").touch(mode=0o600, exist_ok=False)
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
