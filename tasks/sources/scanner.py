"""Reading a source into segments, unless it is as it was last time."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from anlle.configs.schema import AUTO, BUILTIN, MODEL_WORDS, PIXELS, Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, Spread
from anlle.lle_ops.blocks.samples import HASH, content_hashes, distinct, lookup, require_enough
from anlle.lle_ops.errors import InputError
from anlle.store.files import changed_at, groups_in, remove, storage
from anlle.store.groups import DamagedError, Group, as_bytes
from anlle.store.keys import digest
from anlle.store.locations import Location
from anlle.store.segments import SEGMENT_BYTES, SegmentSet
from anlle.store.store import Store
from anlle.tasks.sources.arrays.source import ArraySource
from anlle.tasks.sources.base import Decider, Scan, Source, without_array_file
from anlle.tasks.sources.description import described
from anlle.tasks.sources.exclusion import without_excluded
from anlle.tasks.sources.images.depth import Range, Span, in_range, range_warnings, spans_of
from anlle.tasks.sources.labels.tidying import with_tidy_labels
from anlle.tasks.sources.limits import require_short_enough
from anlle.tasks.sources.opening import open_source
from anlle.tasks.sources.pictures import (
    are_images,
    compressed,
    keeps_pixels,
    picture_family,
    require_images,
)
from anlle.tasks.sources.roles import with_roles

# Raise this when a reader makes other samples of the same bytes.
_READER_VERSION = 3
# Raise this instead when only what the catalog holds changes. Sources are then scanned again, but
# the file cache stays, so no image is decoded.
_LABELLING_VERSION = 5
_FILE_CACHE = "memo_"
# The group with the file cache of a scan that is under way, and the most work that a kill may cost.
_UNFINISHED, _CHECKPOINT_SECONDS = "unfinished", 60.0
_CATALOG_SETTINGS = {
    "labels",
    "label_column",
    "label_pattern",
    "unlabelled",
    "id_column",
    "max_unreadable",
    "exclude",
    "metadata",
    "part_column",
    "group_column",
    "group_pattern",
}


def scan_folder(store: Store, config: dict[str, Any]) -> Location:
    """Return the folder of a source's scans.

    Configs that differ only in how they label the samples share the folder, and so the file cache.
    """
    unread = {*_CATALOG_SETTINGS, "max_missing", "corrections", "keep_pixels"}
    settings = {key: each for key, each in config["source"].items() if key not in unread}
    is_named = config["features"]["model"] not in (None, *MODEL_WORDS)
    return store.scans(digest(_READER_VERSION, settings, is_named))


@dataclass
class Scanner:
    """Reads a source into the store, and keeps what it found under the source's file times.

    `need_model` is called before the first sample is stored for the built-in model, so that a model
    which cannot be had stops the run before all images are decoded.
    """

    config: Config
    store: Store
    budget: Budget
    spread: Spread | None = None
    need_model: Callable[[], object] = lambda: None
    decider: Decider | None = None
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
        content = self._fingerprint, *(self.decider.fingerprint() if self.decider else ())
        return Group(self.folder / digest(_LABELLING_VERSION, self._mode, settings, *content))

    @cached_property
    def _fingerprint(self) -> object:
        return self.source.fingerprint()

    def is_current(self) -> bool:
        """Whether the source was scanned as it is now, and all its samples are stored."""
        if not self._is_scanned():
            return False
        stored = self.stored(self.current.attrs)

        def is_held() -> bool:
            return bool(stored.holds(self.current.hashes).all())

        try:
            return storage(self.current.path).passes("held", stored.keys, is_held)
        except DamagedError:
            return False

    def keeps_pixels(self, scan: Mapping[str, Any]) -> bool:
        """Whether the samples of a scan with these attributes are stored as they are."""
        return keeps_pixels(self.config, scan["shape"], are_files=scan["are_files"])

    def decided(self, scan: Mapping[str, Any]) -> dict[str, Any]:
        """The config as a run records it, with what a scan with these attributes has decided."""
        config = self.config.model_dump(mode="json")
        config["features"]["model"] = self.config.model_for(scan["shape"])
        config["source"]["keep_pixels"] = self.keeps_pixels(scan)
        return config

    def stored(self, scan: Mapping[str, Any]) -> SegmentSet:
        """The segments that hold the samples of a scan with these attributes, or their pictures."""
        family = scan["family"]
        return self.store.segment_set(family if self.keeps_pixels(scan) else picture_family(family))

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
            damage = self.stored(self.current.attrs).repair()
            if self.is_current():
                return self.current, damage
        sink = _StoringSink(self, self.earlier(), progress)
        scan = self._scan(sink)
        attrs = _summary(scan, sink) | {"mode": self._mode}
        sink.flush()
        variables = {
            "ids": ("entry", scan.ids),
            "labels": ("entry", scan.labels),
            "hashes": ("entry byte", as_bytes(scan.hashes)),
        }
        if scan.parts is not None:
            variables["parts"] = ("entry", scan.parts)
        if scan.sizes is not None:
            variables["sizes"] = ("entry side", scan.sizes)
        if scan.file_hashes is not None:
            variables["file_hashes"] = ("entry byte", as_bytes(scan.file_hashes))
        if scan.groups is not None:
            variables["groups"] = ("entry", scan.groups)
        for number, cells in enumerate(scan.user_columns.values()):
            variables[f"column_{number}"] = ("entry", cells)
        variables |= _cache_variables(scan.file_cache)
        del self.current  # Applying the decisions may have changed their fingerprint.
        self.current = write_group(self.current.path, variables, attrs)
        remove(self.folder / _UNFINISHED)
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
        """Remove the other scans, but for the newest with each of these `catalog` digests.

        A scan for another `features.model` stays too, since another config may be using it.
        """
        spared = {self.current.path}
        if len(paths := groups_in(self.folder)) > 1:
            scans = self.earlier()
            newest = {scan.attrs["catalog"]: scan.path for scan in reversed(scans)}
            spared |= {newest[catalog] for catalog in newest.keys() & catalogs}
            spared |= {
                scan.path for scan in scans if scan.attrs.get("mode", self._mode) != self._mode
            }
        for path in set(paths) - spared:
            remove(path)

    @property
    def _mode(self) -> str:
        """Whether image files are read for their pixels, for a model, or as suits them."""
        model = self.config.features.model
        return "pixels" if self.config.asks_for_pixels else "auto" if model == AUTO else "model"

    def _scan(self, sink: "_StoringSink") -> Scan:
        settings, scan = self.config.source, self.source.scan(sink)
        scan = scan.warning(*range_warnings(scan.spans or sink.spans, settings.range))
        if not sink.form["are_files"]:  # Files are left out before they are opened.
            scan = without_excluded(scan, settings)
        scan = with_roles(with_tidy_labels(scan, settings), settings)
        if self.decider:
            scan = self.decider.applied_to(scan, writes=sink.writes)
        if settings.dataset or not isinstance(self.source, ArraySource):
            scan = scan.warning(*without_array_file(settings))
        return scan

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
        **sink.form,
        "samples": digest(sink.form["family"], samples),
        "catalog": digest(
            scan.ids.tolist(),
            scan.labels.tolist(),
            scan.hashes,
            skipped,
            scan.warnings,
            scan.columns,
            *([] if scan.parts is None else [scan.parts.tolist()]),
            *([scan.corrections] if scan.corrections else []),
            *([] if scan.sizes is None else [scan.sizes, scan.file_hashes]),
            *([] if scan.groups is None else [{"groups": scan.groups.tolist()}]),
            *([{"other_parts": scan.other_parts}] if scan.other_parts else []),
        ),
        "user_columns": list(scan.user_columns),
        "metadata": digest([[n, digest(c.tolist())] for n, c in scan.user_columns.items()]),
        "read_as": described(scan, sink.form["shape"]),
        "skipped": skipped,
        "warnings": scan.warnings,
        "columns": scan.columns,
        "corrections": scan.corrections,
        "other_parts": scan.other_parts,
        "provisional": scan.provisional,
    }


def _cache_variables(file_cache: dict[str, Array]) -> dict[str, tuple[str, Array]]:
    return {
        _FILE_CACHE + name: (" ".join(["file", name][: values.ndim]), values)
        for name, values in file_cache.items()
    }


def _cached_in(scan: Group) -> set[str]:
    return {name for name in scan if name.startswith(_FILE_CACHE)}


@dataclass
class _StoringSink:
    """Collects the samples that the store lacks, and writes them a segment at a time.

    `form` holds the scan's attributes that describe the samples, once the source has told them.
    `spans` are those of an array of 16 bits that a model is to see.
    """

    scanner: Scanner
    earlier: list[Group]
    report: Callable[[int, int], None]
    writes: bool = True
    form: dict[str, Any] = field(default_factory=dict)
    damage: list[DamagedError] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    _range: Range | None = None
    _held: Array = field(default_factory=lambda: np.empty(0, HASH))
    _pending: list[tuple[Array, Array]] = field(default_factory=list)
    _saved_at: float = field(default_factory=time.monotonic)
    _lacks_model: bool = False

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

    def begin(
        self, shape: tuple[int, ...], dtype: np.dtype[np.generic], *, are_files: bool = False
    ) -> None:
        require_short_enough(math.prod(shape))
        if (model := self.scanner.config.model_for(shape)) != PIXELS:
            require_images(shape)
        self._range = self.scanner.config.source.range if are_images(shape) else None
        if self._range:
            dtype = np.dtype(np.uint8)
        family = f"{dtype.name}-{'x'.join(map(str, shape))}"
        self.form = {"family": family, "shape": list(shape), "are_files": are_files}
        self._lacks_model = model == BUILTIN
        if self.writes:
            self.damage = self.scanner.stored(self.form).repair()
        try:
            self._held = self.scanner.stored(self.form).hashes()
        except DamagedError:
            if self.writes:
                raise

    def holds(self, hashes: Array) -> Array:
        return lookup(self._held, hashes) >= 0

    def add(self, samples: Array, describe: Callable[[int], str]) -> Array:
        samples = in_range(samples, self._range)
        is_shown = self.scanner.config.model_for(samples.shape[1:]) != PIXELS
        if is_shown and samples.dtype.name == "uint16":
            self.spans += spans_of(samples)
        hashes = content_hashes(samples, describe)
        new = ~self.holds(hashes)
        if self.writes and new.any():
            if self._lacks_model:
                self.scanner.need_model()
                self._lacks_model = False
            values = samples[new].astype(samples.dtype.name, copy=False)
            is_kept = self.scanner.keeps_pixels(self.form)
            self._pending.append((hashes[new], values if is_kept else compressed(values)))
            waiting = sum(values.nbytes for _, values in self._pending)
            if waiting >= min(SEGMENT_BYTES, self.budget.memory // 16):
                self.flush()
        return hashes

    def progress(self, done: int, total: int) -> None:
        self.report(done, total)

    def checkpoint(self, file_cache: Callable[[], dict[str, Array]]) -> None:
        from anlle.store.zarr_io import write_group

        if self.writes and time.monotonic() - self._saved_at >= _CHECKPOINT_SECONDS:
            self.flush()
            variables = _cache_variables(file_cache())
            write_group(self.scanner.folder / _UNFINISHED, variables, {"catalog": ""})
            self._saved_at = time.monotonic()

    def flush(self) -> None:
        if self._pending:
            hashes, values = map(np.concatenate, zip(*self._pending, strict=True))
            self._pending.clear()
            segment = self.scanner.stored(self.form).add(hashes, values)
            self.scanner.store.link_groups(segment.path)
            self._held = np.sort(np.concatenate([self._held, segment.hashes]), kind="stable")
