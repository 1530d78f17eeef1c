"""The decorator of every numba kernel."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` without the GIL, cached on disk wherever numba finds a folder that it can write."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # It found none, as in a read-only container.
            return njit(nogil=True, **options)(function)

    return decorate
