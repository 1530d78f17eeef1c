"""A plan as a folder of images, or as a list of the inputs to keep."""

import posixpath
from collections.abc import Iterator
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np

from anlle.configs.loading import config_of
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import InputError
from anlle.tasks.cleaning.names import Folder, folder_names
from anlle.tasks.cleaning.plan import ANLLE, Change, Plan
from anlle.tasks.output.export import write_table
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.images.naming import is_image
from anlle.tasks.sources.opening import open_source
from anlle.tasks.stages.catalog import CatalogView

CHANGES, KEPT, METADATA = _OUR_FILES = ("changes.csv", "kept.csv", "metadata.parquet")
_CHANGES_HEADER = ("id", "action", "from", "to", "reason", "decided_by")
_NO_PART = "unassigned"
# Git and buckets drop an empty folder. Loaders pass over a hidden file.
_PLACEHOLDER = ".keep"


def kept_table(plan: Plan) -> dict[str, Array]:
    """Return the list of the inputs to keep, with the user's own columns."""
    table = plan.review.cases.table
    own = {"label": plan.standing.labels, "part": plan.parts}
    has_groups = bool((table["group"] != "").any())
    names = ("id", "path", "label", "part", "hash", *["group"] * has_groups, *table.user_columns)
    return {name: (own if name in own else table)[name][plan.standing.is_kept] for name in names}


def require_files(run: StoredRun, *, link: bool) -> None:
    catalog, source = CatalogView.of(run), run.record.config["source"]
    if catalog.sizes is None or source["dataset"]:
        raise InputError(
            f"The inputs of run {run.record.run} are no image files, so there is no folder to "
            "write. For a list of the rows to keep, give -o a name that ends in .csv or .parquet."
        )
    if link and not Path(source["path"], run.ids[0]).is_file():
        raise InputError("--link needs the images as files on this machine. Leave it out, to copy.")


def write_folder(plan: Plan, folder: Path, *, link: bool) -> list[Change]:
    """Fill an empty folder, and return the changes that its names needed."""
    run, kept = plan.review.run, kept_table(plan)
    ids, labels, parts = (kept[name].tolist() for name in ("id", "label", "part"))
    parts = [part or _NO_PART for part in parts] if any(parts) else parts
    of_label, of_part = (folder_names(each, _OUR_FILES) for each in (labels, parts))
    homes = [
        posixpath.join(of_part.get(part, ""), of_label.get(label, ""))
        for part, label in zip(parts, labels, strict=True)
    ]
    # An unlabelled image lies beside the classes' folders and our tables.
    beside, folders = (*_OUR_FILES, *of_label.values(), *of_part.values()), dict[str, Folder]()
    for home, label in set(zip(homes, labels, strict=True)):
        folders[home] = Folder(() if label else beside)
        (folder / home).mkdir(parents=True, exist_ok=True)
    # ImageFolder numbers the folders that it finds, so each labelled part needs every class's.
    for part in {part for part, label in zip(parts, labels, strict=True) if label}:
        for name in of_label.values():
            if not (empty := folder / of_part.get(part, "") / name).exists():
                empty.mkdir()
                (empty / _PLACEHOLDER).touch()
    paths, changes, row_of = [""] * len(ids), [], {id_: row for row, id_ in enumerate(ids)}
    # Of two namesakes, the one that was already in that class keeps its name.
    is_relabelled = kept["label"] != plan.review.source_labels[plan.standing.is_kept]
    for row in np.argsort(is_relabelled, kind="stable").tolist():
        id_, home = ids[row], homes[row]
        own = posixpath.basename(id_)
        name = folders[home].name_for(*(posixpath.splitext(own) if is_image(own) else (own, "")))
        paths[row] = posixpath.join(home, name)
        if name != own:
            reason = "Its name is taken, or is no safe name for a file"
            changes.append(Change(id_, "moved", own, name, reason, ANLLE))
        if (label := labels[row]) and of_label[label] != label:
            reason = "Its label is no safe name for a folder"
            changes.append(Change(id_, "moved", label, of_label[label], reason, ANLLE))
    for id_, content in _unchanged_files(run, plan.standing.is_kept):
        row = row_of[id_]
        paths[row] += "" if is_image(id_) else _ending(content)
        if link:
            (folder / paths[row]).symlink_to(kept["path"][row])
        else:
            with (folder / paths[row]).open("xb") as file:
                file.write(content)
    kept["path"] = np.array(paths, TEXT)
    write_table(folder / KEPT, kept)
    columns = zip(*plan.changes, *changes, strict=True) if plan.changes or changes else [()] * 6
    write_table(
        folder / CHANGES,
        {n: np.array(c, TEXT) for n, c in zip(_CHANGES_HEADER, columns, strict=True)},
    )
    are_folders_enough = all(labels) or not any(labels)
    if len(kept) > 5 or not are_folders_enough or any(k != v for k, v in of_label.items()):
        _write_metadata(folder, kept, np.array([of_part.get(each, "") for each in parts], TEXT))
    return changes


def _write_metadata(folder: Path, kept: dict[str, Array], tops: Array) -> None:
    """Write a table into each part, as Hugging Face reads them.

    It is Parquet, because the types that a loader guesses from CSV can differ from part to part.
    """
    shown = {
        name: each for name, each in kept.items() if name not in ("id", "path", "part", "hash")
    }
    for top in set(tops.tolist()):
        rows = tops == top
        names = [path.removeprefix(f"{top}/") for path in kept["path"][rows].tolist()]
        table = {name: each[rows] for name, each in shown.items()}
        write_table(folder / top / METADATA, {"file_name": np.array(names, TEXT)} | table)


def _unchanged_files(run: StoredRun, is_kept: Array) -> Iterator[tuple[str, bytes]]:
    """Each kept input's id and bytes, which must be those that the run checked."""
    if (file_hashes := CatalogView.of(run).file_hashes) is None:
        raise InputError(f"Run {run.record.run} is too old to tell a changed file. Run again.")
    expected = dict(zip(run.ids[is_kept].tolist(), file_hashes[is_kept].tolist(), strict=True))
    for id_, content in open_source(config_of(run.record.config)).read_files(expected):
        if not isinstance(content, bytes):
            problem = f"cannot be read any more: {content}"
        elif sha256(content).digest()[: HASH.itemsize].rstrip(b"\0") != expected[id_]:
            problem = "has changed since then"
        else:
            yield id_, content
            continue
        raise InputError(
            f"Run {run.record.run} checked {id_} in {run.record.source}, but it {problem}. Run "
            "again, and then clean."
        )


def _ending(content: bytes) -> str:
    """The ending for an image that had no file of its own, such as a row of a Parquet table."""
    from PIL import Image

    with Image.open(BytesIO(content)) as image:
        kind = str(image.format).lower()
    return {"jpeg": ".jpg", "mpo": ".jpg", "jpeg2000": ".jp2"}.get(kind, f".{kind}")
