"""Data as the page carries it: gzipped, in base64. `inflate` in data.js undoes it."""

import gzip
import json
from base64 import b64encode

import numpy as np

from anlle.lle_ops.blocks.rows import Array


def packed_text(text: str) -> str:
    return _packed(text.encode())


def packed_json(document: object) -> str:
    return packed_text(json.dumps(document, separators=(",", ":")))


def packed_array(values: Array, dtype: str) -> tuple[str, str]:
    """The name of its typed array in JavaScript, and its content."""
    content = values.astype(np.dtype(dtype).newbyteorder("<")).tobytes()
    return f"{dtype.capitalize()}Array", _packed(content)


def _packed(content: bytes) -> str:
    return b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()
