"""Reading image files in two steps: what is there, and then the samples that the store lacks.

The form of the samples depends on all the images, so none can be stored during the first
step. What that step has read waits in memory while there is room, and is otherwise read again.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import HASH
from anlle.tasks.sources.images.depth import Range
from anlle.tasks.sources.images.file_cache import Content, Form, Known
from anlle.tasks.sources.images.files import File, Files, Report, UnreadableError

# What Python needs to keep one more array in a dictionary.
_OVERHEAD_BYTES = 300


@dataclass
class Survey:
    """One reading of a source's image files.

    `ids`, `stamps` and `contents` have a row for each file, in the order of the walk.
    """

    files: Files
    known: Known
    budget: Budget
    range: Range | None = None
    ids: list[str] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)
    contents: list[Content] = field(default_factory=list)
    _kept: dict[Content, Array | bytes] = field(default_factory=dict)
    _kept_bytes: int = 0

    def take_stock(self, report: Report) -> None:
        """Open only files with a new stamp, and look only into those with new bytes."""
        for file in self.files.walk(report):
            self.ids.append(file.id)
            self.stamps.append(file.stamp)
            self.contents.append(self.known.by_stamp.get(file.stamp) or self._identify(file))

    def decode(self, wanted: Iterable[Content], form: Form) -> Iterator[tuple[Content, Array]]:
        """The samples, in any order. A content that gives none has its `problem` set instead."""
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

    def _identify(self, file: File) -> Content:
        content = Content()
        try:
            data = file.read()
            # Without trailing zeros, as NumPy gives it back.
            content.digest = sha256(data).digest()[: HASH.itemsize].rstrip(b"\0")
            if (twin := self.known.by_digest.setdefault(content.digest, content)) is not content:
                return twin
            self._look_into(data, content)
        except UnreadableError as error:
            content.fail(error)
        return content

    def _look_into(self, data: bytes, content: Content) -> None:
        from anlle.tasks.sources.images.decoding import Picture

        picture = Picture(data, self.range)
        # A small image is decoded at once: that costs less than opening it a second time.
        kept = picture.pixels() if picture.is_small else data
        content.span = picture.span
        height, width = (0, 0) if isinstance(kept, bytes) else kept.shape[:2]
        content.form = Form(height, width, channels=1 if picture.is_grey else 3)
        self._kept_bytes += _OVERHEAD_BYTES + (
            kept.nbytes if isinstance(kept, np.ndarray) else len(kept)
        )
        if self._kept_bytes <= self.budget.memory // 8:
            self._kept[content] = kept

    def _fetch(self, wanted: Iterable[Content]) -> Iterator[tuple[Content, Array | bytes]]:
        missing = set()
        for content in wanted:
            if content in self._kept:
                yield content, self._kept.pop(content)
            else:
                missing.add(content)
        self._kept.clear()
        if not missing:
            return
        for file, content in zip(self.files.walk(lambda *_: None), self.contents, strict=False):
            if content in missing:
                missing.remove(content)
                try:
                    yield content, file.read()
                except UnreadableError as error:
                    content.fail(error)
