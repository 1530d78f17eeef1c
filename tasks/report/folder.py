"""The report as a folder: the page, and a picture of every sample for it to load as needed."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from anlle.configs.loading import config_of
from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import available_cores
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.files import write_text
from anlle.tasks.report.page import render
from anlle.tasks.results.run import Run
from anlle.tasks.results.stored_run import require_finished
from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.decoding import Picture
from anlle.tasks.sources.opening import open_source

PAGE = "index.html"
# Lists what was written here, and so what may be replaced or removed.
_LEDGER = ".anlle-report"
_PICTURE = re.compile(r"pictures/[0-9a-f]{2}/[0-9a-f]{30}\.(jpg|png)")
_LONGEST_SIDE = 512
# A file whose grey levels differ from the stored sample's by more, on average, has been replaced.
_SAME_PICTURE = 8
_BATCH = 256


def write_report_folder(run: Run, folder: Path) -> None:
    require_finished(run)
    ledger = folder / _LEDGER
    if folder.is_file() or ((folder / PAGE).exists() and not ledger.exists()):
        taken = folder if folder.is_file() else folder / PAGE
        raise InputError(f"{taken} exists, and is no report folder's. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    earlier = set(ledger.read_text(encoding="utf-8").split() if ledger.exists() else ())
    earlier = set(filter(_PICTURE.fullmatch, earlier))

    hashes = run.hashes.tolist() if run.images([0]) is not None else []
    stems = [f"pictures/{name[:2]}/{name[2:]}" for name in (f"{h.hex():0<32}" for h in hashes)]
    # Noted first, so that what a killed command leaves is still known to be ours.
    coming = {f"{stem}.{ending}" for stem in stems for ending in ("jpg", "png")}
    write_text(ledger, "\n".join(sorted(earlier | coming)))
    names = _write_pictures(run, folder, stems) if stems else []
    write_text(folder / PAGE, render(run, [names[row] for row in run.rows] if names else None))
    for stale in (earlier | coming).difference(names):
        (folder / stale).unlink(missing_ok=True)
    write_text(ledger, "\n".join(sorted(names)))


def _write_pictures(run: Run, folder: Path, stems: list[str]) -> list[str]:
    """A name for each row: a JPEG made from the source if that shows more, else a stored PNG.

    Names are those of the content, so a picture that is there already stays.
    """
    lacking = {row for row, stem in enumerate(stems) if not (folder / f"{stem}.jpg").exists()}
    with ThreadPoolExecutor(workers := available_cores()) as pool:
        originals, range_ = _originals(run, lacking), run.record.config["source"].get("range")

        def enlarge(row: int, content: bytes) -> None:
            if (image := _larger(content, range_, _stored(run, [row])[0])) is not None:
                _save(image, folder / f"{stems[row]}.jpg")
                lacking.discard(row)

        while batch := list(islice(originals, 2 * workers)):
            list(pool.map(enlarge, *zip(*batch, strict=True)))
        rows = sorted(row for row in lacking if not (folder / f"{stems[row]}.png").exists())
        for part in slices(len(rows), _BATCH):
            images = map(Image.fromarray, _stored(run, rows[part]))
            list(pool.map(_save, images, (folder / f"{stems[row]}.png" for row in rows[part])))
    return [f"{stem}.{'png' if row in lacking else 'jpg'}" for row, stem in enumerate(stems)]


def _originals(run: Run, rows: set[int]) -> Iterator[tuple[int, bytes]]:
    """Each row's file from the source, if it can be read and is larger than the stored sample."""
    first = np.unique(run.rows, return_index=True)[1]
    wanted = {run.ids[first[row]]: row for row in rows}
    stored_side = max(_stored(run, [0]).shape[1:3])
    with suppress(AnlleError, OSError):
        files = open_source(config_of(run.record.config)).read_files(wanted) if wanted else ()
        for id_, content in files:
            if isinstance(content, UnreadableError):
                continue
            with suppress(UnreadableError):
                form = Picture(content).form_within(_LONGEST_SIDE)
                if max(form.height, form.width) > stored_side:
                    yield wanted[id_], content


def _larger(
    content: bytes, range_: tuple[float, float] | None, stored: Array
) -> Image.Image | None:
    """The file's picture, unless it is no longer the one that the run stored."""
    try:
        picture = Picture(content, range_)
        picture.draft(form := picture.form_within(_LONGEST_SIDE))
        image = Image.fromarray(picture.pixels(form))
    except UnreadableError:
        return None
    now, then = (
        np.asarray(each.convert("L").resize((16, 16)), float)
        for each in (image, Image.fromarray(stored))
    )
    return image if np.abs(now - then).mean() <= _SAME_PICTURE else None


def _stored(run: Run, rows: list[int]) -> Array:
    images = run.images(rows)
    assert images is not None
    return images


def _save(image: Image.Image, path: Path) -> None:
    """Under its name only once it is whole. Not flushed: there may be 60,000."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(draft := path.with_name(f".{path.name}"), quality=85)
    draft.replace(path)
