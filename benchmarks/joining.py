"""Joining a table of twenty columns to as many inputs as it has rows, and storing the columns."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Line, Measured, apart, isolated

_SIZES = (100_000, 1_000_000)


def joining(scratch: Path) -> Iterator[Line]:
    measured: list[Measured] = []
    for n_rows in _SIZES:
        apart(_write, folder := scratch / str(n_rows), n_rows)
        measured.append(isolated(_scan, folder))
        peer = isolated(_merge, folder)
        yield Line(f"{n_rows:,} rows", f"{measured[-1]}; pandas' read and merge {peer}")
    small, large = measured
    time, memory = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
    text = f"{time:.1f} times the time, {memory:.1f} times the memory"
    yield Line("Ten times the rows", text, "in proportion", max(time, memory) <= 12)


def _write(folder: Path, n_rows: int) -> None:
    random, ids = np.random.default_rng(0), [f"{n % 997}/IMG_{n:07}.jpg" for n in range(n_rows)]
    folder.mkdir()
    np.savez(folder / "data.npz", samples=random.random((n_rows, 4), np.float32), ids=ids)
    columns = {
        "file": ids,
        "label": random.choice(list("abcdefghij"), n_rows),
        "split": random.choice(["train", "val", "test"], n_rows),
        "patient": random.integers(n_rows // 10, size=n_rows),
    }
    for number in range(4):
        columns[f"site_{number}"] = random.choice([f"site {n}" for n in range(50)], n_rows)
        columns[f"count_{number}"] = random.integers(100, size=n_rows)
        columns[f"score_{number}"] = random.random(n_rows).round(4)
        columns[f"day_{number}"] = np.datetime64("2024-01-01") + random.integers(365, size=n_rows)
    pd.DataFrame(columns).sample(frac=1, random_state=0).to_csv(folder / "table.csv", index=False)


def _scan(folder: Path) -> Callable[[], None]:
    from anlle.configs.loading import load_config
    from anlle.lle_ops.blocks.runner import Budget
    from anlle.store.store import Store
    from anlle.tasks.sources.scanner import Scanner

    settings = {"source.labels": str(folder / "table.csv"), "source.group_column": "patient"}
    config, store = load_config(str(folder / "data.npz"), settings), Store(folder / "store")

    def scan() -> None:
        with store.writing():
            Scanner(config, store, Budget()).read(lambda *_: None)

    return scan


def _merge(folder: Path) -> Callable[[], int]:
    inputs = pd.DataFrame({"file": np.load(folder / "data.npz")["ids"]})
    return lambda: len(inputs.merge(pd.read_csv(folder / "table.csv", dtype=str), on="file"))
