"""Decoding an array with the Zarr library, from chunks that the caller has checked."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype, default_buffer_prototype
from zarr.storage import LocalStore, StorePath

from anlle.lle_ops.blocks.rows import Array


def read_array(
    folder: Path, read: Callable[[str], bytes], name: str, layout: Any, rows: slice | int
) -> Array:
    """`rows` of the array with this Zarr metadata. `read` gives a file of the group in `folder`."""
    return np.asarray(
        zarr.Array.from_dict(StorePath(_CheckedStore(folder, read), name), layout)[rows]
    )


class _CheckedStore(LocalStore):
    """Hands Zarr a chunk only as the manifest describes it, and never says "no such chunk"."""

    def __init__(self, folder: Path, read: Callable[[str], bytes]) -> None:
        super().__init__(folder, read_only=True)
        self._read = read

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer:
        return (prototype or default_buffer_prototype()).buffer.from_bytes(self._read(key))
