"""Trying a step again after a fault that may pass."""

import errno
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from anlle.lle_ops.errors import InputError
from anlle.tasks.display.text import one_line

logger = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_DELAYS = (1, 5, 20)
_PASSING_ERRNOS = {errno.EIO, errno.ESTALE, errno.EAGAIN}


def with_retries(label: str, attempt: Callable[[], T]) -> T:
    for seconds in RETRY_DELAYS:
        try:
            return attempt()
        except Exception as error:
            if not is_passing_fault(error):
                raise
            logger.warning("Trying %s again in %s s: %s", label, seconds, one_line(error))
        time.sleep(seconds)
    return attempt()


def is_passing_fault(error: BaseException | None) -> bool:
    """Whether `error`, or what caused it, is an I/O fault that may go away by itself."""
    if error is None or isinstance(error, InputError):
        return False
    if isinstance(error, TimeoutError | ConnectionResetError | ConnectionAbortedError):
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _PASSING_ERRNOS
    return is_passing_fault(error.__cause__)
