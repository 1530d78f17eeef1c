"""Opening a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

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
