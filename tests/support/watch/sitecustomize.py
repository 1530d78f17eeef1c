"""On PYTHONPATH, this logs every address that a process turns to, and stops all but loopback."""

import os
import sys

LOOPBACK = ("127.0.0.1", "::1", "localhost")
_LOG = os.environ["ADDRESS_LOG"]


def _watch(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg"):
        if not isinstance(arguments[1], tuple):  # A Unix socket's path, or none.
            return
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    with open(_LOG, "a") as log:  # noqa: PTH123 - so early, pathlib is not loaded
        log.write(f"{os.getpid()} {event} {host!r}\n")
    if host not in LOOPBACK:
        raise PermissionError(f"{event} for {host!r}")


sys.addaudithook(_watch)
