"""What runs on a worker, around each job."""

import pickle
import socket
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anlle.lle_ops.blocks.runner import single_threaded_blas
from anlle.lle_ops.errors import AnlleError


class JobError(Exception):
    """A wrapper for a job's own error, to tell it from the cluster's."""


def run_job(marker: Path, pickled: bytes) -> None:
    """`marker` is a file that the run has just made: a worker that sees it shares the store."""
    try:
        if not marker.exists():
            raise AnlleError(
                f"A Dask worker on {socket.gethostname()} cannot see {marker.parent}. Put the "
                "store in a folder that every worker mounts at the same path."
            )
        with _BLAS.limited():
            pickle.loads(pickled)()
    except Exception as error:
        error.add_note(f"On the worker:\n{''.join(traceback.format_tb(error.__traceback__))}")
        raise JobError(error) from None


class _SharedLimit:
    """A limit on BLAS threads, shared by the jobs of one process.

    BLAS has one setting for a whole process, so the first job in sets it and the last out undoes
    it.
    """

    def __init__(self) -> None:
        self._lock, self._jobs, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def limited(self) -> Iterator[None]:
        with self._lock:
            if not self._jobs:
                self._undo.enter_context(single_threaded_blas())
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    self._undo.close()


_BLAS = _SharedLimit()
