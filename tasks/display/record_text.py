"""What a run's record says, as the lines and rows that every view of it shows."""

from itertools import groupby

from anlle.store.records import RunRecord

Row = dict[str, str | int | float]


def headline(record: RunRecord) -> str:
    return f"Run {record.run} of {record.name}: {record.state}, {record.n_samples:,} samples"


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
