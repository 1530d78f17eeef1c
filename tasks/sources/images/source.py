"""A source of image files, wherever they lie."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import InputError
from anlle.store.locations import Location
from anlle.store.records import Skipped
from anlle.tasks.sources.base import TEXT, Fetched, SampleSink, Scan
from anlle.tasks.sources.images.collection import Collection
from anlle.tasks.sources.images.fetching import fetched_by_id
from anlle.tasks.sources.images.file_cache import (
    NEEDS_HEIC,
    NO_FORM,
    Content,
    Form,
    Known,
    cache_arrays,
    common_form,
    pages_left_out,
    reads_heic,
)
from anlle.tasks.sources.images.files import Files
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.naming import natural_order
from anlle.tasks.sources.images.survey import Survey
from anlle.tasks.sources.labels.source import labels_from_table, labels_stamp

logger = logging.getLogger(__name__)

_HEIC_ADVICE = "To read HEIC images, install the 'heic' extra, or: pip install pillow-heif"
_SUPERSEDED = "a later file has the same name"
_MOST_BATCH_ROWS = 256


@dataclass(frozen=True)
class ImageSource:
    """A source with an input for each image file. `packed` says that they are in an archive.

    `version` gives a value that changes whenever the files may have. `labelling` is called after
    the walk, with the ids in order. Without it, the folders give the labels.
    """

    path: Location
    version: Callable[[], object]
    files: Files
    config: Config
    packed: bool = False
    labelling: Callable[[list[str]], Labelling] | None = None

    def fingerprint(self) -> object:
        return [self.version(), labels_stamp(self.config.source), reads_heic()]

    def scan(self, sink: SampleSink) -> Scan:
        collection = Collection(self.path, self.files, self.config.source, self.packed)
        files = self.files if self.labelling else collection
        known = Known.from_arrays(sink.file_cache)
        survey = Survey(files, known, sink.budget, self.config.source.range, sink.spread)
        survey.take_stock(lambda done, total: sink.progress(done, 2 * total))
        # Of two files with one name the later counts, as it would when unpacking.
        latest = dict(zip(survey.ids, survey.contents, strict=True))
        names = list(latest)
        ids = [names[row] for row in natural_order(names)]
        contents = [latest[id_] for id_ in ids]
        if not ids:
            raise collection.without_images()
        self._require_readable(ids, contents)

        form = common_form(contents, self.config)
        sink.begin(form.shape, np.dtype(np.uint8), are_files=True)
        if survey.known.form not in (form, NO_FORM):
            logger.warning("Most images in %s have changed in size or colour.", self.path)
        known.recall(survey.contents, form)
        _add_missing(survey, contents, form, sink)
        skipped = self._require_readable(ids, contents)
        if len(ids) < len(survey.ids):
            repeated = (id_ for id_, count in Counter(survey.ids).items() if count > 1)
            skipped += [Skipped(id=id_, reason=_SUPERSEDED) for id_ in repeated]

        usable = np.array([not content.problem for content in contents])
        labelling = self._relabelled((self.labelling or collection.labelling)(ids), ids)
        notes = (_in_words(form), *pages_left_out(contents), *labelling.read_as.notes)
        warnings = list(labelling.warnings)
        if any(file.reason == NEEDS_HEIC for file in skipped):
            warnings.append(_HEIC_ADVICE)
        return Scan(
            np.array(ids, TEXT)[usable],
            np.array(labelling.labels, TEXT)[usable],
            _hashes(contents)[usable],
            skipped,
            warnings,
            file_cache=cache_arrays(survey.stamps, survey.contents, form),
            spans=[content.span for content in contents if not content.problem],
            provisional=any(content.may_pass for content in contents),
            parts=np.array(labelling.parts, TEXT)[usable],
            sizes=np.array([content.form[:2] for content in contents], np.int32)[usable],
            read_as=replace(labelling.read_as, notes=notes),
        )

    def read_files(self, ids: Iterable[str]) -> Iterator[tuple[str, Fetched]]:
        return fetched_by_id(self.files, ids)

    def _relabelled(self, own: Labelling, ids: list[str]) -> Labelling:
        """The labels that `source.labels` asks for.

        `ids` includes the unreadable images, so that these change neither labels nor warnings.
        """
        settings = self.config.source
        if settings.has_own_labels:
            return own
        labels, read_as, warnings = labels_from_table(settings, np.array(ids, TEXT), own.read_as)
        return Labelling(labels.astype(TEXT).tolist(), own.parts, read_as, own.warnings + warnings)

    def _require_readable(self, ids: list[str], contents: list[Content]) -> list[Skipped]:
        """The files to skip, unless they are too many."""
        pairs = zip(ids, contents, strict=True)
        bad = [Skipped(id=id_, reason=content.problem) for id_, content in pairs if content.problem]
        share = self.config.source.max_unreadable
        if len(bad) < len(ids) and len(bad) / len(ids) <= share:
            return bad
        reason = Counter(file.reason for file in bad).most_common(1)[0][0]
        example = next(file.id for file in bad if file.reason == reason)
        advice = _HEIC_ADVICE if reason == NEEDS_HEIC else "Mend or remove what cannot be read."
        if len(ids) == 1:
            raise InputError(f"Cannot read {example}, the only image: {reason}. {advice}")
        raise InputError(
            f"{len(bad):,} of the {len(ids):,} images in {self.path} cannot be read, and "
            f"source.max_unreadable allows {100 * share:g}%. One is {example}: {reason}. {advice}"
        )


def _add_missing(survey: Survey, contents: list[Content], form: Form, sink: SampleSink) -> None:
    """Decode the samples that `sink` lacks, pass them to it, and set each `Content.sample`."""
    lacking = compress(contents, ~sink.holds(_hashes(contents)))
    wanted = dict.fromkeys(content for content in lacking if not content.problem)
    if not wanted:
        return
    batch_rows = min(max(sink.budget.memory // (32 * math.prod(form)), 1), _MOST_BATCH_ROWS)
    decoded, done = survey.decode(wanted, form), 0
    while batch := dict(islice(decoded, batch_rows)):
        hashes = sink.add(np.stack(list(batch.values())), "Image {}".format)
        for content, sample in zip(batch, hashes.tolist(), strict=True):
            content.sample = sample
        done += len(batch)
        sink.progress(len(wanted) + done, 2 * len(wanted))
        sink.checkpoint(lambda: cache_arrays(survey.stamps, survey.contents, form))


def _in_words(form: Form) -> str:
    colour = "grey" if form.channels == 1 else "RGB"
    return f"read at {form.height} x {form.width} (source.size) in {colour} (source.color)"


def _hashes(contents: list[Content]) -> Array:
    return np.array([content.sample for content in contents], HASH)
