"""Getting image files' bytes: by id, ahead of need from a bucket, or for another process."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from anlle.store.locations import BucketPath
from anlle.store.s3 import CONNECTIONS, ArchivedError
from anlle.tasks.sources.base import Fetched, UnreadableError
from anlle.tasks.sources.images.files import File, Files

_BATCH_FILES, _BATCH_BYTES, _BYTES_AHEAD = 128, 1 << 23, 1 << 25


@dataclass(slots=True)
class BucketFile:
    """An image file in a bucket, which any process can read at any time."""

    id: str
    stamp: str
    path: BucketPath
    size: int
    etag: str

    def read(self) -> bytes:
        try:
            return self.path.read_bytes(self.etag)
        except FileNotFoundError:
            raise UnreadableError(
                "it changed while the folder was being read", may_pass=True
            ) from None
        except ArchivedError:
            raise UnreadableError("it is archived, and must be restored", may_pass=True) from None


def fetched_by_id(files: Files, ids: Iterable[str]) -> Iterator[tuple[str, Fetched]]:
    """`Source.read_files`, for these files.

    Of two files with one name the later counts, as in a scan, so a first walk finds their rows.
    """
    wanted = set(ids)
    walk = enumerate(files.walk(lambda *_: None))
    row_of = {file.id: row for row, file in walk if file.id in wanted}
    for id_ in sorted(wanted - row_of.keys()):
        yield id_, UnreadableError("the source holds no such file")
    if id_at := {row: id_ for id_, row in row_of.items()}:
        walk = enumerate(files.walk(lambda *_: None))
        for row, content in fetched((row, file) for row, file in walk if row in id_at):
            yield id_at[row], content


def fetched(files: Iterable[tuple[int, File | Fetched]]) -> Iterator[tuple[int, Fetched]]:
    """Each numbered file's bytes, in any order."""
    ahead: deque[tuple[int, Future[Fetched], int]] = deque()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for row, file in files:
            if not isinstance(file, BucketFile):
                yield row, bytes_of(file)
                continue
            ahead.append((row, pool.submit(bytes_of, file), file.size))
            while len(ahead) > 2 * CONNECTIONS or sum(each[2] for each in ahead) > _BYTES_AHEAD:
                oldest, future, _ = ahead.popleft()
                yield oldest, future.result()
        for row, future, _ in ahead:
            yield row, future.result()


def portable_batches(
    files: Iterable[tuple[int, File]], most: int = _BATCH_FILES
) -> Iterator[list[tuple[int, File | Fetched]]]:
    """Batches for `fetched` in another process, which may not see this machine's disks."""
    batch: list[tuple[int, File | Fetched]] = []
    size = 0
    for row, file in files:
        if isinstance(file, BucketFile):
            batch.append((row, file))
            size += file.size
        else:
            batch.append((row, content := bytes_of(file)))
            size += len(content) if isinstance(content, bytes) else 0
        if len(batch) >= min(most, _BATCH_FILES) or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def bytes_of(file: File | Fetched) -> Fetched:
    try:
        return file if isinstance(file, Fetched) else file.read()
    except UnreadableError as error:
        return error
