"""What the mathematics asks of the process that it runs in, and leaves behind."""

from contextlib import contextmanager

from numba.core import config

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.process_setting import ProcessSetting


def test_overlapping_users_leave_a_setting_as_it_was():
    threads = [4]

    @contextmanager
    def one_thread():
        found, threads[0] = threads[0], 1
        yield
        threads[0] = found

    setting = ProcessSetting(one_thread)
    with setting:
        setting.__enter__()
    assert threads == [1]
    setting.__exit__()
    assert threads == [4]


def test_a_kernel_compiles_with_nowhere_to_cache_it(monkeypatch):
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")
    double = compiled()(lambda number: 2 * number)
    assert double(21) == 42
    assert double.stats.cache_path is None
