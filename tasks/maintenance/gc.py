"""Removing what no kept run needs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import get_args

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.store.files import folders_in, remove, size_of, storage
from anlle.store.groups import DamagedError
from anlle.store.locations import Location
from anlle.store.records import HoldReason, RunRecord
from anlle.store.store import Store
from anlle.tasks.graph import STAGES
from anlle.tasks.sources.scanner import scan_folder
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.neighbors import NeighborsView

logger = logging.getLogger(__name__)

DEFAULT_KEEP = 5
_ALL_HOLDS: tuple[HoldReason, ...] = get_args(HoldReason)

# How many finished runs to keep, given the newest record of their history; None for all.
Quota = Callable[[RunRecord], int | None]


@dataclass
class Collected:
    """What went, or would go. `samples` counts the rows purged from segments.

    `held` lists the runs that stay only because they are held. `versions_remain` says that a
    bucket still has earlier versions of what went.
    """

    runs: list[str] = field(default_factory=list)
    stages: int = 0
    samples: int = 0
    bytes: int = 0
    held: list[str] = field(default_factory=list)
    versions_remain: bool = False


def collect_garbage(
    store: Store, keep: int | None, *, dry_run: bool, include_held: bool = False
) -> Collected:
    """Do what `anlle gc` does, after waiting for any run that is under way.

    A run that is held only because other settings were tried since is not spared: users call this
    command to get rid of such trials.
    """
    honoured = [] if include_held else [each for each in _ALL_HOLDS if each != "settings"]

    def quota(newest: RunRecord) -> int:
        return keep or newest.config["retention"]["keep"] or DEFAULT_KEEP

    if dry_run:
        return collect(store, quota, honoured, dry_run=True)
    with store.writing() as writing:
        writing.commit()
        collected = collect(store, quota, honoured)
        collected.versions_remain = not storage(store.path).purge_versions()
        return collected


def collect(
    store: Store,
    quota: Quota,
    honoured: Collection[HoldReason] = _ALL_HOLDS,
    *,
    dry_run: bool = False,
) -> Collected:
    """Remove the runs beyond the `quota`, and all that only they need.

    The caller holds the store's lock. Records go before their stages, and stages before their
    samples, so a kill leaves no reference to something that is gone.
    """
    kept, held = _kept(store, quota, honoured)
    kept += held
    kept_ids = {record.run for record in kept}
    needed = {store.stage(stage.name, stage.key).path for record in kept for stage in record.stages}
    aligned = (stage for record in kept for stage in record.stages)
    anchors = (store.stage(stage.name, key) for stage in aligned if (key := stage.aligned_to))
    # Nothing rebuilds a damaged one, and nothing can be aligned to it.
    needed |= {anchor.path for anchor in anchors if not anchor.damage()}
    needed |= {catalog for record in kept for catalog in _labels_of_fit(store, record)}
    if "removal" in honoured:
        baselines = (record.baseline for record in kept if record.baseline)
        needed |= {store.stage(CatalogView.stage, each.catalog).path for each in baselines}
    runs = [run for run in store.runs.ids() if run not in kept_ids]
    stages = [group.path for group in store.stages() if group.path not in needed]
    scans = {scan_folder(store, record.config) for record in kept}
    caches = [path for path in folders_in(store.path / "scans") if path not in scans]
    if all(record.state == "finished" for record in kept):
        caches += folders_in(store.path / "blocks")

    collected = Collected(runs, len(stages), held=[record.run for record in held])
    for path in (*map(store.runs.file, runs), *stages, *caches):
        collected.bytes += size_of(path)
        if not dry_run:
            remove(path)
    try:
        live = _live_samples(store, kept)
    except DamagedError as error:
        logger.warning("All stored samples were kept, because %s %s.", error.path, error.problem)
        return collected
    for segment_set in store.segment_sets():
        hashes = np.unique(np.concatenate([np.empty(0, HASH), *live[segment_set.path.name]]))
        samples, n_bytes = segment_set.compact(hashes, dry_run=dry_run)
        collected.samples += samples
        collected.bytes += n_bytes
    return collected


def _kept(
    store: Store, quota: Quota, honoured: Collection[HoldReason]
) -> tuple[list[RunRecord], list[RunRecord]]:
    """The runs that their quota keeps, and those that stay only because they are held.

    An unfinished run is kept if it is the newest of its name, so that it can resume.
    """
    records, latest = list(store.runs), store.runs.marked()
    last = {record.name: record for record in reversed(records) if record.state == "finished"}
    holds = {
        hold.run: hold.reason
        for record in last.values()
        for hold in record.holds_at(datetime.now(UTC))
        if hold.reason in honoured
    }
    # Another source under the same name has a history, and a quota, of its own.
    apart = {(each.name, each.source) for each in records if holds.get(each.run) == "source"}
    allowed: dict[object, int | None] = {}
    finished: Counter[object] = Counter()
    kept, held = [], []
    for record in records:
        history = own if (own := (record.name, record.source)) in apart else record.name
        is_newest = history not in allowed
        limit = allowed.setdefault(history, quota(record))
        finished[history] += record.state == "finished"
        within = limit is None or (record.state == "finished" and finished[history] <= limit)
        if within or is_newest or record.run == latest:
            kept.append(record)
        elif record.run in holds:
            held.append(record)
    return kept, held


def _labels_of_fit(store: Store, record: RunRecord) -> Iterator[Location]:
    """The catalog behind a supervised fit that was kept, which later labels are compared with."""
    if record.update and (key := record.stage_keys.get((NeighborsView.stage, None))):
        with suppress(DamagedError):
            for catalog in NeighborsView.at(store, key).inputs.get(CatalogView.stage, ()):
                if not (group := store.stage(CatalogView.stage, catalog)).damage():
                    yield group.path


def _live_samples(store: Store, runs: list[RunRecord]) -> dict[str, list[Array]]:
    """The hashes that these runs refer to, by family."""
    live = defaultdict(list)
    for record in runs:
        for step in (each for each in record.stages if each.name in STAGES):
            view = STAGES[step.name].view.at(store, step.key)
            for family, hashes in view.vectors_in_use(record).items():
                live[family].append(hashes)
    return live
