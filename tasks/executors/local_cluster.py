"""A private cluster of processes on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import dask
from distributed import LocalCluster

_LOOPBACK = "127.0.0.1"
# What Dask sets in this process, for workers to inherit.
_DASK_VARIABLES = ("PYTHONHASHSEED", "__DASK_PARENT_PID")
_SETTINGS = {
    # Dask would set these in this process too. Jobs limit BLAS themselves.
    "distributed.nanny.pre-spawn-environ": {},
    # The HTTP servers cannot be turned off, but they can be left with nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Ctrl-C reaches the whole process group, and it is for the run to end its workers.
    "distributed.worker.preload": ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
}


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Workers end with this process, even if it is killed."""
    with TemporaryDirectory(prefix="anlle-dask-") as scratch, dask.config.set(_SETTINGS):
        with _keeping_environment():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                # Throwaway TLS keys: a scheduler runs the code of whoever can connect to it.
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                # Blocks are sized by compute.memory, and workers hold no results to spill.
                memory_limit=0,
                local_directory=scratch,
                silence_logs=logging.CRITICAL,
            )
        with _keeping_environment():  # Dask sets them again when it replaces a worker.
            try:
                yield cluster
            finally:
                with suppress(TimeoutError):
                    cluster.close()


@contextmanager
def _keeping_environment() -> Iterator[None]:
    before = {name: os.environ[name] for name in _DASK_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        for name in _DASK_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(before)
