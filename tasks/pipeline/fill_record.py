"""Gathering what a run's stages have to say into its record."""

import re
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.samples import HASH
from anlle.store.groups import Group
from anlle.store.records import Skipped
from anlle.tasks.results.changes import changes_between
from anlle.tasks.results.run import Run

# Which stage measured each.
_METRICS = {
    "recall": "distances",
    "intrinsic_dimension": "neighbors",
    "supervision": "neighbors",
    "movement": "align",
    "quality": "quality",
}


def fill_record(run: Run, earlier_catalog: Group | None) -> None:
    record, catalog = run.record, run.stage("catalog")
    skipped = zip(catalog["skipped_ids"][:], catalog["skipped_reasons"][:], strict=True)
    record.skipped = [Skipped(id=id_, reason=reason) for id_, reason in skipped]
    record.n_samples = len(run.entries)
    if earlier_catalog is not None:
        record.changes = changes_between(earlier_catalog, catalog).counts
    record.metrics = dict(run.stage("evaluate").attrs["metrics"])
    for name, stage in _METRICS.items():
        if value := run.stage(stage).attrs.get(name):
            record.metrics[name] = value
    stages = (Group(Path(stage.path)) for stage in record.stages)
    notes = dict.fromkeys(note for stage in stages for note in stage.attrs["warnings"])
    record.warnings += with_ids(list(notes), catalog)


def with_ids(notes: list[str], catalog: Group) -> list[str]:
    """Put an id in place of each `layout.mention`."""
    if not any("<sample " in note for note in notes):
        return notes
    hashes, ids = catalog.hashes, catalog["ids"][:]

    def first_id(match: re.Match[str]) -> str:
        entries = np.flatnonzero(hashes == np.frombuffer(bytes.fromhex(match[1]), HASH))
        return str(ids[entries[0]]) if len(entries) else "a removed sample"

    return [re.sub(r"<sample ([0-9a-f]{32})>", first_id, note) for note in notes]
