"""The Prefect task settings that all steps share, and which failures are worth a retry."""

import errno
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from anlle.lle_ops.errors import InputError

RETRY_DELAYS = [1.0, 5.0, 20.0]
_PASSING_ERRNOS = {errno.EIO, errno.ESTALE, errno.EAGAIN}


def is_passing_fault(error: BaseException | None) -> bool:
    """Whether `error`, or what caused it, is an I/O fault that may go away by itself."""
    if error is None or isinstance(error, InputError):
        return False
    if isinstance(error, TimeoutError | ConnectionResetError | ConnectionAbortedError):
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _PASSING_ERRNOS
    return is_passing_fault(error.__cause__)


def failed_in_passing(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    """`is_passing_fault` as a Prefect retry condition."""
    return isinstance(state.data, BaseException) and is_passing_fault(state.data)


# The store alone knows what is finished: Prefect's cache would vouch for deleted data.
store_task = task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=RETRY_DELAYS,
    retry_condition_fn=failed_in_passing,
)
