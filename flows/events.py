"""A run's alerts as Prefect events, for automations to pass on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from prefect.events import Event
from prefect.runtime import deployment, flow_run
from pydantic import BaseModel, ValidationError

from anlle.flows.server.connection import brief_client, reason_for
from anlle.store.files import write_text
from anlle.store.groups import DamagedError
from anlle.store.keys import digest
from anlle.store.records import RunRecord, Runs
from anlle.tasks.display.text import shortened

logger = logging.getLogger(__name__)

# Prefect refuses an event of over 1.5 MB. At six bytes for a character, these stay below half.
_MOST_IDS, _LONGEST_TEXT = 100, 1_000


class _Outbox(BaseModel):
    """The last run that was looked at, and the payloads that no server has taken, by event id.

    They are copied from the records, which `retention.keep` may remove first.
    """

    through: str = ""
    unsent: dict[str, dict[str, Any]] = {}


@contextmanager
def sending_alerts(runs: Runs, name: str) -> Iterator[None]:
    """Send what earlier runs of this name left unsent, and afterwards the alerts of this one.

    The caller holds the store's lock, so no two runs send the same alert.
    """
    _send_alerts(runs, name)
    try:
        yield
    except Exception:  # The run may be recorded. One that is being stopped leaves it to the next.
        _send_alerts(runs, name)
        raise
    _send_alerts(runs, name)


def _send_alerts(runs: Runs, name: str) -> None:
    file = runs.path / f"unsent-{digest(name)}"

    def save(outbox: _Outbox) -> None:
        runs.path.mkdir(exist_ok=True)
        write_text(file, outbox.model_dump_json())

    try:
        try:
            outbox = _Outbox.model_validate_json(file.read_bytes())
        except (FileNotFoundError, ValidationError):
            # The alerts of the time before any server was told are history.
            save(outbox := _Outbox(through=max(runs.ids(), default="")))
        tried, before = set(outbox.unsent), outbox.through
        for record in _finished_after(runs, before):
            outbox.through = record.run
            outbox.unsent |= _payloads(record) if record.name == name else {}
        if outbox.through != before:
            save(outbox)
        for id_, payload in list(outbox.unsent.items()):
            _post(id_, payload, may_have_arrived=id_ in tried)
            del outbox.unsent[id_]
            save(outbox)
    except Exception as error:  # The run is worth more.
        logger.warning("Any alerts will be sent by the next run: %s", reason_for(error))


def _finished_after(runs: Runs, last: str) -> Iterator[RunRecord]:
    for run in sorted(takewhile(lambda each: each > last, runs.ids())):
        with suppress(DamagedError):
            if (record := runs.read(run)).state == "finished":
                yield record


def _payloads(record: RunRecord) -> dict[str, dict[str, Any]]:
    """Users' text goes into values only, which an automation's template never evaluates."""
    return {
        str(uuid5(NAMESPACE_URL, digest(record.name, record.run, number))): {
            "name": record.name,
            "run": record.run,
            "kind": alert.kind,
            "message": shortened(alert.message, 10 * _LONGEST_TEXT),
            "ids": [shortened(id_, _LONGEST_TEXT) for id_ in alert.ids[:_MOST_IDS]],
            "n_ids": len(alert.ids),
        }
        for number, alert in enumerate(record.alerts)
    }


def _post(id_: str, payload: dict[str, Any], *, may_have_arrived: bool) -> None:
    """Not Prefect's `emit_event`, which only queues an event and never says whether it arrived."""
    event = Event.model_validate(
        {
            "id": id_,
            "event": f"anlle.alert.{payload['kind']}",
            "resource": {
                "prefect.resource.id": f"anlle.collection.{payload['name']}",
                "prefect.resource.name": payload["name"],
            },
            "related": [
                {"prefect.resource.id": f"prefect.{role}.{each}", "prefect.resource.role": role}
                for role, each in [("flow-run", flow_run.id), ("deployment", deployment.id)]
                if each
            ],
            "payload": payload,
        }
    )
    with brief_client() as client:
        # Only the answer may have been lost. The server itself drops a repeat within minutes.
        known = {"filter": {"id": {"id": [id_]}}}
        if (
            may_have_arrived
            and client.request("POST", "/events/filter", json=known).json()["events"]
        ):
            return
        client.request("POST", "/events", json=[event.model_dump(mode="json")])
