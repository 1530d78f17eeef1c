"""`anlle serve`: a Prefect server, unless one is configured, and a runner for the deployments."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from anlle.flows.deployments import configs_by_name, deployment
from anlle.flows.logs import omit_queue_reports
from anlle.flows.server import ANY_PORT, PortError, Server, local_server
from anlle.flows.signpost import SERVER_FOLDER, Signpost
from anlle.lle_ops.errors import InputError

DEFAULT_PORT = 4200
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def serve(configs: list[str], store: Path, port: int | None) -> None:
    """Serve the presets and `configs` until interrupted or terminated."""
    named = configs_by_name(configs)
    signpost = Signpost(Path.cwd())
    signpost.check()

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(_on_stop(signal.default_int_handler))
        stack.enter_context(signpost.claimed())

        from anlle.flows.connection import configured_server, connected

        if not (url := configured_server()):
            print("Starting a Prefect server...", file=sys.stderr)
            server = _start_server(stack, port)
            server.wait_until_ready()
            url = server.url
        elif port is not None:
            print(f"Ignoring --port: the server at {url} is configured.", file=sys.stderr)
        signpost.point_to(url)
        with connected(url):
            _run_deployments(named, store, example=next(iter(named)) if configs else "usps")


def _start_server(stack: ExitStack, port: int | None) -> Server:
    # A database for each folder, or two folders' runners would take each other's runs.
    home = Path(os.environ.get("PREFECT_HOME") or SERVER_FOLDER).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return stack.enter_context(local_server(DEFAULT_PORT if port is None else port, home=home))
    except PortError:
        if port is not None:
            raise InputError(
                f"Port {port} is in use or reserved. Choose another, or leave --port out."
            ) from None
        return stack.enter_context(local_server(ANY_PORT, home=home))


def _run_deployments(named: Mapping[str, str], store: Path, *, example: str) -> None:
    from prefect.runner import Runner

    # Runs start in this folder, where a clone called `anlle` must not hide the installed package.
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    # One run at a time: each uses every core and holds the store's lock.
    runner = Runner(name="anlle", query_seconds=1, limit=1)
    omit_queue_reports()
    for name, config in named.items():
        runner.add_deployment(deployment(name, config, store))
    print(_welcome(list(named), store, example), flush=True)
    # Unlike a KeyboardInterrupt, this cancels the run under way and records that it did.
    with _on_stop(runner.handle_sigterm):
        asyncio.run(runner.start())


def _welcome(names: list[str], store: Path, example: str) -> str:
    from prefect.settings import get_current_settings

    # Where the environment is not activated, the bare name would not be found.
    installed = shutil.which("prefect", path=sysconfig.get_path("scripts"))
    prefect = installed if installed and not shutil.which("prefect") else "prefect"
    command = shlex.join([prefect, "deployment", "run", f"anlle-flow/{example}", "--watch"])
    return (
        f"Serving anlle-flow/<name> for {', '.join(names)}\n"
        f"Store:      {store}\n"
        f"Prefect UI: {get_current_settings().ui_url}\n\n"
        "In another terminal, in this folder:\n\n"
        f"    {command}\n\n"
        "Results appear here and in the UI. Ctrl-C stops serving."
    )


@contextmanager
def _on_stop(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    # Whoever started us with `nohup` has asked for SIGHUP to stay ignored.
    wanted = [
        each
        for each in _STOP_SIGNALS
        if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN
    ]
    before = {each: signal.signal(each, handler) for each in wanted}
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)
