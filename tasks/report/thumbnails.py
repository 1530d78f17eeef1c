"""Thumbnails on sprites: images that each hold a grid of them, as many as there is room for."""

import os
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.samples import HASH
from anlle.tasks.results.run import Run
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.pictures import Pictures

_LONGEST_SIDE = 80
_SPRITE_SIDE = 1024
# A browser holds 4 MB for each.
_MOST_EXCLUDED = 300
_MOST_SPRITES = 48
# Up to this many pixels, an image is so coarse that JPEG's artefacts would pass for content.
_LOSSLESS_PIXELS = 16 * 16
_JPEG_BLOCK = 8
_BATCH_VALUES = 1 << 24


@dataclass(frozen=True)
class Cells:
    """A sprite's grid. Pictures start on JPEG's blocks, so that none bleeds into the next."""

    width: int
    height: int
    step_x: int
    step_y: int
    columns: int
    per_sprite: int

    @classmethod
    def fitting(cls, height: int, width: int) -> "Cells":
        scale = min(1, _LONGEST_SIDE / max(height, width))
        size = [max(1, round(side * scale)) for side in (width, height)]
        step_x, step_y = (side + -side % _JPEG_BLOCK for side in size)
        columns = _SPRITE_SIDE // step_x
        return cls(size[0], size[1], step_x, step_y, columns, columns * (_SPRITE_SIDE // step_y))


@dataclass(frozen=True)
class Thumbnails:
    """`sprites` are data URLs, and hold the first `count` of the rows that were asked for."""

    cells: Cells
    sprites: list[str]
    count: int


def draw_thumbnails(run: Run, rows: Array, room: int) -> Thumbnails | None:
    """Fill at least one sprite, and more while they fit in `room` bytes. None for a table."""
    if (first := run.images(rows[:1])) is None:
        return None
    cells = Cells.fitting(*first.shape[1:3])
    sprites: list[str] = []
    count = 0
    for span in list(slices(len(rows), cells.per_sprite))[:_MOST_SPRITES]:
        batches = slices(len(rows[span]), _BATCH_VALUES // first.size)
        pictures = [_shrunk(run.images(rows[span][batch]), cells) for batch in batches]
        sprite = _encoded(_tiled(np.concatenate(pictures), cells), cells)
        if (room := room - len(sprite)) < 0 and sprites:
            break
        sprites.append(sprite)
        count = span.stop
    return Thumbnails(cells, sprites, count)


def excluded_thumbnails(run: Run) -> dict[str, str]:
    """A data URL for each of the inputs that were excluded last. They are no points of the page.

    Whoever has deleted an excluded file does not want it shown.
    """
    catalog, ingest = CatalogView.of(run), IngestView.of(run)
    if not (hash_of := catalog.excluded_hashes) or not (pictures := Pictures.of_samples(ingest)):
        return {}
    latest = sorted(catalog.corrections or (), key=lambda each: each.get("decided_at", ""))
    ids = [each["id"] for each in latest if each["id"] in hash_of]
    ids = [id_ for id_ in ids[-_MOST_EXCLUDED:] if not _is_deleted(run, id_)]
    hashes = np.array([hash_of[id_] for id_ in ids], HASH)
    stored = ingest.pictures[0] if ingest.pictures else run.store.segment_set(ingest.family)
    cells, is_held = Cells.fitting(*pictures.shape[:2]), stored.holds(hashes)
    return {
        id_: _encoded(_shrunk(pictures.of(hashes[[at]]), cells)[0], cells)
        for at, id_ in enumerate(ids)
        if is_held[at]
    }


def _is_deleted(run: Run, id_: str) -> bool:
    """Whether neither the input's file is on disk, nor the archive or array that holds it."""
    source = run.record.config["source"]
    if source["dataset"] or not (file := Path(source["path"], id_)).is_absolute():
        return False
    return not any(map(os.path.isfile, (file, *file.parents)))


def _shrunk(images: Array | None, cells: Cells) -> Array:
    assert images is not None
    if images.shape[1:3] == (cells.height, cells.width):
        return images
    return np.stack(
        [np.asarray(Image.fromarray(each).resize((cells.width, cells.height))) for each in images]
    )


def _tiled(pictures: Array, cells: Cells) -> Array:
    channels = pictures.shape[3:]
    margins = [(0, 0), (0, cells.step_y - cells.height), (0, cells.step_x - cells.width)]
    padded = np.pad(pictures, margins + [(0, 0)] * len(channels), mode="edge")
    blanks = np.zeros((-len(padded) % cells.columns, *padded.shape[1:]), np.uint8)
    grid = np.concatenate([padded, blanks]).reshape(-1, cells.columns, *padded.shape[1:])
    return grid.swapaxes(1, 2).reshape(-1, cells.columns * cells.step_x, *channels)


def _encoded(sprite: Array, cells: Cells) -> str:
    kind = "png" if cells.width * cells.height <= _LOSSLESS_PIXELS else "jpeg"
    file = BytesIO()
    Image.fromarray(sprite).save(file, kind, quality=80, subsampling=0)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
