"""The inputs of a run that are nearest in its features, to one of them or to a new image."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.tasks.results.columns import paths_of
from anlle.tasks.results.names import unknown_id
from anlle.tasks.results.queries import EXCLUDED, id_meant, query_path
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.images.naming import is_image, storable
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.features import FeaturesView

# 8 MB of offsets at a time, however large the collection is.
_BATCH_VALUES = 1 << 20


def similar(run: StoredRun, query: str, k: int) -> dict[str, Any]:
    """The `k` nearest inputs, whatever their role. `query` is an id, or else an image's path.

    The result's `id` is the input that the query turned out to be, and None for a new image.
    """
    catalog, features = CatalogView.of(run), FeaturesView.of(run)
    ids, rows = catalog.ids[:], lookup(features.hashes, catalog.hashes)
    own, points = _input_named(run, query, ids.tolist()), features.points
    origin = _vector_of_image(run, query_path(query)) if own is None else points[rows[[own]]][0]
    distances = distances_to(points, origin)[rows]
    order = np.argsort(distances, kind="stable")
    nearest = order[order != own][:k]
    table = {
        "id": ids[nearest],
        "label": catalog.labels[:][nearest],
        "distance": distances[nearest],
        "path": paths_of(run, ids[nearest]),
    }
    cells = zip(*(column.tolist() for column in table.values()), strict=True)
    return {
        "run": run.record.run,
        "query": query,
        "id": None if own is None else ids[own],
        "similar": [dict(zip(table, row, strict=True)) for row in cells],
    }


def distances_to(points: Rows, origin: Array) -> Array:
    """From one vector to every row. Loading the compiled search would take longer than this."""
    origin, squares = origin.astype(float), np.empty(points.shape[0])
    for rows in slices(points.shape[0], _BATCH_VALUES // points.shape[1]):
        offsets = points[rows] - origin
        squares[rows] = np.einsum("ij,ij->i", offsets, offsets)
    return np.sqrt(squares)


def _input_named(run: StoredRun, query: str, ids: list[str]) -> int | None:
    """The input with this id or in this file. None for any other file."""
    if (id_ := id_meant(run, query) or storable(query)) in ids:
        return ids.index(id_)
    catalog, path = CatalogView.of(run), query_path(query)
    if query and os.path.isdir(path):  # noqa: PTH112 - an id may be too long for a path
        raise InputError(f"{query} is a folder. Give one image or id; `anlle embed` takes folders.")
    if os.path.isfile(path):  # noqa: PTH113
        return None
    if id_ in catalog.excluded:
        raise InputError(f"The run lacks {id_}: {EXCLUDED}. Give its file's path instead.")
    if id_ in (skipped := catalog.skipped_ids[:].tolist()):
        raise InputError(f"The run skipped {id_}: {catalog.skipped_reasons[skipped.index(id_)]}")
    raise InputError(f"There is no such file. {unknown_id(id_, ids + skipped)}")


def _vector_of_image(run: StoredRun, path: Path) -> Array:
    from anlle.tasks.results.new_samples import read_samples

    if not is_image(path.name):
        raise InputError(f"{path} is no image file. `anlle embed` takes arrays and tables.")
    features = FeaturesView.of(run)
    _, read = read_samples(run, path, lambda vectors, hashes: {"hashes": hashes, "values": vectors})
    if len(hashes := read["hashes"]) > 1:
        raise InputError(f"{path} holds {len(hashes):,} images. Give one, or use `anlle embed`.")
    # A model's output varies in its last bits with the batch, and a copy must be at distance 0.
    if lookup(features.hashes, hashes)[0] >= 0:
        return np.asarray(features.points_of(hashes)[:][0])
    return np.asarray(read["values"][0])
