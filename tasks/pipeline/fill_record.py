"""Gathering what a run's stages have to say into its record."""

from anlle.store.records import RunRecord
from anlle.tasks.graph import STAGES
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.view import View

# What the stages tell, and an earlier record of the same stages therefore has already.
_TOLD = ("skipped", "n_samples", "metrics", "findings", "unjudged", "label_order", "arrivals")


def fill_record(run: StoredRun, same: RunRecord | None = None) -> None:
    """Put the stages' figures and warnings into the run's record.

    `same` is an earlier record of these very stages, which spares reading their arrays.
    """
    record = run.record
    if same:
        for name in _TOLD:
            setattr(record, name, getattr(same, name))
    else:
        for stage in STAGES.values():
            if run.key(stage.name):
                stage.view.of(run).tell(run)
    stages = (View(run.store, run.store.stage(stage.name, stage.key)) for stage in record.stages)
    notes = dict.fromkeys(note for stage in stages for note in stage.warnings)
    record.warnings += CatalogView.of(run).with_ids(list(notes), same.warnings if same else [])
