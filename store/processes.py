"""Whether a process id that was written down elsewhere means anything here."""

import platform
from functools import cache
from pathlib import Path

import psutil

from anlle.store.keys import digest


@cache
def pid_space() -> str:
    """A name for the processes that this one can see, until the machine is started again.

    The host's name is not enough: containers and clones of one machine may share it.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return digest([platform.node(), boot, str(Path("/proc/self/ns/pid").readlink())])
    except OSError:  # Only Linux has these, and only Linux has containers.
        return digest([platform.node(), psutil.boot_time()])


def has_died(space: object, pid: int) -> bool:
    """Whether this process has certainly ended. Of one in another space there is no telling."""
    return space == pid_space() and not psutil.pid_exists(pid)
