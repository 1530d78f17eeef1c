"""What a run shows in Prefect's UI."""

import hashlib
import re
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from uuid import UUID

import numpy as np
from httpx import HTTPError
from prefect import get_run_logger
from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_table_artifact,
)
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run, task_run

from anlle.flows.server.connection import brief_client
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.display.progress import Progress
from anlle.tasks.display.record_text import accuracy_rows, answer_lines, finding_lines
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.run import Run

_SECONDS_BETWEEN_UPDATES = 2.0
# Of each kind of finding. The server keeps every run's table in its database.
_MOST_ROWS = 50


class ProgressArtifacts:
    """A `Progress` that keeps one artifact for each step that has blocks to compute."""

    def __init__(self, *, also: Progress, clock: Callable[[], float] = time.monotonic) -> None:
        self._also = also
        self._clock = clock
        self._artifacts: dict[str, UUID] = {}
        self._next_update = 0.0
        self._given_up = False

    def __call__(self, label: str, done: int, total: int) -> None:
        self._also(label, done, total)
        if label not in self._artifacts or self._clock() >= self._next_update:
            # A step goes on after its last block.
            self._publish(label, min(99.0, 100 * done / max(total, 1)))

    def complete(self, label: str) -> None:
        """Fill the step's bar, if it has one."""
        if label in self._artifacts:
            self._publish(label, 100.0)

    def withdraw(self) -> None:
        """Delete the bars: a scan of a folder may draw one, and then find nothing new."""
        # A busy database needs a few tries, but a bar that stays is not worth a finished run.
        with suppress(HTTPError, ObjectNotFound), brief_client(retries=3) as client:
            for artifact in self._artifacts.values():
                client.delete_artifact(artifact)

    def _publish(self, label: str, percent: float) -> None:
        if self._given_up:
            return
        try:
            with brief_client() as client:
                if label in self._artifacts:
                    client.update_artifact(self._artifacts[label], ArtifactUpdate(data=percent))
                else:
                    bar = ArtifactCreate(
                        type="progress",
                        data=percent,
                        description=label,
                        flow_run_id=flow_run.id,
                        task_run_id=task_run.id,
                    )
                    self._artifacts[label] = client.create_artifact(bar).id
        except Exception as error:  # A progress bar is not worth a run.
            self._given_up = True
            get_run_logger().warning("No more progress will be shown: %r", error)
        self._next_update = self._clock() + _SECONDS_BETWEEN_UPDATES


def publish_results(run: Run) -> None:
    """Add the run's map, findings, accuracy and warnings to the history of its config's name."""
    record = run.record

    def named(kind: str, *notes: str) -> dict[str, str]:
        title = f"{kind.capitalize()} of {as_text(record.name)}, run {record.run}"
        description = "\n\n".join([title, *notes])
        return {"key": artifact_key(kind, record.name), "description": description}

    # Also when there are none, or an earlier run's would stay the latest under the key.
    create_markdown_artifact(warnings_markdown(record.warnings), **named("warnings"))
    if (rows := accuracy_rows(record)) or "suggested_accuracy" in record.metrics:
        below = ["The table is the embedding's 1-NN accuracy (%)."] if rows else []
        create_table_artifact(rows, **named("accuracy", *answer_lines(record), *below))
    counts = finding_lines(record) or ["This run did not look for findings."]
    create_table_artifact(finding_rows(run), **named("findings", *counts))
    if not (run.has("map") or run.has("embedding")):
        return
    try:
        from anlle.tasks.display.figures import rendered
        from anlle.tasks.results.map_plot import map_figure

        picture = b64encode(rendered(map_figure(run))).decode()
        create_image_artifact(f"data:image/png;base64,{picture}", **named("map"))
    except Exception as error:  # A picture is not worth a run.
        get_run_logger().warning("The map could not be attached: %r", error)


def finding_rows(run: Run) -> list[dict[str, str]]:
    """The worst of each kind, the new ones first. Prefect's UI reads a cell as Markdown."""
    if not run.has("findings"):
        return []
    cases, rows = Cases(run), []
    new_ids = {id_ for each in run.record.alerts if each.kind == "new_findings" for id_ in each.ids}
    is_new = np.array([id_ in new_ids for id_ in run.ids.tolist()])
    for kind, check in CHECKS.items():
        new = cases.of_kind(kind, _MOST_ROWS, is_new) if check.is_fault else []
        found = [*new, *(case for case in cases.of_kind(kind, _MOST_ROWS) if case not in new)]
        own = ((case in new, row) for case in found for row in cases.rows(case))
        rows += [
            {"kind": kind, "new": "new" * is_news}
            | {name: row[name] and as_text(row[name]) for name in ("id", "reason", "label", "path")}
            for is_news, row in islice(own, _MOST_ROWS)
        ]
    return sorted(rows, key=lambda row: not row["new"])


def warnings_markdown(warnings: list[str]) -> str:
    """Warnings quote ids and labels."""
    return "\n\n".join(map(as_text, warnings)) or "No warnings."


def artifact_key(kind: str, name: str) -> str:
    """Lowercase letters, digits and dashes, as Prefect demands, yet distinct for each name."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
    digest = "" if slug == name else hashlib.sha256(ascii(name).encode()).hexdigest()[:6]
    return "-".join(filter(None, [kind, slug, digest]))


def as_text(text: str) -> str:
    """A Markdown code span, inside which nothing is a link, an image or HTML."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"
