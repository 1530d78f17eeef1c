"""A run's alerts as Prefect events, for automations to pass on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prefect.events import emit_event

from anlle.store.records import RunRecord
from anlle.tasks.display.text import shortened

logger = logging.getLogger(__name__)

# Prefect refuses an event of over 1.5 MB. At six bytes for a character, these stay below half.
_MOST_IDS, _LONGEST_TEXT = 100, 1_000

_finished: ContextVar[list[RunRecord]] = ContextVar("finished")


@contextmanager
def finished_runs() -> Iterator[list[RunRecord]]:
    """Collect the runs that finish. A flow that has lost its server cannot return them."""
    records: list[RunRecord] = []
    token = _finished.set(records)
    try:
        yield records
    finally:
        _finished.reset(token)


def note_finished(record: RunRecord) -> None:
    _finished.get([]).append(record)


def emit_alerts(record: RunRecord) -> None:
    """Users' text goes into values only, which an automation's template never evaluates."""
    for alert in record.alerts:
        try:
            emit_event(
                event=f"anlle.alert.{alert.kind}",
                resource={
                    "prefect.resource.id": f"anlle.collection.{record.name}",
                    "prefect.resource.name": record.name,
                },
                payload={
                    "name": record.name,
                    "run": record.run,
                    "kind": alert.kind,
                    "message": shortened(alert.message, 10 * _LONGEST_TEXT),
                    "ids": [shortened(id_, _LONGEST_TEXT) for id_ in alert.ids[:_MOST_IDS]],
                    "n_ids": len(alert.ids),
                },
            )
        except Exception as error:  # The record has the alert, and the run is worth more.
            logger.warning("The alert %s was not sent to Prefect: %r", alert.kind, error)
