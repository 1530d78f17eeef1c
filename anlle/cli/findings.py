"""`anlle findings`: what a run has to say about its inputs."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from anlle.cli import options
from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.display.text import text_table
from anlle.tasks.output.export import write_table
from anlle.tasks.output.safe_paths import SafePaths
from anlle.tasks.results.findings import findings as findings_of
from anlle.tasks.results.run import open_run

_MOST_SHOWN = 10
_HEADINGS = {
    "disagreements": "The most confident suggestions that differ from the label",
    "suggestions": "The most confident suggestions for unlabelled inputs",
}


def findings(
    run: options.RunArgument = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file to write.")
    ] = None,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Count a run's suggested labels and show the most confident, or write them all."""
    opened = open_run(store, run, fold=fold)
    if output:
        SafePaths.around(opened.store).check(output, (".csv", ".parquet"))
    table = findings_of(opened)
    if output:
        write_table(output, table)
    document = {"run": opened.record.run, "path": output and str(output), **_overview(table)}
    options.show(document, lambda: _text(document), as_json=as_json)


def _overview(table: dict[str, Array]) -> dict[str, Any]:
    is_labelled, has_suggestion = table["label"] != "", table["suggested"] != ""
    # A label that is given once cannot be suggested, so that says nothing against it.
    _, label, counts = np.unique(table["label"], return_inverse=True, return_counts=True)
    disagrees = (
        is_labelled & has_suggestion & (counts[label] > 1) & (table["suggested"] != table["label"])
    )
    counted = {
        "labelled": is_labelled,
        "unlabelled": ~is_labelled,
        "suggested": has_suggestion,
        "disagreements": disagrees,
    }
    return {
        "n_samples": len(is_labelled),
        "counts": {name: int(mask.sum()) for name, mask in counted.items()},
        "disagreements": _most_confident(table, disagrees, "id", "label"),
        "suggestions": _most_confident(table, has_suggestion & ~is_labelled, "id"),
    }


def _most_confident(table: dict[str, Array], among: Array, *shown: str) -> list[dict[str, Any]]:
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(-table["confidence"][rows], kind="stable")[:_MOST_SHOWN]]
    names = (*shown, "suggested", "confidence")
    return [{name: table[name].item(row) for name in names} for row in rows]


def _text(document: dict[str, Any]) -> str:
    counts, n = document["counts"], document["n_samples"]
    if document["path"]:
        return f"Wrote the findings of {n:,} inputs to {document['path']}"
    lines = [f"{n:,} inputs: {counts['labelled']:,} labelled, {counts['unlabelled']:,} unlabelled."]
    lines.append(
        f"{counts['suggested']:,} have a suggested label; "
        f"{counts['disagreements']:,} of those differ from the input's own."
        if counts["labelled"]
        else "Without labels there are no suggestions. Label a few inputs and run again."
    )
    for name, heading in _HEADINGS.items():
        if document[name]:
            lines += ["", f"{heading}:", text_table(document[name], floats=".2f")]
    return "\n".join(lines)
