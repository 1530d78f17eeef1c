"""What one stage of a run holds, or how far it got."""

from typing import Any

from anlle.store.groups import Group
from anlle.tasks.graph import ANSWERS
from anlle.tasks.inspection.statistics import STATISTICS
from anlle.tasks.inspection.unfinished import underway
from anlle.tasks.results.answers import with_answers
from anlle.tasks.results.run import Run
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.views import view_of

_RECIPE = ("version", "settings", "inputs", "seconds", "warnings")


def having(run: Run, name: str) -> Run:
    """The run to read this stage from. One of the first release has its answers computed."""
    return with_answers(run) if name in ANSWERS else run


def describe_stage(run: Run, name: str) -> dict[str, Any]:
    """`seconds` is what the stage took when it was computed, in this run or an earlier one."""
    head = {"run": run.record.run, "name": name}
    if run.key(name) is None:
        if (answered := having(run, name)).key(name) is None:
            return head | _unfinished(run, name)
        statistics = STATISTICS[name](answered, view_of(name).of(answered))
        return head | {"status": "not stored", "statistics": statistics}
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
        "statistics": STATISTICS[name](run, view_of(name).of(run)) if name in STATISTICS else own,
        "attributes": own,
    }


def _unfinished(run: Run, name: str) -> dict[str, Any]:
    step = underway(run.store, run.record)
    if step is None or step.name != name or step.fold not in (None, run.fold):
        return {"status": "not started"}
    return {"status": run.record.state, "error": run.record.error, **step.model_dump()}


def _arrays(stage: Group) -> dict[str, dict[str, Any]]:
    return {
        array.name: {"shape": array.shape, "dims": array.dims, "dtype": _dtype(array.dtype.name)}
        for array in stage.values()
    }


def _dtype(name: str) -> str:
    return "string" if name.startswith("String") else name
