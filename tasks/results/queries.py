"""Which input a user means by an id or by a file's path."""

import os
from pathlib import Path

from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.images.naming import storable
from anlle.tasks.stages.catalog import CatalogView

EXCLUDED = "your corrections leave it out"


def id_meant(run: StoredRun, query: str) -> str | None:
    """The input with this id or in this file, even if it was skipped or excluded."""
    catalog, path = CatalogView.of(run), query_path(query)
    known = {*catalog.ids[:].tolist(), *catalog.skipped_ids[:].tolist(), *catalog.excluded}
    if (id_ := storable(query)) in known:
        return id_
    if (id_ := query.removeprefix(f"{run.record.source}/")) in known:  # As in a bucket.
        return id_
    if not os.path.isfile(path):  # noqa: PTH113 - an id may be too long for a path
        return None
    return next((each for each in _ids_of_file(run, path) if each in known), None)


def query_path(query: str) -> Path:
    # Unlike Path's, these leave an id such as `~draft` as it is, and take `..` out.
    return Path(os.path.abspath(os.path.expanduser(query)))  # noqa: PTH100, PTH111


def _ids_of_file(run: StoredRun, path: Path) -> list[str]:
    """Its paths below the source, before and after links are followed."""
    source = run.record.config["source"]["path"]
    if source is None or not Path(source).is_dir():
        return []
    return [
        storable(each.relative_to(folder).as_posix())
        for each in (path, path.resolve())
        for folder in each.parents
        if folder.samefile(source)
    ]
