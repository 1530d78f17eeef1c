"""A wrong clock, for every part of anlle that reads the date."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta, tzinfo
from typing import Any
from unittest.mock import patch


@contextmanager
def clock_off_by(days: int) -> Iterator[None]:
    class Off(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> Any:
            return datetime.now(tz) + timedelta(days=days)

    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("anlle.") and vars(module).get("datetime") is datetime:
                stack.enter_context(patch.object(module, "datetime", Off))
        yield
