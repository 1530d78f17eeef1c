"""anlle's command line, killed at an exact point: `doomed.py PATTERN N ARGUMENT...`.

It gets `kill -9` just before the Nth file operation or HTTP request that matches the pattern.
A kill from outside would miss a write that takes a millisecond.
"""

import os
import re
import runpy
import signal
import sys
from itertools import count

_EVENTS = {"open", "os.rename", "os.remove", "http.client.send"}


def main() -> None:
    pattern, last, seen = re.compile(sys.argv.pop(1)), int(sys.argv.pop(1)), count(1)

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        if event in _EVENTS and pattern.search(f"{event} {arguments}") and next(seen) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    runpy.run_module("anlle", run_name="__main__")


if __name__ == "__main__":
    main()
