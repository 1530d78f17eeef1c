"""The `study` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from anlle.cli import options
from anlle.store.store import Store, store_path

_NAMES = "usps, orl, manifolds, stability, or a TOML config with a [grid] table."
_FOLDER = "The folder for the table and figures; else ./NAME-study."


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_NAMES)],
    output: Annotated[Path | None, typer.Option("--output", "-o", help=_FOLDER)] = None,
    direct: options.Direct = False,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the published experiments, or a grid of your own, into a table and figures."""
    from anlle.flows.launch import find_server, launch
    from anlle.tasks.studies.opening import open_study
    from anlle.tasks.studies.results import checked_folder, write_results

    opened, path = open_study(name), Store(store_path(store)).path
    folder = checked_folder(opened, output, path)
    if not direct and (url := find_server()):
        from anlle.flows.study import study_flow

        results = launch(url, study_flow, name, str(folder), str(path))
    else:
        from anlle.tasks.display.progress import terminal_progress
        from anlle.tasks.studies.running import run_trials

        with terminal_progress() as progress:
            outcomes = run_trials(opened, path, progress)
        results = write_results(opened, outcomes, folder)
    options.show(asdict(results), results.text, as_json=as_json)
