"""Content keys: equal keys mean equal results."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array


def digest(*parts: Any) -> str:
    """80 bits of the SHA-256 of arrays and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        text = json.dumps(part, sort_keys=True, default=_digest_array)
        state.update(text.encode() + b"\n")
    return state.hexdigest()[:20]


def stage_key(
    name: str, version: int, settings: Mapping[str, Any], inputs: Mapping[str, list[str]]
) -> str:
    return digest(name, version, dict(settings), dict(inputs))


def _digest_array(array: Array) -> str:
    portable = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return hashlib.sha256(portable.tobytes()).hexdigest()
