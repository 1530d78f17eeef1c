"""What runs add to the store."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from anlle.store.files import size_of
from benchmarks import data
from benchmarks.features import MODEL
from benchmarks.harness import Line, anlle, settings

_IMAGES, _ADDED = 400, 12


def footprint(scratch: Path) -> Iterator[Line]:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "flowers.zip")) as archive:
        names = [name for name in archive.namelist() if "/train/" in name and ".jpg" in name]
        archive.extractall(photos := scratch / "photos", sorted(names)[:: len(names) // _IMAGES])
    n_bytes, n_files = _night(scratch / "night")
    yield Line(
        f"A night that adds {_ADDED} images to {_IMAGES}",
        f"{n_bytes / 1e6:.2f} MB in {n_files} files",
    )
    options = settings(features__model=MODEL, source__keep_pixels="false")
    run = anlle(store := scratch / "store", "run", photos, "--direct", *options).result
    each = size_of(store) / run["n_samples"]
    yield Line(
        f"The store for each of {_IMAGES} photographs, without their pixels",
        f"{each / 1e3:.1f} KB",
        "at most 15 KB",
        each <= 15e3,
    )


def _night(folder: Path) -> tuple[int, int]:
    """The bytes and files that a second run adds."""
    listings = []
    for start, stop in ((0, _IMAGES), (_IMAGES, _IMAGES + _ADDED)):
        data.save_pngs(folder / "images", start, stop)
        anlle(folder / "store", "run", folder / "images", "--direct")
        listings.append({file for file in (folder / "store").rglob("*") if file.is_file()})
    added = listings[1] - listings[0]
    return sum(map(size_of, added)), len(added)
