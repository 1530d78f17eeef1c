import errno
import os

import pytest

from anlle.flows.retries import is_passing_fault
from anlle.lle_ops.errors import AnlleError, InputError


def fault(code):
    return OSError(code, os.strerror(code))


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        *map(fault, [errno.EIO, errno.ESTALE, errno.EAGAIN, errno.ETIMEDOUT, errno.ECONNRESET]),
        TimeoutError(),
        caused(AnlleError("download failed"), caused(OSError("lost"), ConnectionResetError())),
    ],
    ids=repr,
)
def test_passing_faults(error):
    assert is_passing_fault(error)


@pytest.mark.parametrize(
    "error",
    [
        *map(fault, [errno.ENOENT, errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES]),
        caused(fault(errno.ENOSPC), fault(errno.EIO)),
        caused(InputError("unreadable"), fault(errno.EIO)),
        MemoryError(),
        ZeroDivisionError(),
    ],
    ids=repr,
)
def test_lasting_faults(error):
    assert not is_passing_fault(error)
