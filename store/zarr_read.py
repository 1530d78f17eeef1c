"""Decoding an array with the Zarr library, from chunks that the caller has checked."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np
import zarr
from zarr.abc.store import (
    ByteRequest,
    OffsetByteRequest,
    RangeByteRequest,
    Store,
    SuffixByteRequest,
)
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import StorePath

from anlle.lle_ops.blocks.rows import Array


def read_array(read: Callable[[str], bytes], name: str, layout: Any, rows: slice | int) -> Array:
    """`rows` of the array with this Zarr metadata. `read` gives a file of the array's group."""
    return np.asarray(zarr.Array.from_dict(StorePath(_CheckedStore(read), name), layout)[rows])


class _CheckedStore(Store):
    """Hands Zarr a chunk only as the manifest describes it, and never says "no such chunk".

    It knows no folder, so no way of reading that Zarr adds can get round `read`.
    """

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, read: Callable[[str], bytes]) -> None:
        super().__init__(read_only=True)
        self._read = read

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        return prototype.buffer.from_bytes(_part(self._read(key), byte_range))

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError("This store only reads chunks.")

    exists = set = delete = list = list_prefix = list_dir = _refuse


def _part(content: bytes, request: ByteRequest | None) -> bytes:
    match request:
        case None:
            return content
        case RangeByteRequest(start, end):
            return content[start:end]
        case OffsetByteRequest(offset):
            return content[offset:]
        case SuffixByteRequest(suffix):
            return content[max(len(content) - suffix, 0) :]
    raise NotImplementedError(f"This store does not know {request}.")
