"""Tidying the store once a run is recorded. A kill here loses nothing, and the next run goes on."""

from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.maintenance.gc import collect
from anlle.tasks.pipeline.history import History
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.scanner import Scanner
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView


def tidy_up(run: StoredRun, history: History, scanner: Scanner, *, is_repeat: bool) -> None:
    held = {hold.run for hold in run.record.holds}
    kept = (StoredRun(run.store, each) for each in history.candidates if each.run in held)
    scanner.forget_older({CatalogView.of(each).settings["content"] for each in kept})
    if (keep := history.config.retention.keep) and not is_repeat:
        _retain(history.store, run.record, keep)
    if history.store.keeps_notes and not is_repeat:
        _leave_notes(run, scanner)


def _retain(store: Store, record: RunRecord, keep: int) -> None:
    if damage := store.runs.damage():
        # There is no telling whose run it was, or which stages it needs.
        record.warnings.append(
            f"Older runs were kept, because {damage[0].path} is damaged. Restore it, or have "
            "`anlle gc` remove that run."
        )
    else:
        own = record.name, record.source
        collect(store, lambda last: keep if (last.name, last.source) == own else None)


def _leave_notes(run: StoredRun, scanner: Scanner) -> None:
    """Make the checks of the next run now, while what they read is at hand."""
    scanner.is_current()
    FeaturesView.of(run).lacking_vectors(repair=True)
    if run.record.update:
        searched = DistancesView.of(run)
        run.store.segment_set(searched.family).holds_all(searched.group)
