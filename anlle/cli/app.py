"""The command line. Commands import what they need, so that the quick ones stay quick."""

import io
import logging
import sys
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from anlle.cli import cleaning, findings, inspect, options, serving, similar, study
from anlle.configs.loading import load_config, parse_overrides
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.lle_ops.wording import counted
from anlle.store.store import FORMAT, Store, store_path
from anlle.tasks.display.record_text import read_as_lines
from anlle.tasks.display.text import one_line, text_table
from anlle.tasks.output.safe_paths import ZARR, SafePaths
from anlle.tasks.output.summary import summary_text
from anlle.tasks.results.run import open_run

_MOST_SHOWN = 10
_SHOWN_OF_NEW = ("id", "predicted", "novelty", "nearest_1", "copy_of", "is_outlier")

app = typer.Typer(
    help="Adaptive-neighbour locally linear embedding as a resumable data pipeline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"anlle {metadata.version('anlle')}, store format {FORMAT}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    config: options.ConfigArgument,
    assignments: options.Overrides = None,
    direct: options.Direct = False,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the pipeline. Stages that the store has are not computed again."""
    from anlle.flows.launch import find_server, launch

    overrides = parse_overrides(assignments or [])
    settings, path = load_config(config, overrides), Store(store_path(store)).path
    if not direct and (url := find_server()):
        from anlle.flows.flow import anlle_flow

        record = launch(url, anlle_flow, config, overrides, str(path))
    else:
        from anlle.tasks.display.progress import terminal_progress
        from anlle.tasks.pipeline.loop import run_direct

        with terminal_progress() as progress:
            record = run_direct(settings, path, progress)
    options.show(record.model_dump(mode="json"), lambda: summary_text(record), as_json=as_json)


@app.command()
def plan(
    config: options.ConfigArgument,
    assignments: options.Overrides = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Say how the source is read, which stages are cached, which would run, and why."""
    from anlle.tasks.pipeline.plan import plan_run

    settings = load_config(config, parse_overrides(assignments or []))
    planned = plan_run(settings, store_path(store))
    steps = [asdict(step) for step in planned.steps]
    shown = ["name", *(["fold"] if settings.split.n_folds > 1 else []), "status", "reason"]
    rows = [{key: step[key] for key in shown} for step in steps]
    parts = "\n".join(read_as_lines(planned.read_as)), text_table(rows), planned.duration
    options.show(
        {
            "name": settings.name,
            "read_as": {"summary": planned.read_as},
            "stages": steps,
            "seconds": planned.seconds,
        },
        lambda: "\n\n".join(filter(None, parts)),
        as_json=as_json,
    )


serving.add_commands(app)
inspect.add_commands(app)
app.command()(findings.findings)
app.command()(cleaning.correct)
app.command()(cleaning.clean)
app.command()(similar.similar)


@app.command()
def report(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="An .html file, or a FOLDER/.")
    ],
    run: options.RunArgument = None,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a run's map and findings as one .html page, or as a folder with every picture."""
    from anlle.tasks.report.folder import PAGE, write_report_folder
    from anlle.tasks.report.page import write_report

    opened, page = open_run(store, run, fold=fold), Path(output)
    if output.endswith("/") or page.is_dir():
        SafePaths.around(opened.store).check_folder(page)
        write_report_folder(opened, page)
        page /= PAGE
    else:
        SafePaths.around(opened.store).check(page, (".html", ".htm", "/"))
        write_report(opened, page)
    written = {"run": opened.record.run, "path": str(page), "bytes": page.stat().st_size}
    options.show(written, lambda: f"Open the report: {page.resolve().as_uri()}", as_json=as_json)


@app.command()
def export(
    output: options.Output,
    run: options.RunArgument = None,
    dims: options.Dims = None,
    features: Annotated[
        bool, typer.Option("--features", help="Also the vectors that the run compared.")
    ] = False,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a run's coordinates and predicted labels as .npz, .csv, .parquet or .zarr."""
    from anlle.tasks.output.export import WRITERS, export_run

    opened = open_run(store, run, fold=fold)
    SafePaths.around(opened.store).check(output, (*WRITERS, ZARR))
    export_run(opened, output, dims, features=features)
    written = {"run": opened.record.run, "path": str(output), "n_samples": len(opened.ids)}
    options.show(written, lambda: f"Wrote {len(opened.ids):,} samples to {output}", as_json=as_json)


@app.command()
def embed(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="An image, or anything that a run reads.")
    ],
    output: options.Output,
    run: options.RunOption = None,
    dims: options.Dims = None,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Place new samples in a run's embedding and map, with labels, nearest samples and novelty."""
    from anlle.tasks.output.export import WRITERS, export_new_samples

    opened = open_run(store, run, fold=fold)
    SafePaths.around(opened.store, data).check(output, WRITERS)
    placed = opened.embed(data, dims)
    export_new_samples(placed, output)
    written = {
        "run": opened.record.run,
        "path": str(output),
        "n_samples": len(placed.ids),
        "counts": placed.counts,
        "skipped": [each.model_dump() for each in placed.skipped],
    }
    lines = [one_line(f"Skipped {each.id}: {each.reason}") for each in placed.skipped]
    if len(placed.ids) <= _MOST_SHOWN:
        shown = {name: values for name, values in placed.columns.items() if name in _SHOWN_OF_NEW}
        if placed.suggested is not None and placed.confidence is not None and any(placed.suggested):
            # Two labels would leave the reader to choose, and the suggestion is the better one.
            shown.pop("predicted", None)
            shown |= {"suggested": placed.suggested, "confidence": placed.confidence}
        rows = [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
        lines.append(text_table(rows, floats=".2f"))
    if counts := placed.counts:
        copies = "copy of a known sample" if counts["copies"] == 1 else "copies of known samples"
        lines.append(
            f"{counts['copies']:,} {copies}, {counted(counts['outliers'], 'outlier')} "
            f"and {counted(counts['others'], 'other')}"
        )
    lines.append(f"Wrote {counted(len(placed.ids), 'sample')} to {output}")
    options.show(written, lambda: "\n".join(lines), as_json=as_json)


@app.command()
def verify(store: options.Store = None, as_json: options.AsJson = False) -> None:
    """Check every checksum. The exit status is 1 if anything is damaged."""
    from anlle.tasks.maintenance.verify import verify_store

    opened = Store(store_path(store)).require_present()
    damage = verify_store(opened)
    lines = [f"{each.part}: {each.path} {each.problem}" for each in damage]
    lines.append(
        "`anlle run` with the same config repairs what its run needs, and reads damaged samples "
        "from the source again. `anlle gc` removes what only older runs need."
        if damage
        else f"Everything in {opened.path} is whole."
    )
    document = {"store": str(opened.path), "damage": [asdict(each) for each in damage]}
    options.show(document, lambda: "\n".join(lines), as_json=as_json)
    raise typer.Exit(1 if damage else 0)


@app.command()
def gc(
    keep: Annotated[
        int | None,
        typer.Option(min=1, help="Runs to keep of each name; else its retention.keep, else 5."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    include_held: Annotated[
        bool, typer.Option("--include-held", help="Also remove runs held in case inputs return.")
    ] = False,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Remove older runs, and whatever no kept run needs."""
    from anlle.tasks.maintenance.gc import collect_garbage

    opened = Store(store_path(store)).require_present()
    gone = collect_garbage(opened, keep, dry_run=dry_run, include_held=include_held)
    text = (
        f"{'Would remove' if dry_run else 'Removed'} {counted(len(gone.runs), 'run')}, "
        f"{counted(gone.stages, 'stage result')} and {counted(gone.samples, 'stored sample')}: "
        f"{gone.bytes / 1e6:,.1f} MB"
    )
    if gone.held:
        text += f"\nHeld in case their inputs return (see --include-held): {', '.join(gone.held)}"
    if gone.versions_remain:
        text += (
            "\nWhat was removed remains in the bucket's earlier versions, pixels included. To "
            "purge them, allow s3:ListBucketVersions and s3:DeleteObjectVersion, and run it again."
        )
    options.show(asdict(gone) | {"dry_run": dry_run}, lambda: text, as_json=as_json)


app.command()(study.study)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may be beyond its encoding.
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    logging.getLogger("anlle").addHandler(handler)
    try:
        app()
    except MemoryError as error:
        advice = "Finished work is kept: run again with a lower compute.memory, or fewer samples."
        print(
            f"Error: Out of memory ({str(error) or 'no size is known'}). {advice}", file=sys.stderr
        )
        sys.exit(1)
    except (AnlleError, OSError) as error:
        print(f"Error: {one_line(error)}", *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
