import errno
import os

import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.pipeline import retries
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.pipeline.retries import is_passing_fault
from support.data import swiss_roll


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


@pytest.fixture
def fail_weights(monkeypatch):
    """Make the weights step raise each of the given errors in turn. Returns those not raised."""
    monkeypatch.setattr(retries, "RETRY_DELAYS", (0, 0, 0))
    compute = Pipeline._compute

    def arrange(*errors):
        left = list(errors)

        def faulty(pipeline, stage, *rest):
            if stage.name == "weights" and left:
                raise left.pop(0)
            return compute(pipeline, stage, *rest)

        monkeypatch.setattr(Pipeline, "_compute", faulty)
        return left

    return arrange


def test_a_run_outlasts_three_passing_faults(workspace, fail_weights, caplog):
    fail_weights(fault(errno.EIO), TimeoutError("slow disk"), fault(errno.ESTALE))

    record = workspace.run(swiss_roll(100)[0])

    assert record.state == "finished"
    assert [stage.name for stage in record.stages].count("weights") == 1
    assert caplog.text.count("Trying weights again") == 3


@pytest.mark.parametrize(("code", "tries"), [(errno.EIO, 4), (errno.ENOSPC, 1)])
def test_a_fault_that_stays_fails_the_run(workspace, fail_weights, code, tries):
    left = fail_weights(*[fault(code)] * 5)

    with pytest.raises(OSError, match=os.strerror(code)):
        workspace.run(swiss_roll(100)[0])

    assert len(left) == 5 - tries


def test_wrong_input_is_not_tried_again(workspace, fail_weights):
    left = fail_weights(InputError("Too few samples."), InputError("Tried again."))

    with pytest.raises(InputError, match="Too few samples"):
        workspace.run(swiss_roll(100)[0])

    assert len(left) == 1
