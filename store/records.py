"""Run records: the small documents that tie a config to its stages' keys."""

import json
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal

import psutil
from pydantic import BaseModel, Field

from anlle.configs.schema import PIXELS
from anlle.lle_ops.errors import InputError, unknown
from anlle.store.files import changed_at, write_text
from anlle.store.groups import DamagedError, checksum
from anlle.store.locations import Location, below, location, resolved
from anlle.store.processes import has_died, pid_space

Status = Literal["computed", "cached", "resumed", "updated"]
_ID_FORMAT = "%Y%m%d-%H%M%S-%f"
# A longer pause between two runs may be a wrong clock, so it counts as this much.
_LONGEST_PAUSE = timedelta(days=7)
_ID_FILES = "00000000-000000-000.json".replace("0", "[0-9]")


class StageOutcome(BaseModel):
    """One finished step of a run: its stage's key and folder, and whether it was cached."""

    name: str
    fold: int | None = None
    key: str
    status: Status
    seconds: float
    path: str
    aligned_to: str | None = None


class Underway(BaseModel):
    """The step that a run is at, or ended in. It has no key while the source is being read."""

    name: str
    fold: int | None = None
    key: str | None = None
    settings: dict[str, Any] = {}
    inputs: dict[str, list[str]] = {}
    done: int = 0
    total: int = 0


class Update(BaseModel):
    """Whether a run fitted anew or placed its new samples in the last fit, and why."""

    action: Literal["refit", "place"]
    reason: str


class Skipped(BaseModel):
    """An input that could not be read, and why."""

    id: str
    reason: str


AlertKind = Literal[
    "new_class",
    "new_findings",
    "unfamiliar_arrivals",
    "accuracy_drop",
    "mass_removal",
    "mass_change",
    "reading_changed",
]


class Alert(BaseModel):
    """A change since the last run that a person should look at, and the inputs concerned."""

    kind: AlertKind
    message: str
    ids: list[str] = []


class DatedAlert(BaseModel):
    """An alert as later runs repeat it: with the run that raised it, and without its inputs."""

    run: str
    raised: datetime
    kind: AlertKind
    message: str


HoldReason = Literal["removal", "reading", "source", "settings"]


class Hold(BaseModel):
    """An earlier run that is not removed for a while, since the collection may return to it."""

    run: str
    reason: HoldReason
    until: datetime


class Baseline(BaseModel):
    """The last run before a collection began to shrink. Its `catalog` stage outlives it."""

    run: str
    catalog: str
    until: datetime


class RunRecord(BaseModel):
    """What one run did: its config, steps, metrics and warnings. Stored as `runs/<run>.json`."""

    run: str
    name: str
    state: Literal["running", "finished", "failed", "interrupted"] = "running"
    error: str | None = None
    started: datetime
    seconds: float = 0
    n_samples: int = 0
    config: dict[str, Any]
    read_as: dict[str, str] | None = None
    stages: list[StageOutcome] = []
    underway: Underway | None = None
    changes: dict[str, int] | None = None
    update: Update | None = None
    metrics: dict[str, Any] = {}
    findings: dict[str, int] | None = None
    unjudged: dict[str, str] = {}
    alerts: list[Alert] = []
    recent_alerts: list[DatedAlert] = []
    # The ids that came in this run. They are stored, but would swamp what the commands print.
    arrivals: list[str] | None = Field(default=None, exclude=True)
    label_order: list[str] = []
    skipped: list[Skipped] = []
    warnings: list[str] = []
    holds: list[Hold] = []
    baseline: Baseline | None = None
    versions: dict[str, str] = {}
    host: str = Field(default_factory=platform.node)
    pid: int = Field(default_factory=os.getpid)
    pid_space: str = Field(default_factory=pid_space)

    @property
    def outcome(self) -> str:
        """The state of the step that is `underway`. A run that finished without it had it fail."""
        return "failed" if self.state == "finished" and self.error else self.state

    @property
    def model(self) -> str:
        """The model that gave the run's vectors, or "pixels"."""
        return str(self.config["features"]["model"] or PIXELS)

    @property
    def has_model(self) -> bool:
        return self.model != PIXELS

    @property
    def keeps_pixels(self) -> bool:
        """Whether the store holds the samples' own values for this run, and not only pictures."""
        return not self.has_model or self.config["source"].get("keep_pixels") is not False

    @property
    def stage_keys(self) -> dict[tuple[str, int | None], str]:
        return {(stage.name, stage.fold): stage.key for stage in self.stages}

    @property
    def source(self) -> str:
        return str(self.config["source"]["path"] or self.config["source"]["dataset"])

    @property
    def output(self) -> str | None:
        """The folder that the run published in."""
        return self.config["output"]["dir"]  # type: ignore[no-any-return]

    def time_left(self, until: datetime, now: datetime) -> timedelta:
        """How long a period that this record ends at `until` still lasts.

        Only the time since this run counts, and only as far as it is believable. So no clock that
        is set back or forward can end a period early.
        """
        return until - self.started - min(max(now - self.started, timedelta()), _LONGEST_PAUSE)

    def holds_at(self, now: datetime) -> list[Hold]:
        """The holds that are still in force, with their ends by the clock that says `now`."""
        left = ((hold, self.time_left(hold.until, now)) for hold in self.holds)
        return [h.model_copy(update={"until": now + t}) for h, t in left if t > timedelta()]


@dataclass(frozen=True)
class Runs:
    """A store's records. Ids are UTC start times, so they sort in the order of the runs."""

    path: Location

    def ids(self) -> list[str]:
        """The ids of all runs, newest first."""
        return sorted((file.stem for file in self.path.glob(_ID_FILES)), reverse=True)

    def new_id(self) -> str:
        moment = datetime.now(UTC)
        for newest in self.ids()[:1]:
            # A clock that was set back must not file this run before an older one.
            last = datetime.strptime(newest, _ID_FORMAT).replace(tzinfo=UTC)
            moment = max(moment, last + timedelta(milliseconds=1))
        return moment.strftime(_ID_FORMAT)[:-3]

    def file(self, run: str) -> Location:
        return self.path / f"{run}.json"

    def write(self, record: RunRecord) -> None:
        document = record.model_dump(mode="json")
        document["arrivals"] = record.arrivals
        for stage in document["stages"]:
            # Relative, so that a store can be moved.
            stage["path"] = str(below(location(stage["path"]), self.path.parent))
        document["checksum"] = checksum(json.dumps(document).encode())
        self.path.mkdir(exist_ok=True)
        write_text(self.file(record.run), json.dumps(document, indent=1))

    def read(self, run: str) -> RunRecord:
        try:
            document = json.loads(self.file(run).read_bytes())
            if document.pop("checksum") != checksum(json.dumps(document).encode()):
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError):
            raise DamagedError(self.file(run), "is damaged") from None
        record = RunRecord.model_validate(document)
        for stage in record.stages:
            stage.path = str(self.path.parent / stage.path)
        if record.state == "running" and _has_ended(record):
            record.state = "interrupted"
        return record

    def __iter__(self) -> Iterator[RunRecord]:
        """The readable records, newest first."""
        for run in self.ids():
            try:
                yield self.read(run)
            except DamagedError as error:
                if error.path.exists():  # Or else `gc` has just removed it.
                    _warn_once(error.path)

    def damage(self) -> list[DamagedError]:
        """The records that cannot be read."""
        found = []
        for run in self.ids():
            try:
                self.read(run)
            except DamagedError as error:
                found.append(error)
        return found

    def make_latest(self, run: str) -> None:
        if not run == self._pointed_at() == self.marked():
            write_text(self.pointer, run)

    def latest(self, name: str | None = None) -> RunRecord | None:
        """The last finished run, of all or of one config name."""
        if name is None and (marked := self.marked()) and marked in self.ids():
            return self.read(marked)
        return next((r for r in self if r.state == "finished" and name in (None, r.name)), None)

    def find(self, reference: str | None) -> RunRecord:
        """A run by id, config name or source path; the latest finished one, if there is one."""
        if reference is not None and reference in self.ids():
            return self.read(reference)
        record = self.latest(reference) or next(
            (r for r in self if reference in (None, r.name)), None
        )
        if record is not None:
            return record
        if reference is None:
            raise InputError(f"{self.path.parent} holds no run yet. Try `anlle run digits`.")
        path = str(resolved(reference))
        if on_it := [r for r in self if r.config["source"]["path"] == path]:
            return next((r for r in on_it if r.state == "finished"), on_it[0])
        raise unknown("run", reference, [*dict.fromkeys(r.name for r in self), *self.ids()])

    @property
    def pointer(self) -> Location:
        return self.path / "latest"

    def marked(self) -> str | None:
        """The run id in the file `latest`, unless a run has finished since that was written.

        The file's size never changes, so `aws s3 sync` leaves an old copy of it among new records.
        """
        if (run := self._pointed_at()) is None:
            return None
        for newer in (each for each in self.ids() if each > run):
            with suppress(DamagedError, FileNotFoundError):
                if self.read(newer).state == "finished":
                    # A run that changes nothing makes its older record the latest again.
                    is_stale = changed_at(self.file(newer)) > changed_at(self.pointer)
                    return newer if is_stale else run
        return run

    def _pointed_at(self) -> str | None:
        try:
            return self.pointer.read_bytes().decode(errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            return None


def _has_ended(record: RunRecord) -> bool:
    """Whether the run's process is gone, or its machine has been started again since."""
    if record.host != platform.node():
        return False
    if record.pid_space == pid_space():
        return has_died(record.pid_space, record.pid)
    return record.started.timestamp() < psutil.boot_time()


@cache
def _warn_once(record: Location) -> None:
    logging.getLogger(__name__).warning("The run record %s is damaged, and is passed over.", record)
