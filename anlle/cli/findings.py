"""`anlle findings`: what is amiss in a collection."""

from pathlib import Path
from typing import Annotated, Any

import typer

from anlle.cli import options
from anlle.lle_ops.errors import InputError, unknown
from anlle.lle_ops.wording import counted
from anlle.tasks.checks.registry import CHECKS, fault_kinds_in
from anlle.tasks.display.text import one_line, text_table
from anlle.tasks.output.commands import command, short_arguments
from anlle.tasks.output.export import write_table
from anlle.tasks.output.rates_text import flat_rate_rows, rates_text
from anlle.tasks.output.safe_paths import SafePaths
from anlle.tasks.output.summary import findings_text
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.rates import judged_kinds, rate_rows, rates_by
from anlle.tasks.results.run import Run, open_run
from anlle.tasks.results.table import flat

_SHOWN_OF_EACH, _SHOWN_OF_ONE = 5, 25
_COPIES_SHOWN = 4
_GATE_FAILED = 3


def findings(
    run: options.RunArgument = None,
    kind: Annotated[
        str | None, typer.Option(help=f"Only this kind, worst first: {', '.join(CHECKS)}.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Give the rates by label, part or a column of yours."),
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="KINDS", help="Exit with 3 while one of these is undecided, or all."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file to write.")
    ] = None,
    fold: options.Fold = 1,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Count each kind of finding, such as wrong labels, and show the worst, or write them all."""
    if kind is not None and kind not in CHECKS:
        raise unknown("kind", kind, CHECKS)
    opened = open_run(store, run, fold=fold)
    if output:
        SafePaths.around(opened.store).check(output, (".csv", ".parquet"))
    cases, kinds = Cases(opened), [kind] if kind else list(CHECKS)
    gate = {} if fail_on is None else _gate(opened, fail_on)
    if by is None:
        document, text = _listed(cases, kinds, kind, output)
    else:
        document, text = _rates(cases, by, [kind] if kind else judged_kinds(cases), output)
    verdict = [_gate_text(gate)] if gate else []
    document |= {"gate": gate} if gate else {}
    options.show(document, lambda: "\n\n".join([text, *verdict]), as_json=as_json)
    if gate and not gate["passed"]:
        raise typer.Exit(_GATE_FAILED)


def _gate(run: Run, fail_on: str) -> dict[str, Any]:
    from anlle.tasks.results.review import Review

    if not (kinds := fault_kinds_in(fail_on, "--fail-on")):
        raise InputError("--fail-on needs the kinds of finding to fail on, or all.")
    review = Review(run)
    counts = {kind: int(review.undecided(kind).sum()) for kind in kinds}
    unjudged = review.cases.unjudged_among(kinds)
    return {
        "passed": not (unjudged or any(counts.values())),
        "undecided": counts,
        "unjudged": unjudged,
    }


def _gate_text(gate: dict[str, Any]) -> str:
    causes = [
        *(f"{k} undecided in {counted(n, 'input')}" for k, n in gate["undecided"].items() if n),
        *(f"{kind} not judged: {why}" for kind, why in gate["unjudged"].items()),
    ]
    return "\n  ".join(["The gate fails:", *causes]) if causes else "The gate passes."


def _listed(
    cases: Cases, kinds: list[str], kind: str | None, output: Path | None
) -> tuple[dict[str, Any], str]:
    if output:
        chosen = cases.worst_first(kind) if kind else slice(None)
        write_table(output, flat(cases.table.findings(), chosen))
    shown = _SHOWN_OF_ONE if kind else _SHOWN_OF_EACH
    document = {
        "run": cases.run.record.run,
        "path": output and str(output),
        "n_samples": len(cases.run.ids),
        "counts": {each: len(cases.worst_first(each)) for each in kinds},
        "unjudged": {each: why for each, why in cases.stage.unjudged.items() if each in kinds},
        "worst": {
            each: [cases.rows(case)[:_COPIES_SHOWN] for case in cases.of_kind(each, shown)]
            for each in kinds
        },
    }
    return document, _text(document, cases, kind)


def _rates(
    cases: Cases, column: str, kinds: list[str], output: Path | None
) -> tuple[dict[str, Any], str]:
    tables = rates_by(cases, column, kinds or ["duplicates"])
    rows, column = rate_rows(tables), tables[0].column
    if output:
        write_table(output, flat_rate_rows(rows))
    return {"run": cases.run.record.run, "by": column, "values": rows}, rates_text(column, rows)


def _text(document: dict[str, Any], cases: Cases, only: str | None) -> str:
    counts = document["counts"]
    heading = f"Run {document['run']}, {counted(document['n_samples'], 'input')}"
    parts = [f"{heading}\n{findings_text(cases, list(counts))}"]
    if document["path"]:
        n_rows = counts[only] if only else document["n_samples"]
        return f"{parts[0]}\n\nWrote {counted(n_rows, 'row')} to {one_line(document['path'])}"
    for kind, worst in document["worst"].items():
        # A group's reason stands once, beside its first member.
        rows = [
            {"id": row["id"], "reason": "" if number else row["reason"]}
            for case in worst
            for number, row in enumerate(case)
        ]
        if rows:
            title = f"{CHECKS[kind].title}, {len(rows):,} of {counts[kind]:,}"
            if any(len(case) == _COPIES_SHOWN for case in worst):
                title += f" (at most {_COPIES_SHOWN} of each group)"
            parts.append(f"{title}\n{text_table(rows)}")
    where = short_arguments(cases.run.record)
    writing = command("findings", *where, "--kind", only or "KIND", "-o", "findings.csv")
    parts.append(f"Write all rows with: {writing}")
    return "\n\n".join(parts)
