"""`anlle serve`: a Prefect server, unless one is configured, and a runner for the deployments."""

import os
import shlex
import shutil
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from prefect.settings import get_current_settings

from anlle.configs.loading import PRESETS
from anlle.flows.serve.deployments import Deployment, deployments_for
from anlle.flows.serve.runner import DeploymentRunner, taken_by_others
from anlle.flows.server import connection
from anlle.flows.server.address_file import SERVER_FOLDER, AddressFile
from anlle.flows.server.local import Server, local_server
from anlle.lle_ops.errors import InputError


def serve(
    configs: list[str], store: str, port: int | None, *, presets: bool, keep_runs: int
) -> None:
    """Serve `configs`, and the presets if asked, until interrupted or terminated."""
    deployments = deployments_for(configs, presets=presets)
    address_file = AddressFile(Path.cwd())

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        for each in _stop_signals():
            stack.callback(signal.signal, each, signal.signal(each, signal.default_int_handler))
        stack.enter_context(address_file.claimed())
        server = None
        if not (url := connection.configured_server()):
            server = stack.enter_context(_own_server(address_file, port))
            url = server.url
        elif port is not None:
            print("Ignoring --port: a Prefect server is configured.", file=sys.stderr)
        if connection.without_password(url) == url:  # Others may read the file.
            address_file.point_to(url)
        stack.enter_context(connection.connected(url, server.password if server else None))

        unnamed = [each for each in deployments if each.config in set(PRESETS) - set(configs)]
        theirs = taken_by_others(unnamed, is_shared=server is None)
        deployments = [each for each in deployments if each.name not in theirs]
        left = f"Others have registered {', '.join(theirs)} on this server"
        if not deployments:
            raise InputError(f"{left}. Name a config to serve, or a preset to take it over.")
        if theirs:
            print(f"{left}: left as they are.", file=sys.stderr)
        runner = DeploymentRunner(deployments, store, server, keep_runs)
        example = deployments[0].name if configs or "usps" in theirs else "usps"
        password_file = address_file.profile_file if server else None
        print(_welcome(deployments, store, example, password_file), flush=True)
        runner.run()


@contextmanager
def _own_server(address_file: AddressFile, port: int | None) -> Iterator[Server]:
    print("Starting a Prefect server...", file=sys.stderr)
    # A database for each folder, or two folders' runners would take each other's runs.
    home = Path(os.environ.get("PREFECT_HOME") or SERVER_FOLDER).expanduser().resolve()
    with local_server(home, port, connection.configured_password()) as server:
        address_file.share_password(server.password)
        if connection.configured_password() != server.password:
            raise InputError(
                "Other terminals would not find the server's password, because a setting of "
                "yours hides it. Unset PREFECT_PROFILES_PATH (`profiles_path` in prefect.toml), "
                "or choose the password yourself: set PREFECT_API_AUTH_STRING=user:password."
            )
        yield server


def _welcome(
    deployments: list[Deployment], store: str, example: str, password_file: Path | None
) -> str:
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


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
