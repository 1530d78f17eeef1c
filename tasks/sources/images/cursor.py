"""Reading a few items of a stream that can only be read from its start."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import UnreadableError

Item = TypeVar("Item")


class Cursor(Generic[Item]):
    """Gives items by rising row numbers, and leaves `items` unstarted until one is asked for."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._numbered = enumerate(items)
        self._problem = "its file holds fewer images than it declares"

    def at(self, row: int) -> Item:
        try:
            return next(item for number, item in self._numbered if number == row)
        except InputError as error:
            self._problem = str(error).rstrip(".")
        except StopIteration:
            pass
        raise UnreadableError(self._problem, may_pass=True)
