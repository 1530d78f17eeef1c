"""Opening a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet, types

from anlle.lle_ops.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        # With these options a row group is read page by page, and not whole.
        with (
            path.open("rb") as raw,
            parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut short, damaged or no Parquet file: {error}") from None


def holds_plain_values(kind: Any) -> bool:
    """Whether a column of this type has a text, a number or a date in each row."""
    kind = getattr(kind, "storage_type", kind)
    is_bytes = types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)
    return not (types.is_nested(kind) or is_bytes)
