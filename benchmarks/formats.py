"""Scanning each format into a store, at a usual size and at ten times that, in little memory."""

import gzip
import io
import json
import shutil
import struct
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Line, Measured, apart, isolated

# Less than the samples of any of the larger files take.
_MEMORY = 100_000_000
# A scan of so few samples shows what start-up costs.
_HANDFUL = 20
# Ten times the input may take this many times as long: a quadratic reader takes a hundred.
_MOST_GROWTH = 15
_WIDTH, _SIDE, _PAGE_SIDE = 784, 64, 128


def formats(scratch: Path) -> Iterator[Line]:
    for work, (name, write, usual) in _FORMATS.items():
        runs = [_measured(scratch / "case", name, write, n) for n in (_HANDFUL, usual, 10 * usual)]
        small, large = (run.result - runs[0].result for run in runs[1:])
        start_up, *peaks = (run.peak_bytes for run in runs)
        yield Line(
            f"{work}, {usual:,} and {10 * usual:,} samples",
            f"{small:.2f} and {large:.2f} CPU s; {(peaks[0] - start_up) / 1e6:.0f} and "
            f"{(peaks[1] - start_up) / 1e6:.0f} MB above a start-up of {start_up / 1e6:.0f} MB",
            f"time in proportion, and at most {_MEMORY / 1e6:.0f} MB above start-up",
            large <= _MOST_GROWTH * small and max(peaks) <= start_up + _MEMORY,
        )


def _measured(folder: Path, name: str, write: Callable[[Path, int], None], n: int) -> Measured:
    folder.mkdir()
    apart(write, folder / name, n)
    measured = isolated(_scan, folder / name, folder / "store", n)
    shutil.rmtree(folder)
    return measured


def _scan(path: Path, store: Path, n: int) -> Callable[[], float]:
    from anlle.configs.loading import load_config
    from anlle.lle_ops.blocks.runner import Budget
    from anlle.store.store import Store
    from anlle.tasks.sources.scanner import Scanner

    config = load_config(str(path), {"compute.memory": _MEMORY, "features.model": "pixels"})

    def cpu_seconds() -> float:
        started = time.process_time()
        scan, _ = Scanner(config, Store(store), Budget(_MEMORY)).read(lambda *_: None)
        seconds = time.process_time() - started
        if len(scan.hashes) != n:
            raise RuntimeError(f"{path.name} gave {len(scan.hashes):,} samples, not {n:,}.")
        return seconds

    return cpu_seconds


def _pictures(n: int) -> Iterator[bytes]:
    random = np.random.default_rng(0)
    for _ in range(n):
        pixels = random.integers(256, size=(_SIDE, _SIDE, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=0)
        yield file.getvalue()


def _rows(n: int, density: float = 1) -> np.ndarray:
    values = np.random.default_rng(0).random((n, _WIDTH), np.float32)
    return values * (values < density)


def _webdataset(path: Path, n: int) -> None:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for at, picture in enumerate(_pictures(n)):
            for ending, content in (("png", picture), ("cls", b"%d" % (at % 10))):
                member = tarfile.TarInfo(f"{at:06}.{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def _parquet(path: Path, n: int) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    images = [{"bytes": each, "path": f"{at}.png"} for at, each in enumerate(_pictures(n))]
    table = pa.table({"image": images, "label": np.arange(n) % 10})
    parquet.write_table(table, path, row_group_size=100)  # As `datasets` writes images.


def _folder(path: Path, n: int) -> None:
    path.mkdir()
    with (path / "metadata.jsonl").open("w") as metadata:
        for at, picture in enumerate(_pictures(n)):
            (path / f"{at}.png").write_bytes(picture)
            print(json.dumps({"file_name": f"{at}.png", "label": at % 10}), file=metadata)


def _tiff(path: Path, n: int) -> None:
    """By hand, since Pillow goes through all earlier pages to add one."""
    random, size = np.random.default_rng(0), _PAGE_SIDE**2
    with path.open("wb") as file:
        file.write(b"II*\0")
        for _ in range(n):
            pixels_at = file.tell() + 4
            file.write(struct.pack("<L", pixels_at + size) + random.bytes(size))
            # Width, height, bits, black is zero, and the one strip's place and length.
            tags = {256: _PAGE_SIDE, 257: _PAGE_SIDE, 258: 8, 262: 1, 273: pixels_at, 279: size}
            file.write(struct.pack("<H", len(tags)))
            file.writelines(struct.pack("<HHLL", tag, 4, 1, value) for tag, value in tags.items())
        file.write(bytes(4))


def _hdf5(path: Path, n: int) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("samples", data=_rows(n), compression=1)
        file["labels"] = np.arange(n) % 10


def _matlab(path: Path, n: int) -> None:
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in {"X": _rows(n), "y": np.arange(n, dtype="f4")[:, None] % 10}.items():
            file.create_dataset(name, data=values.T, compression=1).attrs["MATLAB_class"] = "single"
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")


def _h5ad(path: Path, n: int) -> None:
    import h5py
    from scipy import sparse

    matrix = sparse.csr_array(_rows(n, density=0.3))
    with h5py.File(path, "w") as file:
        file.update({f"X/{key}": getattr(matrix, key) for key in ("data", "indices", "indptr")})
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
        file["obs/_index"] = [f"cell-{at}" for at in range(n)]
        file["obs/cell_type"] = np.arange(n) % 10
        file["obs"].attrs.update({"_index": "_index", "column-order": ["cell_type"]})


def _sparse(path: Path, n: int) -> None:
    from scipy import sparse

    sparse.save_npz(path, sparse.csr_array(_rows(n, density=0.1)))


def _csv(path: Path, n: int) -> None:
    words = np.array([str(value) for value in range(256)], object)
    with gzip.open(path, "wt", compresslevel=1) as file:
        print("label", *(f"f{at}" for at in range(_WIDTH)), sep=",", file=file)
        for at, row in enumerate((_rows(n, density=0.5) * 256).astype(np.uint8)):
            print(at % 10, ",".join(words[row]), sep=",", file=file)


_FORMATS = {
    "WebDataset tar": ("shard.tar", _webdataset, 1_000),
    "Hugging Face Parquet": ("train.parquet", _parquet, 1_000),
    "Folder with `metadata.jsonl`": ("photos", _folder, 1_000),
    "Multi-page TIFF": ("stack.tif", _tiff, 1_000),
    "HDF5": ("data.h5", _hdf5, 4_000),
    "MAT 7.3": ("data.mat", _matlab, 4_000),
    "`.h5ad`": ("cells.h5ad", _h5ad, 4_000),
    "Sparse `.npz`": ("matrix.npz", _sparse, 4_000),
    "`.csv.gz`": ("table.csv.gz", _csv, 4_000),
}
