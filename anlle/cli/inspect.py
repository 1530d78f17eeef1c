"""The commands that look into runs. They only read the store."""

from collections.abc import Callable
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from anlle.cli import options
from anlle.store.store import Store, store_path
from anlle.tasks.display.text import text_table
from anlle.tasks.inspection import text, unfinished
from anlle.tasks.output.details import details_text
from anlle.tasks.output.safe_paths import SafePaths
from anlle.tasks.results.run import Run, open_run

DEFAULT_PLOT = "anlle-plot.png"

Plot = Annotated[
    Path | None,
    typer.Option(metavar="[FILE]", help=f"Draw a .png, .svg or .pdf; else {DEFAULT_PLOT}."),
]


def add_commands(app: typer.Typer) -> None:
    app.command()(runs)
    app.command(cls=_PlotCommand)(inspect)
    app.command(cls=_PlotCommand)(explain)
    app.command()(diff)


def runs(store: options.Store = None, as_json: options.AsJson = False) -> None:
    """List the runs, newest first."""
    records = list(Store(store_path(store)).runs)
    listed = {"run", "name", "state", "started", "seconds", "n_samples", "metrics", "error"}
    suggested = {
        record.run: 100 * record.metrics["suggested_accuracy"]
        for record in records
        if "suggested_accuracy" in record.metrics
    }
    best = "best in the embedding (%)" if suggested else "best accuracy (%)"
    rows = [
        {
            "run": record.run,
            "name": record.name,
            "state": record.state,
            "samples": record.n_samples,
            "seconds": record.seconds,
            **({"suggestions (%)": suggested.get(record.run)} if suggested else {}),
            best: max(
                (100 * value for value in record.metrics.get("accuracy", {}).values()), default=None
            ),
        }
        for record in records
    ]
    options.show(
        [record.model_dump(mode="json", include=listed) for record in records],
        lambda: text_table(rows, floats=".2f") or f"No runs in {store_path(store)}.",
        as_json=as_json,
    )


def inspect(
    run: options.RunArgument = None,
    stage: Annotated[str | None, typer.Option(help="Show this stage in detail.")] = None,
    plot: Plot = None,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a run's stages and how far it got, or one stage's arrays and statistics."""
    opened = open_run(store, run, fold=fold)
    _check_plot(plot, opened)
    if stage is None:
        record = opened.record
        record.underway = unfinished.underway(opened.store, record)
        if plot:
            from anlle.tasks.display.figures import save
            from anlle.tasks.results.map_plot import map_figure

            save(map_figure(opened), plot)
        _show(record.model_dump(mode="json"), lambda _: _run_text(opened, run), plot, as_json)
        return
    from anlle.tasks.inspection.stage import describe_stage, stage_figure

    found = describe_stage(opened, stage)
    if plot:
        from anlle.tasks.display.figures import save

        save(stage_figure(opened, stage), plot)
    _show(found, text.stage_text, plot, as_json)


def explain(
    id_: Annotated[str, typer.Argument(metavar="ID", help="A sample's id, or its file's path.")],
    run: options.RunOption = None,
    plot: Plot = None,
    fold: Annotated[
        int | None, typer.Option(help="Which fold; else the one that tests it.")
    ] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Follow one sample: its neighbours, weights, place on the map and suggested label."""
    from anlle.tasks.inspection.explain import Absent, explain_sample

    opened = open_run(store, run)
    _check_plot(plot, opened)
    sample = explain_sample(opened, id_, fold)
    document = sample.document()
    if isinstance(sample, Absent):
        plot = None
    elif plot:
        from anlle.tasks.display.figures import save
        from anlle.tasks.inspection.sample_plot import sample_figure

        save(sample_figure(sample), plot)
    _show(document, text.sample_text, plot, as_json)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A run id or config name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The run to compare it with.")],
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Say what changed from run A to run B, from the settings to the predictions."""
    from anlle.tasks.inspection.diff import difference

    found = difference(open_run(store, a, fold=fold), open_run(store, b, fold=fold))
    _show(found, text.difference_text, None, as_json)


class _PlotCommand(TyperCommand):
    """A command whose `--plot` may come without a value, which Typer has no option for."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            f"--plot={DEFAULT_PLOT}" if arg == "--plot" and following.startswith("--") else arg
            for arg, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        return super().parse_args(ctx, filled)


def _run_text(run: Run, asked_for: str | None) -> str:
    lines = unfinished.progress_lines(run.record)
    by_id = asked_for == run.record.run
    if not by_id and (later := unfinished.later_attempt(run.store, run.record, asked_for)):
        lines.append(
            f"A later run has not finished ({later.state}): "
            f"anlle inspect {later.run} --store {quote(str(run.store.path))}"
        )
    return "\n\n".join(filter(None, [details_text(run.record), "\n".join(lines)]))


def _check_plot(plot: Path | None, run: Run) -> None:
    if plot:
        SafePaths.around(run.store).check(plot, (".png", ".svg", ".pdf"))


def _show(
    document: dict[str, Any], as_text: Callable[[Any], str], plot: Path | None, as_json: bool
) -> None:
    drawn, note = ({"plot": str(plot)}, f"\n\nWrote {plot}") if plot else ({}, "")
    options.show(document | drawn, lambda: as_text(document) + note, as_json=as_json)
