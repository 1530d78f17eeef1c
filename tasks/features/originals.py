"""A named model's vectors of image files as they are, which mix with those made elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH, content_hashes
from anlle.lle_ops.errors import AnlleError
from anlle.tasks.features.vectors import encoded
from anlle.tasks.sources.base import Fetched, Source, UnreadableError
from anlle.tasks.sources.images.file_cache import MODEL_SIZE, Form

# A larger image is reduced as it is decoded. That is still several times what any model looks at.
_LONGEST_SIDE = 1536
_BATCH_BYTES = 1 << 25

# An input's id, the hash of its sample, and its file.
Original = tuple[str, bytes, Fetched]


def in_batches(source: Source, ids: Array, hashes: Array, most: int) -> Iterator[list[Original]]:
    """The files with these ids, at `most` so many at a time. `hashes` are their samples'."""
    hash_of = dict(zip(ids.tolist(), hashes.tolist(), strict=True))
    batch: list[Original] = []
    for id_, content in source.read_files(hash_of):
        batch.append((id_, hash_of[id_], content))
        size = sum(len(each) for *_, each in batch if isinstance(each, bytes))
        if len(batch) >= most or size >= _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def vectors_of(
    batch: Sequence[Original], config: Config, settings: Mapping[str, Any]
) -> tuple[Array, Array]:
    """The hashes of a batch, and the model's vectors before any metric."""
    images = [_decoded(*each, config.source.range) for each in batch]
    return np.array([each for _, each, _ in batch], HASH), encoded(images, config, settings)


def _decoded(
    id_: str, sample: bytes, content: Fetched, range_: tuple[float, float] | None
) -> Array:
    """The file's pixels. A vector is kept for good, so the file must still be that sample's."""
    from anlle.tasks.sources.images.decoding import Picture

    def pixels(file: bytes, form: Form) -> Array:
        (picture := Picture(file, range_)).draft(form)
        return picture.pixels(form)

    try:
        if isinstance(content, UnreadableError):
            raise content
        now = content_hashes(pixels(content, Form(*MODEL_SIZE, channels=3))[None], str)
        if now.tolist() != [sample]:
            raise UnreadableError("it has other content")
        return pixels(content, Picture(content).form_within(_LONGEST_SIDE))
    except UnreadableError as error:
        raise AnlleError(
            f"{id_} changed while the run was under way ({error}). Run again: the finished "
            "vectors are kept."
        ) from None
