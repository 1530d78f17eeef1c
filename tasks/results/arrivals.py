"""What arrived in a run, for each of its inputs."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.arrivals import ArrivalsView, first_runs


def novelty(run: StoredRun) -> Array:
    """A value for each of `run.ids`: NaN unless it arrived when the samples last changed."""
    values = np.full(len(run.entries), np.nan)
    if run.key(ArrivalsView.stage):
        arrivals = ArrivalsView.of(run)
        arrival = lookup(arrivals.rows[:], run.rows)
        values[arrival >= 0] = arrivals.novelty[:][arrival[arrival >= 0]]
    return values


def arrival(run: StoredRun) -> Array:
    """For each of `run.ids`, the first run that had its sample; empty if that is not on record."""
    return np.asarray(first_runs(run, run.hashes)[run.rows])


def is_arrival(run: StoredRun) -> Array:
    """For each of `run.ids`, whether it came in this very run."""
    if run.record.arrivals is None:  # A record of anlle 0.1 does not say.
        return np.asarray(~np.isnan(novelty(run)))
    arrived = set(run.record.arrivals)
    return np.array([id_ in arrived for id_ in run.ids.tolist()])
