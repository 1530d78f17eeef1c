"""Each sample's vector. The vectors lie in the segments of the family that the stage names."""

import time

import numpy as np

from anlle.lle_ops.rows import Array, slices
from anlle.lle_ops.samples import lookup
from anlle.store.groups import as_bytes
from anlle.store.segments import Shelf
from anlle.tasks.context import Context, Result
from anlle.tasks.features import feature_family, features_of

_BATCH = 16
# A killed run loses at most this much of the model's work.
_SEGMENT_SECONDS = 60.0


def compute(context: Context) -> Result:
    ingest = context.input("ingest")
    hashes = ingest.hashes
    family = feature_family(ingest.attrs["family"], context.settings)
    shelf = context.store.shelf(family)
    reused = False
    if family != ingest.attrs["family"]:
        shelf.repair()
        lacking = hashes[lookup(shelf.hashes(), hashes) < 0]
        reused = len(lacking) < len(hashes)
        if len(lacking):
            _fill(shelf, lacking, context)
    return Result(
        {"hashes": ("sample byte", as_bytes(hashes))},
        {"family": family, "n_features": shelf.rows(as_bytes(hashes[:1])).shape[1]},
        updated=reused,
    )


def _fill(shelf: Shelf, hashes: Array, context: Context) -> None:
    """Add these samples' vectors to the shelf."""
    samples = context.store.shelf(context.input("ingest").attrs["family"]).rows(as_bytes(hashes))
    affordable = context.budget.job_memory // (samples.shape[1] * samples.dtype.itemsize)
    waiting: list[Array] = []
    saved, saved_at = 0, time.monotonic()
    for batch in slices(len(hashes), min(_BATCH, affordable)):
        images = samples[batch].reshape(-1, *samples.sample_shape)
        waiting.append(features_of(images, context.config, context.settings))
        if batch.stop == len(hashes) or time.monotonic() - saved_at >= _SEGMENT_SECONDS:
            segment = shelf.add(hashes[saved : batch.stop], np.concatenate(waiting))
            context.store.link_groups(segment.path)
            waiting, saved, saved_at = [], batch.stop, time.monotonic()
        context.progress(batch.stop, len(hashes))
