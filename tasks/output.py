"""`output.dir`: the latest export, and a status that says whether it is current."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.store.files import DRAFT_PREFIX, write_text
from anlle.tasks.export import export_run
from anlle.tasks.run import Run

STATUS = "status.json"


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    config: Config

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Say that a run is under way, which is what a killed one leaves, and if it fails."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._report("running")
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"Cannot use output.dir {self.path}: {error.strerror}.") from None
        try:
            yield
        except BaseException as error:
            with suppress(OSError):  # A full disk must not hide the first failure.
                self._report("failed", error=str(error) or type(error).__name__)
            raise

    def publish(self, run: Run) -> None:
        """Write what is missing or is of another run. Each file is replaced in one step."""
        for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
            draft.unlink()
        record = run.record
        stale = self._status().get("run") != record.run
        for ending in self.config.output.formats:
            if stale or not (self.path / f"embedding.{ending}").exists():
                export_run(run, self.path / f"embedding.{ending}")
        told = {"run", "n_samples", "changes", "update", "metrics", "skipped", "warnings"}
        self._report("finished", **record.model_dump(mode="json", include=told))

    def _status(self) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return dict(json.loads((self.path / STATUS).read_bytes()))
        return {}

    def _report(self, state: str, **facts: Any) -> None:
        """What it says of the exported run stays, since the export does."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"name": self.config.name, "state": state, "checked": now, "error": None}
        status = head | self._status() | head | facts
        write_text(self.path / STATUS, json.dumps(status, indent=2))
