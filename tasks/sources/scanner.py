"""Reading a source into segments, unless it is as it was last time."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, Spread
from anlle.lle_ops.blocks.samples import HASH, content_hashes, distinct, lookup, require_enough
from anlle.lle_ops.errors import InputError
from anlle.store.files import changed_at, groups_in, remove, storage
from anlle.store.groups import DamagedError, Group, as_bytes
from anlle.store.keys import digest
from anlle.store.locations import Location
from anlle.store.segments import SEGMENT_BYTES
from anlle.store.store import Store
from anlle.tasks.sources.arrays.source import ArraySource
from anlle.tasks.sources.base import Scan, Source, without_array_file
from anlle.tasks.sources.description import described
from anlle.tasks.sources.labels.corrections import corrected, corrections_stamp
from anlle.tasks.sources.labels.tidying import with_tidy_labels
from anlle.tasks.sources.limits import require_short_enough
from anlle.tasks.sources.opening import open_source

# Raise this when a reader makes other samples of the same bytes.
_READER_VERSION = 2
# Raise this instead when only ids or labels change. Sources are then scanned again, but the file
# cache stays, so no image is decoded.
_LABELLING_VERSION = 1
_FILE_CACHE = "memo_"
_CATALOG_SETTINGS = {
    "labels",
    "label_column",
    "label_pattern",
    "unlabelled",
    "id_column",
    "max_unreadable",
}


def scan_folder(store: Store, config: dict[str, Any]) -> Location:
    """Return the folder of a source's scans.

    Configs that differ only in how they label the samples share the folder, and so the file cache.
    """
    unread = {*_CATALOG_SETTINGS, "max_missing", "corrections", "keep_pixels"}
    settings = {key: each for key, each in config["source"].items() if key not in unread}
    return store.scans(digest(_READER_VERSION, settings, config["features"]["model"] is not None))


@dataclass
class Scanner:
    """Reads a source into the store, and keeps what it found under the source's file times.

    With `source.keep_pixels = false`, an image need not be stored or read again once the store has
    its model's vector and its thumbnail. Given the family of the pixels, `stand_ins` returns the
    families of those vectors and thumbnails; otherwise it returns none.
    """

    config: Config
    store: Store
    budget: Budget
    stand_ins: Callable[[str], list[str]] = lambda family: []
    spread: Spread | None = None
    _previewed: Array | None = None

    @cached_property
    def source(self) -> Source:
        return open_source(self.config)

    @cached_property
    def folder(self) -> Location:
        return scan_folder(self.store, self.config.model_dump(mode="json"))

    @cached_property
    def current(self) -> Group:
        settings = self.config.source.model_dump(mode="json", include=_CATALOG_SETTINGS)
        content = self.source.fingerprint(), *corrections_stamp(self.config.source)
        return Group(self.folder / digest(_LABELLING_VERSION, settings, *content))

    def is_current(self) -> bool:
        """Whether the source was scanned as it is now, and all its samples are stored."""
        if not self._is_scanned():
            return False
        family = self.current.attrs["family"]

        def is_held() -> bool:
            return bool((lookup(self.held(family), self.current.hashes) >= 0).all())

        def segments() -> object:
            return [
                self.store.segment_set(each).keys() for each in (family, *self.stand_ins(family))
            ]

        try:
            return storage(self.current.path).passes("held", segments, is_held)
        except DamagedError:
            return False

    def held(self, family: str) -> Array:
        """Return the sorted hashes of the samples that are stored, and need not be read again."""
        own, *others = (
            self.store.segment_set(each).hashes() for each in (family, *self.stand_ins(family))
        )
        return np.union1d(own, reduce(np.intersect1d, others)) if others else own

    def repair(self, family: str) -> list[DamagedError]:
        families = (family, *self.stand_ins(family))
        return [damage for each in families for damage in self.store.segment_set(each).repair()]

    def hashes(self) -> Array:
        """The content of each input, after `read` or `preview`."""
        return self.current.hashes if self._previewed is None else self._previewed

    def earlier(self) -> list[Group]:
        """The source's stored scans, newest first."""
        scans = sorted(groups_in(self.folder), key=lambda path: -changed_at(path))
        return [scan for scan in map(Group, scans) if not scan.damage()]

    def read(self, progress: Callable[[int, int], None]) -> tuple[Group, list[DamagedError]]:
        """The scan of the source as it is now, and the damage that was mended on the way."""
        from anlle.store.zarr_io import write_group

        damage = []
        if not self.current.damage():
            damage = self.repair(self.current.attrs["family"])
            if self.is_current():
                return self.current, damage
        sink = _StoringSink(self, self.earlier(), progress)
        scan = self._scan(sink)
        attrs = _summary(scan, sink)
        sink.flush()
        variables = {
            "ids": ("entry", scan.ids),
            "labels": ("entry", scan.labels),
            "hashes": ("entry byte", as_bytes(scan.hashes)),
        }
        if scan.parts is not None:
            variables["parts"] = ("entry", scan.parts)
        for name, values in scan.file_cache.items():
            variables[_FILE_CACHE + name] = (" ".join(["file", name][: values.ndim]), values)
        self.current = write_group(self.current.path, variables, attrs)
        return self.current, damage + sink.damage

    def preview(self) -> dict[str, Any]:
        """The attributes that `read` would give, with nothing written."""
        if self._is_scanned():
            return self.current.attrs
        sink = _StoringSink(self, self.earlier(), lambda *_: None, writes=False)
        scan = self._scan(sink)
        self._previewed = scan.hashes
        return _summary(scan, sink)

    def forget_older(self, catalogs: Collection[str]) -> None:
        """Remove the other scans, but for the newest with each of these `catalog` digests."""
        spared = {self.current.path}
        if catalogs:
            newest = {scan.attrs["catalog"]: scan.path for scan in reversed(self.earlier())}
            spared |= {newest[catalog] for catalog in newest.keys() & catalogs}
        for path in groups_in(self.folder):
            if path not in spared:
                remove(path)

    def _scan(self, sink: "_StoringSink") -> Scan:
        scan = with_tidy_labels(self.source.scan(sink), self.config.source)
        scan = corrected(scan, self.config.source)
        if self.config.source.dataset or not isinstance(self.source, ArraySource):
            scan = replace(scan, warnings=scan.warnings + without_array_file(self.config.source))
        has_parts = scan.parts is not None and (scan.parts != "").any()
        return scan if has_parts else replace(scan, parts=None)

    def _is_scanned(self) -> bool:
        return not self.current.damage() and not self.current.attrs["provisional"]


def _summary(scan: Scan, sink: "_StoringSink") -> dict[str, Any]:
    samples = scan.hashes[distinct(scan.hashes)[0]]
    try:
        require_enough(len(scan.hashes), len(samples))
    except InputError as error:  # What was left out may be the cause.
        raise InputError(" ".join([str(error), *scan.warnings])) from None
    skipped = [entry.model_dump() for entry in scan.skipped]
    return {
        "family": sink.family,
        "shape": list(sink.shape),
        "samples": digest(sink.family, samples),
        "catalog": digest(
            scan.ids.tolist(),
            scan.labels.tolist(),
            scan.hashes,
            skipped,
            scan.warnings,
            scan.columns,
            *([] if scan.parts is None else [scan.parts.tolist()]),
            *([scan.corrections] if scan.corrections else []),
        ),
        "read_as": described(scan, sink.shape),
        "skipped": skipped,
        "warnings": scan.warnings,
        "columns": scan.columns,
        "corrections": scan.corrections,
        "provisional": scan.provisional,
    }


def _cached_in(scan: Group) -> set[str]:
    return {name for name in scan if name.startswith(_FILE_CACHE)}


@dataclass
class _StoringSink:
    """Collects the samples that the store lacks, and writes them a segment at a time."""

    scanner: Scanner
    earlier: list[Group]
    report: Callable[[int, int], None]
    writes: bool = True
    family: str = ""
    shape: tuple[int, ...] = ()
    damage: list[DamagedError] = field(default_factory=list)
    _held: Array = field(default_factory=lambda: np.empty(0, HASH))
    _pending: list[tuple[Array, Array]] = field(default_factory=list)

    @property
    def budget(self) -> Budget:
        return self.scanner.budget

    @property
    def spread(self) -> Spread | None:
        return self.scanner.spread

    @cached_property
    def file_cache(self) -> dict[str, Array]:
        """The file caches of all stored scans, so that a file that was away is known again."""
        alike = [scan for scan in self.earlier if scan.keys() >= _cached_in(self.earlier[0])]
        return {
            name.removeprefix(_FILE_CACHE): np.concatenate([scan[name][:] for scan in alike])
            for name in (_cached_in(alike[0]) if alike else ())
        }

    def begin(self, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> None:
        require_short_enough(math.prod(shape))
        self.shape, self.family = shape, f"{dtype.name}-{'x'.join(map(str, shape))}"
        if self.writes:
            self.damage = self.scanner.repair(self.family)
        try:
            self._held = self.scanner.held(self.family)
        except DamagedError:
            if self.writes:
                raise

    def holds(self, hashes: Array) -> Array:
        return lookup(self._held, hashes) >= 0

    def add(self, samples: Array, describe: Callable[[int], str]) -> Array:
        hashes = content_hashes(samples, describe)
        new = ~self.holds(hashes)
        if self.writes and new.any():
            self._pending.append((hashes[new], samples[new].astype(samples.dtype.name, copy=False)))
            waiting = sum(values.nbytes for _, values in self._pending)
            if waiting >= min(SEGMENT_BYTES, self.budget.memory // 16):
                self.flush()
        return hashes

    def progress(self, done: int, total: int) -> None:
        self.report(done, total)

    def flush(self) -> None:
        if self._pending:
            hashes, values = map(np.concatenate, zip(*self._pending, strict=True))
            self._pending.clear()
            segment = self.scanner.store.segment_set(self.family).add(hashes, values)
            self.scanner.store.link_groups(segment.path)
            self._held = np.sort(np.concatenate([self._held, segment.hashes]), kind="stable")
