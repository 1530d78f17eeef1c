"""Writing a sealed group with the Zarr library."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import zarr
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from anlle.lle_ops.blocks.rows import Rows, slices
from anlle.store.files import storage
from anlle.store.groups import METADATA, Group, checksum
from anlle.store.locations import Location
from anlle.store.storage import MANIFEST

# An array's values, with its dimension names separated by spaces.
Variables = Mapping[str, tuple[str, Rows]]

_CHUNK_BYTES = 1 << 21


def write_group(
    path: Location,
    variables: Variables,
    attrs: Mapping[str, Any],
    *,
    durable: bool = True,
    packed: bool = False,
) -> Group:
    """Write a draft, seal it with its manifest, and move it to `path` in one step.

    `durable` flushes it first, so that it survives a power cut. `packed` compresses whole numbers,
    whose rows can then no longer be read in place. Floats would hardly shrink.
    """
    with storage(path).writing_group(durable=durable) as draft:
        layouts = {
            name: _write_array(draft, name, *item, packed) for name, item in variables.items()
        }
        (draft / METADATA).write_text(_group_metadata(attrs, layouts))
        _seal(draft)
    return Group(path)


def _group_metadata(attrs: Mapping[str, Any], layouts: Mapping[str, Any]) -> str:
    """A group's zarr.json. It holds its arrays' metadata, so no reader lists the folder."""
    inline = {"kind": "inline", "must_understand": False, "metadata": layouts}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attrs}
    return json.dumps(group | {"consolidated_metadata": inline}, indent=1, allow_nan=False)


def _write_array(folder: Path, name: str, dims: str, values: Rows, packed: bool) -> Any:
    n_rows, *row_shape = values.shape
    is_text = values.dtype.kind in "TU"
    row_bytes = max(math.prod(row_shape), 1) * (64 if is_text else values.dtype.itemsize)
    n_chunks = max(math.ceil(n_rows * row_bytes / _CHUNK_BYTES), 1)
    chunk_rows = max(math.ceil(n_rows / n_chunks), 1)
    compressors: list[Any] = [ZstdCodec()] if is_text else []
    if packed and values.dtype.kind == "i":
        compressors = [BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")]
    array = zarr.create_array(
        folder / name,
        shape=values.shape,
        dtype=str if is_text else values.dtype,
        chunks=(chunk_rows, *(max(size, 1) for size in row_shape)),
        compressors=[*compressors, Crc32cCodec()],
        dimension_names=dims.split(),
        config={"write_empty_chunks": True},
    )
    for span in slices(n_rows, chunk_rows):
        array[span] = values[span]
    return json.loads((folder / name / METADATA).read_bytes())


def _seal(folder: Path) -> None:
    files = {
        path.relative_to(folder).as_posix(): checksum(path.read_bytes())
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    manifest = {"files": files, "checksum": checksum(json.dumps(files).encode())}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))
