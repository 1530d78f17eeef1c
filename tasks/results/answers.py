"""The figures of the map, the suggestions and the findings, for a run's record."""

from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.findings import FindingsView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.suggest import SuggestView


def record_answers(run: StoredRun, counts: dict[str, int] | None = None) -> None:
    """Add what the stages of `ANSWERS` have to say to the record. The `counts` may be known."""
    map_, suggest, found = MapView.of(run), SuggestView.of(run), FindingsView.of(run)
    of_map = {
        "method": map_.settings["map.method"],
        "accuracy": suggest.map_accuracy,
        "neighbor_recall": map_.neighbor_recall,
        "movement": map_.movement,
    }
    metrics = {
        "suggested_accuracy": suggest.accuracy,
        "map": {name: value for name, value in of_map.items() if value is not None},
    }
    run.record.metrics |= {name: value for name, value in metrics.items() if value is not None}
    run.record.findings, run.record.unjudged = counts or found.counts, found.unjudged
