"""Inputs that are small on disk, and far from small to read or to embed."""

import bz2
import gzip
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow
import zarr
from pyarrow import parquet

_MEGABYTE = bytes(1_000_000)


def blank_png(path: Path, side: int, *, whole: bool = True) -> None:
    """A black square in RGB, or only its header."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    packer, row = zlib.compressobj(1), bytes(1 + 3 * side)
    pixels = b"".join(packer.compress(row) for _ in range(side if whole else 1)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b""))


def sparse_file(path: Path, size: int) -> None:
    with path.open("wb") as file:
        file.truncate(size)


def zip_of_zeros(path: Path, megabytes: int, member: str = "zeros.png") -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(member, "w", force_zip64=True) as file,
    ):
        for _ in range(megabytes):
            file.write(_MEGABYTE)


def lying_zip(path: Path, megabytes: int) -> None:
    """Its one member is bzip2, and declares a thousand bytes."""
    packer = bz2.BZ2Compressor()
    packed = b"".join(packer.compress(_MEGABYTE) for _ in range(megabytes)) + packer.flush()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("zeros.png", packed)
        (member,) = archive.infolist()
        member.compress_type, member.file_size = zipfile.ZIP_BZIP2, 1000


def tar_of_zeros(path: Path, megabytes: int, kind: bytes = tarfile.REGTYPE) -> None:
    header = tarfile.TarInfo("zeros.png")
    header.type, header.size = kind, megabytes * len(_MEGABYTE)
    # Gzip streams can be joined, which spares packing each megabyte.
    path.write_bytes(
        gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(_MEGABYTE) * megabytes
    )


def tar_of_empty_files(path: Path, thousands: int) -> None:
    path.write_bytes(bz2.compress(tarfile.TarInfo("a.png").tobuf() * 1000) * thousands)


def blank_npy(path: Path, shape: tuple[int, ...]) -> None:
    """Sparse, but for one value in each of the first rows, which tells them apart."""
    array = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
    array[:100, 0] = np.arange(len(array[:100]))
    array.flush()


def blank_zarr(path: Path, shape: tuple[int, ...]) -> None:
    """One chunk, which was never written."""
    zarr.create_array(path, shape=shape, chunks=shape, dtype="uint8")


def idx_header(path: Path, shape: tuple[int, ...]) -> None:
    path.write_bytes(bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes())


def long_parquet(path: Path, millions: int) -> None:
    table = pyarrow.table({"x": np.zeros(1_000_000, np.uint8)})
    with parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(millions):
            writer.write_table(table)


def wide_csv(path: Path, width: int) -> None:
    with path.open("w") as file:
        file.writelines(f"{row}{',0' * (width - 1)}\n" for row in range(4))


def closed_triples(path: Path, groups: int) -> None:
    """For k = 2: triples that choose one another, each joined to the next by a point between."""
    np.save(path, (10 * np.arange(groups)[:, None] + [0, 0.1, 0.25, 5.125]).reshape(-1, 1))
