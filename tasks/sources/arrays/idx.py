"""The IDX format of MNIST and its relatives, gzipped or not."""

import gzip
import math
import re
import zlib
from collections.abc import Iterable
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from anlle.configs.schema import Compute
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.limits import require_room

IDX_ENDINGS = (".idx", ".idx.gz", "-ubyte", "-ubyte.gz")
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_DEFAULT_MEMORY = Compute().memory


def read_idx(path: Path, memory: int = _DEFAULT_MEMORY) -> Array:
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            return _parse(gzip.GzipFile(fileobj=file) if zipped else file, path, memory)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged, cut short or unreadable: {error}") from None


def labels_beside(path: Path) -> Path | None:
    name = labels_among(path.name, (file.name for file in path.parent.iterdir() if file.is_file()))
    return path.with_name(name) if name else None


def labels_among(name: str, names: Iterable[str]) -> str | None:
    """`train-labels-idx1-ubyte` for `train-images-idx3-ubyte`, whichever of them is gzipped."""
    images = name.lower().removesuffix(".gz")
    wanted = re.sub(r"idx\d", "idx1", images.replace("images", "labels"))
    if wanted == images:
        return None
    return min((each for each in names if each.lower() in (wanted, f"{wanted}.gz")), default=None)


def _parse(file: BufferedIOBase, path: Path, memory: int) -> Array:
    """Return the array in an IDX file.

    The file has two zero bytes, a type code, the number of axes, their lengths, and big-endian
    values.
    """
    magic = file.read(4)
    if len(magic) < 4 or any(magic[:2]) or magic[2] not in _DTYPES or not 0 < magic[3] <= 32:
        raise InputError(f"{path} is not an IDX file.")
    dtype, lengths = np.dtype(_DTYPES[magic[2]]), file.read(4 * magic[3])
    if len(lengths) < 4 * magic[3]:
        raise InputError(f"{path} is cut short within its header.")
    shape = np.frombuffer(lengths, ">u4").tolist()
    require_room(path, expected := math.prod(shape) * dtype.itemsize, memory)
    content = file.read(expected)
    if len(content) < expected or file.read(1):
        amount = "fewer" if len(content) < expected else "more"
        raise InputError(f"{path} holds {amount} than the {expected:,} bytes that its header says.")
    values = np.frombuffer(content, dtype).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)
