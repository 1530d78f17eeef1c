import pytest

from anlle.lle_ops.blocks.runner import single_threaded_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    """On small matrices and a busy machine, BLAS threads spend most of their time waiting."""
    with single_threaded_blas():
        yield
