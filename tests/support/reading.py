"""What a source hands in, kept in memory so that a test can look at it."""

from dataclasses import dataclass, field

import numpy as np

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import content_hashes
from anlle.tasks.sources.base import TEXT, Scan
from anlle.tasks.sources.opening import open_source


@dataclass
class Reading:
    budget: Budget
    batches: list = field(default_factory=list)

    def checkpoint(self, file_cache):
        pass

    def begin(self, shape, dtype, *, are_files=False):
        self.form = (tuple(shape), dtype)

    def add(self, samples, describe):
        assert (samples.shape[1:], samples.dtype) == self.form
        self.batches.append(samples)
        return content_hashes(samples, describe)

    def progress(self, done, total):
        assert 0 <= done <= total

    @property
    def samples(self):
        return np.concatenate(self.batches)


def source_of(path, memory="2GB", **settings):
    overrides = {f"source.{key}": value for key, value in settings.items()}
    return open_source(load_config(str(path), overrides | {"compute.memory": memory}))


def read(path, memory=2_000_000_000, **settings):
    """Scan `path` with these `source.*` settings."""
    reading = Reading(Budget(memory))
    scan = source_of(path, memory, **settings).scan(reading)
    reading.ids, reading.labels = scan.ids.tolist(), scan.labels.tolist()
    reading.warnings, reading.scan = scan.warnings, scan
    assert len(scan.hashes) == len(scan.ids) == len(scan.labels) == len(reading.samples)
    return reading


def scan_of_ids(ids):
    """What a reader of unlabelled files with these ids would find."""
    return Scan(np.array(ids, TEXT), np.full(len(ids), "", TEXT), np.zeros(len(ids), "S16"))
