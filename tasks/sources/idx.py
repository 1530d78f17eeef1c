"""The IDX format of MNIST and its relatives, gzipped or not."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.rows import Array

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path) -> Array:
    """Two zero bytes, a type code, the number of axes, their lengths, and big-endian values."""
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged or cut short: {error}") from None
    if len(content) < 4 or any(content[:2]) or content[2] not in _DTYPES or not content[3]:
        raise InputError(f"{path} is not an IDX file.")
    dtype, start = np.dtype(_DTYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if len(content) != (expected := start + math.prod(shape) * dtype.itemsize):
        raise InputError(f"{path} holds {len(content):,} bytes, but its header says {expected:,}.")
    values = np.frombuffer(content, dtype, offset=start).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)
