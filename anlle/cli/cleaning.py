"""`anlle correct` and `anlle clean`: from decisions to a clean data set."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from anlle.cli import options
from anlle.lle_ops.wording import counted
from anlle.store.locations import resolved
from anlle.tasks.checks.registry import CHECKS, fault_kinds, fault_kinds_in
from anlle.tasks.display.text import one_line, text_table
from anlle.tasks.output.safe_paths import SafePaths, on_disk
from anlle.tasks.results.run import Run, open_run

_MOST_SHOWN = 10


def correct(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="What the report saved, or a table of your own."),
    ] = None,
    run: options.RunOption = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Merge tables of decisions into the collection's own, which every later run applies."""
    from anlle.tasks.decisions.merging import merge_tables
    from anlle.tasks.results.corrections import inputs_of, keeping_of

    opened = open_run(store, run)
    inputs = inputs_of(opened)
    merged = merge_tables(keeping_of(opened), inputs, list(map(resolved, files or [])))
    document: dict[str, Any] = {
        "name": opened.record.name,
        "path": str(merged.table),
        "n_decisions": merged.n_decisions,
        "changed": [
            {"id": d.subject.id, "label": d.label, "exclude": d.exclude, "dismiss": d.dismiss}
            for d in merged.changed
        ],
        "overruled": merged.overruled,
        "unknown": merged.unknown,
        "still_flagged": _still_flagged(opened, merged.not_excluded),
        "new_labels": sorted({d.label for d in merged.changed} - {"", *inputs.labels}),
    }
    options.show(document, lambda: _merged_text(document, opened.ids[0]), as_json=as_json)


def _still_flagged(run: Run, entries: list[int]) -> list[str]:
    """The ids of those of these inputs that have a finding for which `clean` may leave them out."""
    from anlle.tasks.results.review import Review

    if not (entries and run.has("findings")):
        return []
    review = Review(run)
    kinds = (kind for kind in fault_kinds() if CHECKS[kind].settled_by != "label")
    is_flagged = np.any([review.undecided(kind) for kind in kinds], axis=0)
    return list(run.ids[is_flagged & np.isin(run.entries, entries)].tolist())


def _merged_text(document: dict[str, Any], example: str) -> str:
    def in_words(row: dict[str, Any]) -> str:
        said = [
            *[f"labelled {row['label']}"] * bool(row["label"]),
            *["excluded"] * row["exclude"],
            *[f"dismissed: {', '.join(row['dismiss'])}"] * bool(row["dismiss"]),
        ]
        return "; ".join(said) or "withdrawn"

    changed = document["changed"]
    lines = [f"{counted(len(changed), 'decision')} changed" if changed else "Nothing changed"]
    lines[0] += f" for {one_line(document['name'])}"
    lines.append(text_table([{"id": r["id"], "now": in_words(r)} for r in changed[:_MOST_SHOWN]]))
    lines.append(f"and {len(changed) - _MOST_SHOWN:,} more" * (len(changed) > _MOST_SHOWN))
    fates = {
        "overruled": "not taken, since a later decision says otherwise",
        "unknown": f"about no input of this run, whose ids look like {one_line(example)}",
    }
    for name, fate in fates.items():
        if ids := document[name]:
            lines.append(f"{counted(len(ids), 'row is', 'rows are')} {fate}: {one_line(ids[0])}")
            lines[-1] += ", ..." * (len(ids) > 1)
    if ids := document["still_flagged"]:
        lines.append(
            f"{counted(len(ids), 'input is', 'inputs are')} still flagged despite exclude=false, "
            f"and `anlle clean --accept` may leave such inputs out: {one_line(', '.join(ids[:8]))}"
            f"{', ...' * (len(ids) > 8)}. To keep one, write all in its column dismiss."
        )
    if labels := document["new_labels"]:
        lines.append(f"No input had these labels, so check them: {one_line(', '.join(labels[:8]))}")
    lines.append(
        f"{one_line(document['path'])} holds {counted(document['n_decisions'], 'decision')}."
    )
    return "\n".join([*filter(None, lines), "Every later run applies them, as `anlle clean` does."])


def clean(
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A folder, or a .csv or .parquet list."
        ),
    ],
    run: options.RunArgument = None,
    accept: Annotated[
        str, typer.Option(metavar="KINDS", help="Also settle these kinds of finding, or all.")
    ] = "",
    split: Annotated[
        str | None,
        typer.Option(metavar="SHARES", help="Split anew, as in train=0.8,val=0.1,test=0.1."),
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Link to the files; do not copy.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Write the collection as your decisions leave it: a folder for training, or a list."""
    from anlle.tasks.cleaning.destination import Destination
    from anlle.tasks.cleaning.plan import plan_cleaning
    from anlle.tasks.cleaning.splitting import parse_shares
    from anlle.tasks.cleaning.writing import kept_table, require_files, write_folder
    from anlle.tasks.output.export import write_table
    from anlle.tasks.results.review import Review

    accepted, shares = fault_kinds_in(accept, "--accept"), parse_shares(split) if split else {}
    opened, destination = open_run(store, run), Destination(on_disk(output).resolve())
    SafePaths.around(opened.store).check_data_set(Path(output), opened.record)
    if not destination.is_list:
        require_files(opened, link=link)
    destination.require_ours()
    earlier = destination.earlier_parts(shares)
    plan = plan_cleaning(Review(opened), accepted, shares, earlier)
    kept, changes = kept_table(plan), plan.changes
    if not dry_run:
        parts = (
            dict(zip(kept["hash"].tolist(), kept["part"].tolist(), strict=True)) if shares else {}
        )
        with destination.replacing({"shares": shares, "parts": earlier | parts}) as draft:
            if destination.is_list:
                write_table(draft, kept)
            else:
                changes = changes + write_folder(plan, draft, link=link)
    parts_and_labels = set(zip(kept["part"].tolist(), kept["label"].tolist(), strict=True))
    labelled = {part for part, label in parts_and_labels if label}
    document: dict[str, Any] = {
        "run": opened.record.run,
        "path": output,
        "dry_run": dry_run,
        "n_kept": len(kept["id"]),
        "parts": dict(Counter(filter(None, kept["part"].tolist())).most_common()),
        "changes": [
            {"action": action, "decided_by": by, "count": count}
            for (action, by), count in Counter((c.action, c.decided_by) for c in changes).items()
        ],
        "unapplied": plan.review.unapplied,
        "elsewhere": plan.review.elsewhere,
        "undecided": plan.undecided,
        "unjudged": plan.unjudged,
        "absent_classes": [
            {"part": part, "label": label}
            for label in sorted({label for _, label in parts_and_labels} - {""})
            for part in sorted(labelled)
            if (part, label) not in parts_and_labels
        ],
    }
    options.show(
        document, lambda: _cleaned_text(document, is_list=destination.is_list), as_json=as_json
    )


def _cleaned_text(document: dict[str, Any], *, is_list: bool) -> str:
    n_kept, verb = document["n_kept"], "Would write" if document["dry_run"] else "Wrote"
    lines = [f"{verb} {counted(n_kept, 'input')} to {document['path']} (run {document['run']})"]
    if parts := document["parts"].items():
        lines.append("Parts: " + ", ".join(f"{p} {n:,} ({n / n_kept:.1%})" for p, n in parts))
    for by, who in (("user", "By your decisions"), ("anlle", "By anlle")):
        own = [
            f"{e['count']:,} {e['action']}" for e in document["changes"] if e["decided_by"] == by
        ]
        lines += [f"{who}: {', '.join(own)}"] if own else []
    if idle := document["unapplied"]:
        lines.append(
            f"{counted(len(idle), 'decision is', 'decisions are')} about no image of this run, "
            f"such as that on {idle[0]}."
        )
    lines += document["elsewhere"]
    left = [f"{kind} in {counted(n, 'input')}" for kind, n in document["undecided"].items() if n]
    advice = "Decide them in the report, or settle them with --accept."
    lines.append(f"Undecided: {', '.join(left)}. {advice}" if left else "No finding is undecided.")
    lines += [
        f"{CHECKS[k].title} were not judged: {why}" for k, why in document["unjudged"].items()
    ]
    if absent := document["absent_classes"]:
        classes = counted(len({each["label"] for each in absent}), "class is", "classes are")
        lines.append(
            f"{classes} missing from a part, as {absent[0]['label']!r} is from {absent[0]['part']}."
        )
        if not is_list:
            lines[-1] += " Its folder there is empty, so ImageFolder needs allow_empty=True."
    return "\n".join(map(one_line, lines))
