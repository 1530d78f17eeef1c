"""Each stated limit, from both sides, under a cap on memory and on time."""

import json
import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import oversized
from benchmarks.harness import Cap, Line, anlle, apart, capped, settings
from benchmarks.rig import write_images

_QUICK = Cap(gigabytes=1.5, seconds=20)


@dataclass(frozen=True)
class Probe:
    """`make` writes the file `source`, unless that is a preset. A PNG joins some good images.

    The run must refuse or skip it with the `words`, or else, if there are none, embed it.
    """

    title: str
    source: str
    words: str = ""
    make: Callable[[Path], None] | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    cap: Cap = _QUICK


def _file(title: str, name: str, words: str, make: Callable[..., None], **options: Any) -> Probe:
    return Probe(title, name, words, partial(make, **options))


def _roll(title: str, words: str, n: int, cap: Cap = _QUICK, **changes: Any) -> Probe:
    return Probe(title, "swiss-roll", words, None, {"source__samples": n, **changes}, cap)


def past() -> Iterator[Probe]:
    png, pixels, expands = oversized.blank_png, "250,000,000 pixels", "500 times its size"
    yield _file("A header of 100,000 x 100,000", "a.png", pixels, png, side=100_000, whole=False)
    yield _file("An image of 256 megapixels", "a.png", pixels, png, side=16_000)
    yield _file("A file of 5 GB", "a.png", "the limit is", oversized.sparse_file, size=5 * 10**9)
    yield _file("A zip of 3 GB", "a.zip", expands, oversized.zip_of_zeros, megabytes=3000)
    yield _file(
        "The same, said to be 1 kB", "a.zip", "unpacked", oversized.lying_zip, megabytes=3000
    )
    tar, empty = partial(oversized.tar_of_zeros, megabytes=3000), oversized.tar_of_empty_files
    yield _file("A tar of 3 GB", "a.tgz", expands, tar)
    yield _file("The same, as a header", "a.tgz", "has a header of", tar, kind=tarfile.XHDTYPE)
    yield _file("A tar of 2 million empty files", "a.tbz2", expands, empty, thousands=2000)
    npy, values, rows = oversized.blank_npy, "limit is 4,194,304", "limit is 100,000,000"
    yield _file("Samples of 4,194,305 values", "a.npy", values, npy, shape=(1000, 4_194_305))
    yield _file("The same as CSV", "a.csv", values, oversized.wide_csv, width=4_194_305)
    yield _file("100,000,001 rows", "a.npy", rows, npy, shape=(100_000_001, 2))
    yield _file(
        "101,000,000 rows of Parquet", "a.parquet", rows, oversized.long_parquet, millions=101
    )
    npz, memory = partial(oversized.zip_of_zeros, member="x.npy"), "compute.memory"
    yield _file("An npz of 3 GB", "a.npz", memory, npz, megabytes=3000)
    yield _file("An IDX file of 10 GB", "a.idx", memory, oversized.idx_header, shape=(10**5, 10**5))
    yield _file(
        "A Zarr chunk of 10 GB", "a.zarr", memory, oversized.blank_zarr, shape=(10**5, 10**5)
    )
    for rule in ("paper", "sample-dependent", "epsilon"):
        changes = {"neighbors__rule": rule, "neighbors__radius": 1.0}
        yield _roll(f"`{rule}` on 20,001", "at most 20,000", 20_001, **changes)
    wide = {"neighbors__rule": "knn", "neighbors__k": 2667}
    yield _roll("k = 2,667 on 60,000", "between 1 and 2666", 60_000, **wide)
    yield _roll("1,001 dimensions", "between 1 and 1000", 60_000, embedding__dims=1001)
    triples = partial(oversized.closed_triples, groups=1001)
    two = {"neighbors__rule": "knn", "neighbors__k": 2, "embedding__dims": 1}
    yield Probe("1,001 closed groups", "a.npy", "1,001 closed components", triples, two)


def within() -> Iterator[Probe]:
    image = partial(oversized.blank_png, side=15_800)
    yield Probe("An image of 249.6 megapixels", "a.png", make=image, cap=Cap(2.5, 60))
    wide = partial(oversized.blank_npy, shape=(20, 4_194_304))
    yield Probe("20 samples of 4,194,304 values", "a.npy", make=wide, cap=Cap(4, 300))
    yield _roll("1,000 dimensions of 10,000 samples", "", 10_000, Cap(4, 600), embedding__dims=1000)
    yield _roll("`paper` on 20,000", "", 20_000, Cap(16, 900), neighbors__rule="paper")


def limits(scratch: Path) -> Iterator[Line]:
    apart(write_images, scratch / "good", range(30))
    anlle(scratch / "warm", "run", scratch / "good", "--direct")
    small = anlle(scratch / "small", "run", scratch / "good", "--direct")
    yield Line("A run on 30 small images", str(small))
    for probe in (*past(), *within()):
        (folder := scratch / "probe").mkdir()
        source = _source(probe, folder, scratch / "good")
        run = capped(
            probe.cap,
            folder / "store",
            "run",
            source,
            "--direct",
            *settings(features__model="pixels", **probe.changes),
        )
        ended = run.result
        said = ended.stderr if ended.returncode else str(json.loads(ended.stdout)["skipped"])
        if probe.words:
            met = ended.returncode in (0, 2) and probe.words in said
        else:
            met = (ended.returncode, said) == (0, "[]")
        measured = f"{run}: {run.seconds / small.seconds:.1f} times as long"
        target = f"{'refused' if probe.words else 'embedded'} within {probe.cap}"
        yield Line(probe.title, measured if met else f"{measured}; {said[-200:]!r}", target, met)
        shutil.rmtree(folder)


def _source(probe: Probe, folder: Path, good: Path) -> str | Path:
    if probe.make is None:
        return probe.source
    if probe.source.endswith(".png"):
        apart(probe.make, shutil.copytree(good, folder / "images") / probe.source)
        return folder / "images"
    apart(probe.make, folder / probe.source)
    return folder / probe.source
