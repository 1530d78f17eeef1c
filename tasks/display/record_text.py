"""What a run's record says, as the lines and rows that every view of it shows."""

from itertools import groupby

from anlle.lle_ops.wording import counted
from anlle.store.records import RunRecord
from anlle.tasks.display.text import one_line, text_table

Row = dict[str, str | int | float]

# As in lle_ops.scores.quality, which is too heavy to load for a summary.
_MAP_NEIGHBORS = 12
_IDS_SHOWN = 3


def headline(record: RunRecord) -> str:
    return f"Run {record.run} of {record.name}: {record.state}, {record.n_samples:,} samples"


def reading_lines(record: RunRecord) -> list[str]:
    return read_as_lines(record.read_as["summary"]) if record.read_as else []


def read_as_lines(summary: str) -> list[str]:
    first, *rest = map(one_line, summary.split("\n"))
    return [f"Read as: {first}", *(f"  {line}" for line in rest)]


def finding_lines(record: RunRecord) -> list[str]:
    """The number of inputs with each flag, and the kinds that could not be judged."""
    if record.findings is None:
        return []
    counts = [
        f"{kind} in {counted(count, 'input')}"
        for kind, count in record.findings.items()
        if count or kind not in record.unjudged
    ]
    return [
        *([f"Findings: {', '.join(counts)}"] if counts else []),
        *(f"Not judged, {kind}: {why}" for kind, why in record.unjudged.items()),
    ]


def alert_lines(record: RunRecord) -> list[str]:
    """Each alert with the first of its inputs. `anlle inspect --json` lists them all."""
    lines = []
    for alert in record.alerts:
        shown = ", ".join(map(one_line, alert.ids[:_IDS_SHOWN]))
        more = ", ..." if len(alert.ids) > _IDS_SHOWN else ""
        inputs = f" Inputs: {shown}{more}" if shown else ""
        lines.append(f"Alert ({alert.kind}): {one_line(alert.message)}{inputs}")
    return lines


def warning_lines(warnings: list[str]) -> list[str]:
    return [f"Warning: {one_line(warning)}" for warning in warnings]


def answer_lines(record: RunRecord) -> list[str]:
    """How good the suggestions and the map are. Nothing for a target that the run lacks."""
    lines = []
    if figures := suggestion_figures(record):
        shown = ", ".join(f"{name} {accuracy:.2%}" for name, accuracy in figures.items())
        lines.append(f"Accuracy on {scored_samples(record)}: {shown}")
    if map_ := record.metrics.get("map"):
        facts = [f"{map_['neighbor_recall']:.1%} of {_nearest(record)} neighbours kept"]
        if "accuracy" in map_:
            facts.insert(0, f"1-NN accuracy {map_['accuracy']:.2%}")
        is_new = any(each.name == "map" and each.status != "cached" for each in record.stages)
        if "movement" in map_ and is_new:
            facts.append(f"median movement {map_['movement']['median']:.1%} of its radius")
        name = "Map (the 2-D embedding)" if map_["method"] == "embedding" else "Map"
        lines.append(f"{name}: {', '.join(facts)}")
    return lines


def _nearest(record: RunRecord) -> str:
    """How many neighbours the map is judged by: all the others, in a tiny collection."""
    return str(_MAP_NEIGHBORS) if record.n_samples > _MAP_NEIGHBORS else "all"


def suggestion_figures(record: RunRecord) -> dict[str, float]:
    """The suggestions' accuracy, then any baselines on the same features: PCA at its best."""
    if "suggested_accuracy" not in record.metrics:
        return {}
    figures = {"suggested labels": record.metrics["suggested_accuracy"]}
    if baselines := record.metrics.get("baselines"):
        best = max(baselines["pca"], key=baselines["pca"].get)
        figures |= {"1-NN": baselines["raw"], f"PCA (d = {best})": baselines["pca"][best]}
    return figures


def scored_samples(record: RunRecord) -> str:
    """Which samples an accuracy is of. Their number is known only if the embedding was scored."""
    how = "leave-one-out" if record.config["split"]["kind"] == "none" else "held-out"
    count = record.metrics.get("n_scored")
    return f"{count:,} {how} samples" if count else f"all labelled samples, {how}"


def accuracy_rows(record: RunRecord) -> list[Row]:
    """The embedding's 1-NN accuracy in percent, for each dimension."""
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


def accuracy_table(record: RunRecord, whose: str) -> str:
    """Return the `accuracy_rows` under a title, or nothing if the embedding was not scored."""
    if not (rows := accuracy_rows(record)):
        return ""
    return f"1-NN accuracy (%){whose} on {scored_samples(record)}\n{text_table(rows, floats='.2f')}"


def quality_table(record: RunRecord, whose: str) -> str:
    """Return how well each dimension keeps neighbours, or nothing if there is no embedding."""
    if not (quality := record.metrics.get("quality")):
        return ""
    intrinsic = record.metrics["intrinsic_dimension"]
    title = f"Quality{whose} (1 at best); intrinsic dimension {intrinsic:.1f}"
    measures = [{"dimension": int(d), **each} for d, each in quality.items()]
    return f"{title}\n{text_table(measures, floats='.3f')}"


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


def change_lines(record: RunRecord) -> list[str]:
    """Return which inputs changed since the last run, and whether the fit was kept."""
    lines = []
    if record.changes is not None:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in record.changes.items() if count)
        lines.append(f"Since the last run: {counts or 'no input changed'}")
    if record.update:
        done = {"refit": "Fitted anew", "place": "Kept the earlier fit and placed what is new"}
        lines.append(f"{done[record.update.action]}: {record.update.reason}")
    return lines


def history_lines(record: RunRecord) -> list[str]:
    """Return the `change_lines`, and how far the embedding moved."""
    lines = change_lines(record)
    has_moved = any(each.name == "align" and each.status != "cached" for each in record.stages)
    if has_moved and (movement := record.metrics.get("movement")):
        shares = ", ".join(f"{moved['median']:.1%} at d = {d}" for d, moved in movement.items())
        lines.append(
            f"Median movement from the previous embedding, as a share of its radius: {shares}"
        )
    return lines
