"""Scanning a large CSV table."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Line, apart, isolated

_WIDTH = 784


def reading(scratch: Path, n_rows: int = 60_000) -> Iterator[Line]:
    for kind in ("pixels", "decimals"):
        apart(_write, path := scratch / "table.csv", kind, n_rows)
        yield Line(f"A CSV file of {n_rows:,} x {_WIDTH} {kind}", str(isolated(_scan, path)))


def _write(path: Path, kind: str, n_rows: int) -> None:
    random = np.random.default_rng(0)
    values = random.random((n_rows, _WIDTH))
    if kind == "pixels":
        values = (values * 256).astype(int) * (random.random(values.shape) < 0.5)
    header = ",".join(["label", *(f"f{at}" for at in range(_WIDTH))])
    table = np.column_stack([np.arange(n_rows) % 10, values])
    np.savetxt(path, table, "%d" if kind == "pixels" else "%.8g", ",", header=header, comments="")


def _scan(path: Path) -> Callable[[], int]:
    from anlle.configs.loading import load_config
    from anlle.lle_ops.blocks.runner import Budget
    from anlle.lle_ops.blocks.samples import content_hashes
    from anlle.tasks.sources import opening

    class Sink:
        """Hashes the samples, as a run does, but stores nothing."""

        budget, add = Budget(2 * 10**9), staticmethod(content_hashes)
        begin = progress = staticmethod(lambda *_: None)

    sink: Any = Sink()
    source = opening.open_source(load_config(str(path), {"features.model": "pixels"}))
    return lambda: len(source.scan(sink).ids)
