"""Borrowing a setting that a library keeps once for the whole process."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class ProcessSetting:
    """Holds `change` while any thread is inside: the first in makes it, the last out undoes it.

    If each thread restored what it had found, the last could restore another's change for good.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()
