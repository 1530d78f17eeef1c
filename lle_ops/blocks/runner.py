"""How work is cut into blocks, and the runner that does them in memory.

The pipeline supplies another runner, which sends the same jobs to Dask and keeps their results
on disk. That is the only difference between the estimator and the pipeline.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from anlle.lle_ops.blocks.process_setting import ProcessSetting
from anlle.lle_ops.blocks.rows import Array, Rows, slices

Job = Callable[[], dict[str, Array]]
Block = Mapping[str, Rows]
# Does picklable tasks in other processes, a few at a time, and gives their results in any order.
Spread = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]

# In a smaller block, starting the job would take longer than its work.
_FEWEST_ROWS = 256


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Budget:
    """The memory and threads that a computation may use, from which its block sizes follow.

    `memory` is in bytes, for all `workers` together: one job gets memory / (2 · workers).
    `block_rows` replaces the automatic number of rows in a block, as far as that memory allows.
    """

    memory: int = 2_000_000_000
    workers: int = field(default_factory=available_cores)
    block_rows: int | None = None

    @property
    def job_memory(self) -> int:
        # The other half is for the graph, the eigenvectors and what the allocator holds on to.
        return self.memory // (2 * self.workers)

    def spans(
        self, n_rows: int, row_bytes: int, *, per_worker: int = 4, most: int = 65_536
    ) -> list[slice]:
        """Blocks that fit a job's memory, and are enough to share out and to resume from."""
        shared_out = -(-n_rows // (per_worker * self.workers))
        size = self.block_rows or min(max(shared_out, _FEWEST_ROWS), most)
        return list(slices(n_rows, min(size, self.job_memory // row_bytes)))


class Runner(Protocol):
    """Whatever does a list of jobs within a budget: threads here, Dask in the pipeline."""

    @property
    def budget(self) -> Budget: ...

    def run(self, jobs: Sequence[Job]) -> list[Block]:
        """The jobs' results, in order. Jobs are independent, picklable and safe to repeat."""
        ...

    def expect(self, n_jobs: int) -> None:
        """Say how many jobs the next calls of `run` will bring, for whoever shows progress."""


@dataclass(frozen=True)
class ThreadRunner:
    """The runner that does its jobs on threads, and keeps their results in memory."""

    budget: Budget = field(default_factory=Budget)

    def run(self, jobs: Sequence[Job]) -> list[Block]:
        with single_threaded_blas(), ThreadPoolExecutor(self.budget.workers) as pool:
            return list(pool.map(lambda job: job(), jobs))

    def expect(self, n_jobs: int) -> None:
        pass


class Checkpoints:
    """Where an iteration leaves its state for the next attempt at its stage. This one forgets."""

    def save(self, name: str, state: Array) -> None:
        pass

    def load(self, name: str) -> Array | None:
        return None


def joined(blocks: Sequence[Block], name: str) -> Array:
    """The blocks' arrays called `name`, end to end."""
    parts = [block[name] for block in blocks]
    whole = np.empty((sum(part.shape[0] for part in parts), *parts[0].shape[1:]), parts[0].dtype)
    start = 0
    for part in parts:
        whole[start : start + part.shape[0]] = part[:]
        start += part.shape[0]
    return whole


def single_threaded_blas() -> AbstractContextManager[None]:
    """Return a context that holds BLAS to one thread, as the jobs already fill the cores."""
    return _ONE_BLAS_THREAD


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 - loads SciPy's own BLAS, so that the controller finds it

    return ThreadpoolController()


_ONE_BLAS_THREAD = ProcessSetting(lambda: _thread_pools().limit(limits=1, user_api="blas"))
