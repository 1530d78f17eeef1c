"""`output.dir`: the latest export, findings and report, and a status that says whose they are."""

import json
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from anlle.configs.schema import Config
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.files import remove, replacing, write_text
from anlle.store.groups import checksum
from anlle.store.keys import digest
from anlle.store.lease import LostLeaseError
from anlle.store.locations import Location, resolved
from anlle.store.records import RunRecord
from anlle.store.s3 import refusal_as_input_error
from anlle.store.storage import DRAFT_PREFIX
from anlle.tasks.output.export import export_run, write_table
from anlle.tasks.output.safe_paths import SafePaths
from anlle.tasks.results.run import Run
from anlle.tasks.results.table import Table

logger = logging.getLogger(__name__)

STATUS = "status.json"
REPORT = "report.html"
FINDINGS = "findings.csv"
REPLACED = "replaced"


@dataclass(frozen=True)
class OutputFolder:
    path: Location
    config: Config

    def check(self, store: Location) -> None:
        safe_paths = SafePaths(store, self.config.source.inputs)
        for file in self._files:
            with refusal_as_input_error():
                safe_paths.require_safe(file)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Say that a run is under way, which is what a killed one leaves, and if it fails."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._announce("running")
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"Cannot use output.dir {self.path}: {error.strerror}.") from None
        try:
            yield
        except LostLeaseError:  # The status is the next run's by now.
            raise
        except BaseException as error:
            with suppress(OSError, AnlleError):  # A full disk must not hide the first failure.
                if isinstance(error, Exception):
                    self._announce("failed", error=str(error) or type(error).__name__)
                else:
                    self._announce("interrupted")
            raise

    def set_aside_foreign(self, record: RunRecord, earlier_paths: Collection[str]) -> list[str]:
        """Copy out of the way what publishing that run would destroy, and return warnings of it.

        That is another collection's export, or a file that the user wrote or edited.
        `earlier_paths` are those at which this collection was before it moved.
        """
        status = _status_in(self.path)
        if status.get("run") == record.run:
            return []
        owner, own = status.get("export_of"), _owner(record)
        ours = [own, *(own | {"source": path} for path in earlier_paths)]
        if isinstance(owner, dict) and not any(owner.items() <= each.items() for each in ours):
            name = str(owner.get("name"))
            slug = re.sub(r"[^A-Za-z0-9_-]", "-", name)[:64]
            files = [self.path / REPORT, self.path / FINDINGS, *self.path.glob("embedding.*")]
            aside = self._copy(files, f"{slug}-{digest(owner)[:6]}")
            other = f"{name!r} ({owner['source']})" if "source" in owner else repr(name)
            return [
                f"{other} and {record.name!r} ({record.source}) both write to {self.path}. The "
                f"files of the first are now in {aside}. Give each config an output.dir of its own."
            ]
        return [
            f"{file} was edited, or is not of anlle. It is now in "
            f"{self._copy([file], f'before-{record.run}')}."
            + (" `anlle correct` takes its changed labels." if file.name == FINDINGS else "")
            for file in self._files
            if file.is_file() and _is_the_users(file, status)
        ]

    @property
    def _files(self) -> list[Location]:
        exports = (f"embedding.{ending}" for ending in self.config.output.formats)
        return [self.path / name for name in (REPORT, FINDINGS, *exports)]

    def _copy(self, files: list[Location], folder: str) -> Location:
        aside = self.path / REPLACED / folder
        aside.mkdir(parents=True, exist_ok=True)
        for file in files:
            if file.is_file():
                with replacing(aside / file.name) as draft:
                    draft.write_bytes(file.read_bytes())
        return aside

    def publish(self, run: Run) -> None:
        """Write what is missing or is of another run. Each file is replaced in one step.

        The file of a target that the run lacks is removed, or it would pass for this run's.
        """
        for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
            remove(draft)
        record, status = run.record, _status_in(self.path)
        checksums = status.get("checksums", {})
        if stale := status.get("run") != record.run:
            # If a kill follows, the new files must not pass for the user's edits.
            self._announce("running", checksums=(checksums := {}))

        def withdraw(path: Location) -> None:
            # Before any run was published here, a file of that name is the user's.
            if "run" in status and path.is_file():
                remove(path)

        for path in (self.path / f"embedding.{ending}" for ending in self.config.output.formats):
            if not run.has("embedding"):
                withdraw(path)
            elif stale or not path.exists():
                export_run(run, path)
        if not run.has("findings"):
            withdraw(self.path / FINDINGS)
        elif stale or not (self.path / FINDINGS).exists():
            write_table(self.path / FINDINGS, Table(run).findings())
        # A report that failed is not tried again by every tick that finds no change.
        problem = status.get("report_error")
        if stale or not (problem or (self.path / REPORT).exists()):
            problem = self._draw(run)
        told = {
            "run",
            "read_as",
            "n_samples",
            "changes",
            "update",
            "metrics",
            "findings",
            "unjudged",
            "alerts",
            "recent_alerts",
            "skipped",
            "warnings",
        }
        facts = record.model_dump(mode="json", include=told)
        for file in self._files:
            if file.suffix == ".csv" and file.name not in checksums and file.is_file():
                checksums[file.name] = checksum(file.read_bytes())
        facts |= {"export_of": _owner(record), "report_error": problem, "checksums": checksums}
        self._announce("finished", **facts)

    def _draw(self, run: Run) -> str | None:
        """Write the report, or else say why not: it is not worth the run."""
        try:
            from anlle.tasks.report.page import write_report

            # The stored record, since an idle tick's own has the timings of the tick.
            write_report(Run(run.store, run.store.runs.read(run.record.run)), self.path / REPORT)
        except Exception as error:
            logger.warning("The export is in %s, but the report failed: %r", self.path, error)
            with suppress(OSError):  # The earlier run's would pass for this one's.
                remove(self.path / REPORT)
            return repr(error)
        return None

    def _announce(self, state: str, **facts: Any) -> None:
        """What it says of the exported run stays, since the export does."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"name": self.config.name, "state": state, "checked": now, "error": None}
        earlier = _status_in(self.path)
        if earlier.keys() >= {"run", "name"}:  # A stored status may lack `export_of`.
            earlier.setdefault("export_of", {"name": earlier["name"]})
        status = head | earlier | head | facts
        write_text(self.path / STATUS, json.dumps(status, indent=2))


def published_report(record: RunRecord) -> Location | None:
    """The report in the run's output folder, while it is this run's."""
    if (folder := record.output) is None:
        return None
    report = resolved(folder) / REPORT
    is_current = _status_in(report.parent).get("run") == record.run
    return report if is_current and report.is_file() else None


def _is_the_users(file: Location, status: dict[str, Any]) -> bool:
    """Whether the file was there before anlle first published, or is a table that was edited."""
    if not status.keys() & {"run", "checksums"}:
        return True
    written = status.get("checksums", {}).get(file.name)
    return written is not None and written != checksum(file.read_bytes())


def _owner(record: RunRecord) -> dict[str, str]:
    return {"name": record.name, "source": record.source}


def _status_in(folder: Location) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / STATUS).read_bytes()))
    return {}
