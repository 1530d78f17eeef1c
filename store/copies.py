"""Local copies of a bucket's files, so that a process fetches each once and reads rows in place.

They lie end to end in a temporary file without a name, which goes with the process, however that
ends.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from threading import Lock
from typing import IO

# Past this size a new file is begun, and the old one goes once nobody reads it.
_MOST_BYTES = 1 << 32


@dataclass(frozen=True)
class Extent:
    """`size` bytes of a local file, from `start`. Others may read it too, so nobody seeks."""

    open: Callable[[], AbstractContextManager[IO[bytes]]]
    start: int
    size: int

    def read(self) -> bytes:
        with self.open() as file:
            return os.pread(file.fileno(), self.size, self.start)


@dataclass
class Copies:
    """This process's copies, by address and checksum, so that none is ever out of date."""

    _extents: dict[tuple[str, str], Extent] = field(default_factory=dict)
    _file: IO[bytes] | None = None
    _lock: Lock = field(default_factory=Lock)

    def get(self, address: str, checksum: str) -> Extent | None:
        return self._extents.get((address, checksum))

    def add(self, address: str, checksum: str, content: bytes) -> Extent:
        with self._lock:
            if self._file is None or self._file.tell() > _MOST_BYTES:
                self._file, self._extents = TemporaryFile(prefix="anlle-"), {}  # noqa: SIM115
            file = self._file
            extent = Extent(lambda: nullcontext(file), file.tell(), len(content))
            file.write(content)
            file.flush()
            self._extents[address, checksum] = extent
            return extent

    def clear(self) -> None:
        self._extents, self._file, self._lock = {}, None, Lock()


COPIES = Copies()
os.register_at_fork(after_in_child=COPIES.clear)
