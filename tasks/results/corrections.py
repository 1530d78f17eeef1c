"""The user's corrections, as a run read them."""

from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.base import Correction
from anlle.tasks.stages.catalog import CatalogView


def corrections_of(run: StoredRun) -> list[Correction]:
    """One for each id in the table, be it excluded or unknown."""
    return CatalogView.of(run).corrections or []
