"""What one stage of a run holds, or how far it got."""

from typing import TYPE_CHECKING, Any

from anlle.lle_ops.blocks.rows import Array
from anlle.store.groups import Group
from anlle.tasks.graph import STAGES
from anlle.tasks.inspection.unfinished import underway
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.names import Names
from anlle.tasks.results.run import Run
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import LISTED
from anlle.tasks.stages.pictures import Pictures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RECIPE = ("version", "settings", "inputs", "seconds", "warnings")


class _Inspected(Run):
    """A run with the services that a stage's statistics and plot ask of it."""

    def named(self, hashes: Array, **columns: Array) -> list[dict[str, object]]:
        return Names(CatalogView.of(self)).rows(hashes, **columns)

    def pictures(self, hashes: Array) -> Array | None:
        pictures = Pictures.of_samples(IngestView.of(self))
        return pictures.of(hashes) if pictures else None

    def doubtful_labels(self) -> list[dict[str, object]]:
        """The likeliest wrong labels, if the run has findings."""
        if not self.has("findings"):
            return []
        cases = Cases(self)
        return [
            {
                "id": self.ids[each],
                "label": self.labels[each],
                "neighbors_say": cases.table["suggested"][each],
                "share_of_weight": float(cases.stage.found["rival_support"][each]),
            }
            for each in cases.worst_first("mislabels")[:LISTED].tolist()
        ]

    def draw_samples(self, axes: "Axes", points: Array, axis: str) -> None:
        from anlle.tasks.results.map_plot import draw_samples

        draw_samples(axes, self, points, axis)


def stage_figure(run: Run, name: str) -> "Figure":
    from anlle.tasks.display.figures import blank, caption

    run.stage(name)  # Refuses an unknown or unfinished one.
    figure = blank((11, 4.5))
    figure.suptitle(f"{caption(run.record.name, 50)}: {name}", parse_math=False)
    STAGES[name].view.of(run).plot(figure, _Inspected(run.store, run.record, run.fold))
    return figure


def describe_stage(run: Run, name: str) -> dict[str, Any]:
    """`seconds` is what the stage took when it was computed, in this run or an earlier one."""
    head = {"run": run.record.run, "name": name}
    if run.key(name) is None and run.record.outcome != "finished":
        return head | _unfinished(run, name)
    stage = run.stage(name)
    outcome = next(each for each in run.record.stages if (each.name, each.key) == (name, stage.key))
    recipe = {key: stage.attrs[key] for key in _RECIPE}
    if run.key("catalog"):
        recipe["warnings"] = CatalogView.of(run).with_ids(recipe["warnings"])
    own = {key: value for key, value in stage.attrs.items() if key not in (*_RECIPE, "stage")}
    return {
        **head,
        "fold": outcome.fold,
        "status": outcome.status,
        "key": stage.key,
        "path": str(stage.path),
        "bytes": stage.n_bytes,
        **recipe,
        "arrays": _arrays(stage),
        "statistics": STAGES[name]
        .view.of(run)
        .statistics(_Inspected(run.store, run.record, run.fold)),
        "attributes": own,
    }


def _unfinished(run: Run, name: str) -> dict[str, Any]:
    step = underway(run.store, run.record)
    if step is None or step.name != name or step.fold not in (None, run.fold):
        return {"status": "not started"}
    return {"status": run.record.outcome, "error": run.record.error, **step.model_dump()}


def _arrays(stage: Group) -> dict[str, dict[str, Any]]:
    return {
        array.name: {"shape": array.shape, "dims": array.dims, "dtype": _dtype(array.dtype.name)}
        for array in stage.values()
    }


def _dtype(name: str) -> str:
    return "string" if name.startswith("String") else name
