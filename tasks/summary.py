"""A run's results as plain text, for the terminal and for Prefect's log alike."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from shlex import quote

from anlle.store.records import RunRecord

Row = dict[str, str | int | float]


def printable(text: object) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def text_table(rows: Sequence[Mapping[str, object]], *, floats: str = ".4g") -> str:
    """Aligned columns under their names; numbers to the right."""
    if not rows:
        return ""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return format(value, floats)
        return "" if value is None else printable(value).replace("\n", " ")

    columns = []
    for name in rows[0]:
        cells = [name, *(cell(row[name]) for row in rows)]
        pad = str.rjust if any(isinstance(row[name], int | float) for row in rows) else str.ljust
        columns.append([pad(text, max(map(len, cells))) for text in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def accuracy_rows(record: RunRecord) -> list[Row]:
    """1-NN accuracy in percent, for each dimension."""
    baselines = record.metrics.get("baselines", {})
    return [
        {
            "dimension": int(d),
            "embedding": round(100 * accuracy, 2),
            "raw features": round(100 * baselines["raw"], 2),
            "PCA": round(100 * baselines["pca"][d], 2),
        }
        for d, accuracy in record.metrics.get("accuracy", {}).items()
    ]


def stage_rows(record: RunRecord) -> list[Row]:
    """One row for each stage, with its folds added up."""
    rows: list[Row] = []
    for name, group in groupby(record.stages, lambda stage: stage.name):
        folds = list(group)
        rows.append(
            {
                "stage": name,
                "status": ", ".join(dict.fromkeys(fold.status for fold in folds)),
                "seconds": sum(fold.seconds for fold in folds),
                "key": folds[0].key if len(folds) == 1 else f"{len(folds)} folds",
            }
        )
    return rows


def history_lines(record: RunRecord) -> list[str]:
    """How the run relates to the one before it."""
    lines = []
    if record.changes is not None:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in record.changes.items() if count)
        lines.append(f"Since the last run: {counts or 'no input changed'}")
    if record.update:
        done = {"refit": "Fitted anew", "place": "Kept the earlier fit and placed what is new"}
        lines.append(f"{done[record.update.action]}: {record.update.reason}")
    if movement := record.metrics.get("movement"):
        shares = ", ".join(f"{moved['median']:.1%} at d = {d}" for d, moved in movement.items())
        lines.append(f"Median movement from the previous map, as a share of its radius: {shares}")
    return lines


def summary_text(record: RunRecord) -> str:
    parts = [f"Run {record.run} of {record.name}: {record.state}, {record.n_samples:,} samples"]
    if record.error:
        parts.append(f"Error: {record.error}")
    parts.append(text_table(stage_rows(record), floats=".2f"))
    parts.append("\n".join(history_lines(record)))
    if (recall := record.metrics.get("recall")) is not None:
        parts.append(f"Recall of the approximate search, on a sample: {recall:.3f}")
    if quality := record.metrics.get("quality"):
        title = (
            f"Quality (1 at best); intrinsic dimension {record.metrics['intrinsic_dimension']:.1f}"
        )
        measures = [{"dimension": int(d), **each} for d, each in quality.items()]
        parts.append(f"{title}\n{text_table(measures, floats='.3f')}")
    if record.config["neighbors"]["supervision"] == "auto" and record.state == "finished":
        parts.append(f"Supervision chose the strength {record.metrics.get('supervision', 0):g}")
    if rows := accuracy_rows(record):
        how = "leave-one-out" if record.config["split"]["kind"] == "none" else "held-out"
        title = f"1-NN accuracy (%) on {record.metrics['n_scored']:,} {how} samples"
        parts.append(f"{title}\n{text_table(rows, floats='.2f')}")
    parts.append("\n".join(f"Warning: {warning}" for warning in record.warnings))
    if record.state == "finished":
        parts.append(_next_steps(record))
    return printable("\n\n".join(part for part in parts if part))


def _next_steps(record: RunRecord) -> str:
    from anlle.tasks.output import published_report  # It imports `Run`, which imports this.

    store = Path(record.stages[0].path).parents[2]
    where = f"{record.run} --store {quote(str(store))}"
    if report := published_report(record):
        opening = f"Open the report: {report.as_uri()}"
    else:
        opening = f"See the report in a browser: anlle report {where} -o report.html"
    exporting = f"Export them with: anlle export {where} -o embedding.csv"
    return f"Results are in {store}\n{exporting}\n{opening}"
