"""The commands that offer configs as Prefect deployments."""

from pathlib import Path
from typing import Annotated

import typer

from anlle.cli import options
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store, store_path


def add_commands(app: typer.Typer) -> None:
    app.command()(serve)
    app.command()(deploy)


def serve(
    configs: Annotated[list[str] | None, typer.Argument(metavar="CONFIG")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The server's port.")] = None,
    no_presets: Annotated[
        bool, typer.Option("--no-presets", help="Serve only each CONFIG.")
    ] = False,
    keep_runs: Annotated[
        int, typer.Option(min=1, help="Flow runs of each deployment that its own server keeps.")
    ] = 1000,
    store: options.Store = None,
) -> None:
    """Start a Prefect server on loopback and serve the presets and each CONFIG as deployments."""
    if no_presets and not configs:
        raise InputError("With --no-presets, give at least one CONFIG to serve.")
    address = str(Store(store_path(store)).path)
    _prepare_for_prefect()

    from anlle.flows.serve import command

    command.serve(configs or [], address, port, presets=not no_presets, keep_runs=keep_runs)


def deploy(
    configs: Annotated[list[str], typer.Argument(metavar="CONFIG...")],
    pool: Annotated[str, typer.Option(metavar="NAME", help="An existing Prefect work pool.")],
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Register each CONFIG, with its schedule, as a deployment on a Prefect work pool."""
    _prepare_for_prefect()

    from anlle.flows import FLOW_NAME
    from anlle.flows.serve.pool import deploy as register

    # The store is not opened: only the workers need to reach it.
    address = str(store_path(store))
    deployed = [
        {"name": f"{FLOW_NAME}/{each.name}", "schedule": each.schedule.in_words()}
        for each in register(configs, pool, address)
    ]
    lines = [f"Deployed:   {each['name']} runs {each['schedule']}" for each in deployed]
    options.show(
        {"pool": pool, "store": address, "deployments": deployed},
        lambda: "\n".join([*lines, f"Work pool:  {pool}", f"Store:      {address}"]),
        as_json=as_json,
    )


def _prepare_for_prefect() -> None:
    from anlle.flows.server.address_file import AddressFile

    AddressFile(Path.cwd()).prepare()
