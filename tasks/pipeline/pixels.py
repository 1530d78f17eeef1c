"""`source.keep_pixels = false`: thumbnails and a model's vectors in place of the pixels."""

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import slices
from anlle.tasks.features.thumbnails import as_thumbnails, thumbnail_family
from anlle.tasks.features.vectors import feature_settings, model_family
from anlle.tasks.results.pictures import Pictures
from anlle.tasks.stages.ingest import IngestView

_BATCH, _SEGMENT_ROWS = 64, 8_192


def stand_ins(config: Config, family: str) -> list[str]:
    """The families that make a sample's pixels needless, if all of them hold it."""
    if config.source.keep_pixels or config.features.model is None:
        return []
    return [thumbnail_family(family), model_family(family, feature_settings(config))]


def store_thumbnails(ingest: IngestView) -> None:
    """Of the samples that have none. The scan has seen to it that their pixels are there."""
    thumbnails = ingest.store.segment_set(thumbnail_family(ingest.family))
    lacking = ingest.hashes[~thumbnails.holds(ingest.hashes)]
    for part in slices(len(lacking), _SEGMENT_ROWS):
        hashes = lacking[part]
        pictures = Pictures.of_pixels(ingest, hashes)
        rows = [as_thumbnails(pictures.of(hashes[each])) for each in slices(len(hashes), _BATCH)]
        ingest.store.link_groups(thumbnails.add(hashes, np.vstack(rows)).path)
