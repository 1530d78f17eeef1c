"""File operations that a crash cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Hidden, so that no listing of stages, segments or runs takes a draft for the real thing.
DRAFT_PREFIX = ".draft-"


def draft_beside(path: Path) -> Path:
    return path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then replaces `path` in one step."""
    draft = draft_beside(path)
    try:
        yield draft
        flush(draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def flush(path: Path) -> None:
    """Force a file, or a folder's listing, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    """Make a file or folder vanish at once, if it is there, and then free its space."""
    if path.is_dir():
        shutil.rmtree(path.rename(draft_beside(path)), ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def folders_in(path: Path) -> list[Path]:
    return sorted(child for child in path.glob("[!.]*") if child.is_dir())


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
