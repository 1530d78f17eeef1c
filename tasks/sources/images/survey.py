"""Reading image files in two steps: what is there, and then the samples that the store lacks.

The form of the samples depends on all the images, so none can be stored during the first
step. What that step has read waits in memory while there is room, and is otherwise read again.
With Dask's workers, both steps are their jobs.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from math import prod

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, Spread
from anlle.lle_ops.blocks.samples import HASH
from anlle.tasks.sources.base import Fetched, UnreadableError
from anlle.tasks.sources.images.depth import NO_SPAN, Range, Span
from anlle.tasks.sources.images.fetching import fetched, portable_batches
from anlle.tasks.sources.images.file_cache import Content, Form, Known
from anlle.tasks.sources.images.files import File, Files, Report

# What Python needs to keep one more array in a dictionary.
_OVERHEAD_BYTES = 300
_NOT_YET = Content()

# A file's row in the walk, its content, and its pixels or bytes if they are worth keeping.
_Look = tuple[int, Content, Array | bytes | None]
_Batch = list[tuple[int, File | Fetched]]


@dataclass
class Survey:
    """One reading of a source's image files.

    `ids`, `stamps` and `contents` have a row for each file, in the order of the walk.
    """

    files: Files
    known: Known
    budget: Budget
    range: Range | None = None
    spread: Spread | None = None
    ids: list[str] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)
    contents: list[Content] = field(default_factory=list)
    _kept: dict[Content, Array | bytes] = field(default_factory=dict)
    _kept_bytes: int = 0

    def take_stock(self, report: Report) -> None:
        """Fill `ids`, `stamps` and `contents`, reading only files whose stamp is new."""
        new = self._new_files(report)
        if self.spread:
            tasks = (partial(_look_at_all, batch, self.range) for batch in portable_batches(new))
            looks = (look for batch in self.spread(tasks) for look in batch)
        else:
            looks = (_look_at(*each, self.range, self.known.by_digest) for each in fetched(new))
        for row, content, kept in looks:
            is_read = bool(content.digest)
            known = self.known.by_digest.setdefault(content.digest, content) if is_read else content
            self.contents[row] = known
            if kept is not None and known is content:
                self._keep(content, kept)

    def decode(self, wanted: Iterable[Content], form: Form) -> Iterator[tuple[Content, Array]]:
        """The samples, in any order. A content that gives none has its `problem` set instead."""
        if self.spread is None:
            return self._decode_here(wanted, form)
        return self._decode_on_workers(self.spread, wanted, form)

    def _decode_on_workers(
        self, spread: Spread, wanted: Iterable[Content], form: Form
    ) -> Iterator[tuple[Content, Array]]:
        from anlle.tasks.sources.images.decoding import reshaped

        kept, missing = self._take_kept(wanted)
        for content, pixels in kept:
            assert not isinstance(pixels, bytes), "workers send no file back"
            yield content, reshaped(pixels, form)
        most = self.budget.job_memory // (8 * prod(form))
        batches = portable_batches(self._files_of(missing), most)
        for decoded in spread(partial(_decode_all, each, self.range, form) for each in batches):
            for row, sample, span in decoded:
                if isinstance(sample, UnreadableError):
                    self.contents[row].fail(sample)
                else:
                    self.contents[row].span = span
                    yield self.contents[row], sample

    def _decode_here(
        self, wanted: Iterable[Content], form: Form
    ) -> Iterator[tuple[Content, Array]]:
        from anlle.tasks.sources.images.decoding import Picture, reshaped

        running: deque[tuple[Content, Future[Array], int]] = deque()

        def pixels(content: Content, picture: Picture) -> Array:
            sample = picture.pixels(form)
            content.span = picture.span
            return sample

        def finish_oldest() -> Iterator[tuple[Content, Array]]:
            content, future, _ = running.popleft()
            try:
                yield content, future.result()
            except UnreadableError as error:
                content.fail(error)

        def has_room(memory: int) -> bool:
            taken = sum(each for _, _, each in running)
            few = len(running) < 2 * self.budget.workers
            return few and taken + memory <= self.budget.memory // 4

        with ThreadPoolExecutor(self.budget.workers) as pool:
            for content, data in self._fetch(wanted):
                if not isinstance(data, bytes):
                    yield content, reshaped(data, form)
                    continue
                try:
                    picture = Picture(data, self.range)
                    if picture.is_small:  # Nearly all Python: threads would only fight.
                        yield content, pixels(content, picture)
                        continue
                    memory = picture.draft(form)
                except UnreadableError as error:
                    content.fail(error)
                    continue
                while running and not has_room(memory):
                    yield from finish_oldest()
                running.append((content, pool.submit(pixels, content, picture), memory))
            while running:
                yield from finish_oldest()

    def _new_files(self, report: Report) -> Iterator[tuple[int, File]]:
        for row, file in enumerate(self.files.walk(report)):
            self.ids.append(file.id)
            self.stamps.append(file.stamp)
            self.contents.append((known := self.known.by_stamp.get(file.stamp)) or _NOT_YET)
            if not known:
                yield row, file

    def _keep(self, content: Content, kept: Array | bytes) -> None:
        self._kept_bytes += _OVERHEAD_BYTES + (
            len(kept) if isinstance(kept, bytes) else kept.nbytes
        )
        if self._kept_bytes <= self.budget.memory // 8:
            self._kept[content] = kept

    def _take_kept(
        self, wanted: Iterable[Content]
    ) -> tuple[Iterator[tuple[Content, Array | bytes]], set[Content]]:
        """What waits in memory, let go of as it is taken, and the contents that do not."""
        wanted, kept = list(wanted), self._kept
        self._kept, missing = {}, {content for content in wanted if content not in kept}
        return ((each, kept.pop(each)) for each in wanted if each in kept), missing

    def _fetch(self, wanted: Iterable[Content]) -> Iterator[tuple[Content, Array | bytes]]:
        kept, missing = self._take_kept(wanted)
        yield from kept
        for row, data in fetched(self._files_of(missing)):
            if isinstance(data, UnreadableError):
                self.contents[row].fail(data)
            else:
                yield self.contents[row], data

    def _files_of(self, contents: set[Content]) -> Iterator[tuple[int, File]]:
        """One file for each of these contents, with its row in the walk. Empties `contents`."""
        files = self.files.walk(lambda *_: None) if contents else ()
        for row, (file, content) in enumerate(zip(files, self.contents, strict=False)):
            if content in contents:
                contents.remove(content)
                yield row, file


def _look_at(
    row: int, data: Fetched, range_: Range | None, known: Mapping[bytes, Content]
) -> _Look:
    content = Content()
    try:
        if isinstance(data, UnreadableError):
            raise data
        # Without trailing zeros, as NumPy gives it back.
        content.digest = sha256(data).digest()[: HASH.itemsize].rstrip(b"\0")
        return row, content, None if content.digest in known else _look_into(data, content, range_)
    except UnreadableError as error:
        content.fail(error)
        return row, content, None


def _look_into(data: bytes, content: Content, range_: Range | None) -> Array | bytes:
    from anlle.tasks.sources.images.decoding import Picture

    picture = Picture(data, range_)
    if not picture.is_small:
        content.form, content.n_pages = picture.own_form(), picture.n_pages
        return data
    # A small image is decoded at once: that costs less than opening it a second time.
    pixels = picture.pixels()
    content.span = picture.span
    content.form = Form(pixels.shape[0], pixels.shape[1], channels=1 if picture.is_grey else 3)
    return pixels


def _look_at_all(batch: _Batch, range_: Range | None) -> list[_Look]:
    looks = (_look_at(*each, range_, {}) for each in fetched(batch))
    return [(row, own, None if isinstance(kept, bytes) else kept) for row, own, kept in looks]


def _decode_all(
    batch: _Batch, range_: Range | None, form: Form
) -> list[tuple[int, Array | UnreadableError, Span]]:
    from anlle.tasks.sources.images.decoding import Picture

    def decoded(data: Fetched) -> tuple[Array | UnreadableError, Span]:
        try:
            if isinstance(data, UnreadableError):
                raise data
            (picture := Picture(data, range_)).draft(form)
            return picture.pixels(form), picture.span
        except UnreadableError as error:
            return error, NO_SPAN

    return [(row, *decoded(data)) for row, data in fetched(batch)]
