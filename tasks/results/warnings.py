"""Which of a run's warnings concern the collection, and which only its embedding."""

from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.view import View

# Their warnings are about the embedding's graph and coordinates, and say nothing of the findings.
_EIGENPROBLEM = (NeighborsView.stage, EigenView.stage)


def without_the_eigenproblem(run: StoredRun) -> list[str]:
    """Return the run's warnings, less those that matter only to users of the embedding."""
    record, store = run.record, run.store
    notes = [
        note
        for stage in record.stages
        if stage.name in _EIGENPROBLEM
        for note in View(store, store.stage(stage.name, stage.key)).warnings
    ]
    left_out = CatalogView.of(run).with_ids(notes, record.warnings)
    return [warning for warning in record.warnings if warning not in left_out]
