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
from anlle.lle_ops.wording import counted
from anlle.store.locations import Location
from anlle.store.records import Skipped
from anlle.tasks.sources.base import TEXT, AmbiguousError, Fetched, SampleSink, Scan
from anlle.tasks.sources.exclusion import Exclusion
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
from anlle.tasks.sources.images.files import File, Files, Report
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.masks import masks_among
from anlle.tasks.sources.images.naming import natural_order
from anlle.tasks.sources.images.survey import Survey
from anlle.tasks.sources.labels.source import labels_stamp, relabelled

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
        settings, exclusion = self.config.source, Exclusion(self.config.source)
        collection = Collection(self.path, self.files, settings, self.packed)
        files = _Kept(self.files if self.labelling else collection, exclusion)
        known = Known.from_arrays(sink.file_cache)
        survey = Survey(files, known, sink.budget, settings.range, sink.spread)
        survey.take_stock(lambda done, total: sink.progress(done, 2 * total))
        # Of two files with one name the later counts, as it would when unpacking.
        latest = dict(zip(survey.ids, survey.contents, strict=True))
        exclusion.require_some(len(latest))
        if not latest:
            raise collection.without_images()
        masks = self._masks(latest)
        names = [id_ for id_ in latest if id_ not in masks]
        ids = [names[row] for row in natural_order(names)]
        contents = [latest[id_] for id_ in ids]
        self._require_readable(ids, contents)
        # This comes before the decoding, so that a question about the labels does not wait for it.
        scan = self._labelled((self.labelling or collection.labelling)(ids), ids)
        scan = relabelled(scan, settings, are_files=True, left_out=exclusion.left_out | masks)
        if masks:
            note = f"{counted(len(masks), 'mask')} left out, such as {min(masks)}"
            scan = scan.noting(f"{note} (source.exclude = [] keeps them)")

        form = common_form(contents, self.config)
        sink.begin(form.shape, np.dtype(np.uint8), are_files=True)
        if survey.known.form not in (form, NO_FORM):
            logger.warning("Most images in %s have changed in size or colour.", self.path)
        known.recall(survey.contents, form)
        _add_missing(survey, contents, form, sink)
        skipped = self._require_readable(ids, contents)
        if len(latest) < len(survey.ids):
            repeated = (id_ for id_, count in Counter(survey.ids).items() if count > 1)
            skipped += [Skipped(id=id_, reason=_SUPERSEDED) for id_ in repeated]

        scan = exclusion.told_in(scan).noting(*pages_left_out(contents))
        if any(file.reason == NEEDS_HEIC for file in skipped):
            scan = scan.warning(_HEIC_ADVICE)
        scan = replace(
            scan,
            hashes=_hashes(contents),
            file_hashes=np.array([content.digest for content in contents], HASH),
            skipped=skipped,
            file_cache=cache_arrays(survey.stamps, survey.contents, form),
            spans=[content.span for content in contents if not content.problem],
            provisional=any(content.may_pass for content in contents),
            sizes=np.array([content.form[:2] for content in contents], np.int32),
            read_as=replace(scan.read_as, notes=(_in_words(form), *scan.read_as.notes)),
        )
        return scan.subset(np.array([not content.problem for content in contents]))

    def read_files(self, ids: Iterable[str]) -> Iterator[tuple[str, Fetched]]:
        return fetched_by_id(self.files, ids)

    def _masks(self, contents: dict[str, Content]) -> set[str]:
        if (exclude := self.config.source.exclude) == ():
            return set()
        forms = {id_: content.form for id_, content in contents.items()}
        return masks_among(forms, may_ask=exclude is None)

    def _labelled(self, own: Labelling, ids: list[str]) -> Scan:
        """A scan of these ids that lacks only their samples.

        `ids` includes the unreadable images, so that these change neither labels nor warnings.
        """
        if own.doubt and self.config.source.guesses_labels:
            raise AmbiguousError(own.doubt)
        return Scan(
            np.array(ids, TEXT),
            np.array(own.labels, TEXT),
            np.zeros(len(ids), HASH),
            warnings=own.warnings,
            parts=np.array(own.parts, TEXT),
            other_parts=own.other_parts,
            read_as=own.read_as,
            user_columns=own.user_columns,
        )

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


@dataclass(frozen=True)
class _Kept:
    """The `files` that `source.exclude` does not name. The others are never opened."""

    files: Files
    exclusion: Exclusion

    def walk(self, report: Report) -> Iterator[File]:
        return (file for file in self.files.walk(report) if self.exclusion.keeps(file.id))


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
