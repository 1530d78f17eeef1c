"""The folder or file that `anlle clean` writes. It replaces only what it wrote itself."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import Any

from filelock import FileLock

from anlle.lle_ops.errors import InputError
from anlle.store.files import write_text

LIST_ENDINGS = (".csv", ".parquet")
_MANIFEST = ".anlle-clean.json"
# A file manager leaves these in any folder that it shows. They go along to the new output.
_VIEWERS_FILES = (".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class Destination:
    """A manifest lists what was written, with checksums, and the part that a split gave each hash.

    It lies inside a folder, so that the two change together, and beside a list.
    """

    path: Path

    @property
    def is_list(self) -> bool:
        return self.path.suffix.lower() in LIST_ENDINGS and not self.path.is_dir()

    def earlier_parts(self, shares: Mapping[str, float]) -> dict[str, str]:
        """The part of each content hash, if the earlier output was split by these shares."""
        manifest = self._manifest
        return dict(manifest["parts"]) if manifest.get("shares") == dict(shares) else {}

    def require_ours(self) -> None:
        if self.is_list:
            is_ours = not self.path.exists() or _mark(self.path) in self._manifest.get("lists", ())
            foreign = None if is_ours else self.path
        elif self.path.exists() and not self.path.is_dir():
            foreign = self.path
        else:
            written = self._manifest.get("files", {})
            found = _files_in(self.path)
            foreign = next((f for name, f in found if written.get(name) != _mark(f)), None)
        if foreign:
            raise InputError(
                f"{foreign} is not as `anlle clean` wrote it, and would be lost. Move it away, or "
                "write elsewhere."
            )

    @contextmanager
    def replacing(self, split: Mapping[str, Any]) -> Iterator[Path]:
        """Give a draft to write, which then takes the place of the earlier output as a whole."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft, lock = self._beside("new"), self._beside("lock")
        with FileLock(lock):
            self._recover()
            try:
                draft.mkdir()
                yield draft / self.path.name if self.is_list else draft
                (self._put_list if self.is_list else self._put_folder)(draft, split)
            finally:
                self._recover()
                with suppress(OSError):
                    lock.unlink()

    def _put_list(self, draft: Path, split: Mapping[str, Any]) -> None:
        self.require_ours()
        new = draft / self.path.name
        # Both are ours until the next time, whichever of them a kill leaves.
        lists = [_mark(each) for each in (new, self.path) if each.exists()]
        write_text(self._beside("json"), json.dumps({"lists": lists, **split}))
        new.replace(self.path)

    def _put_folder(self, draft: Path, split: Mapping[str, Any]) -> None:
        files = {name: _mark(file) for name, file in _files_in(draft)}
        (draft / _MANIFEST).write_text(json.dumps({"files": files, **split}))
        for name, _, found in os.walk(self.path):
            home = draft / Path(name).relative_to(self.path)
            for each in set(_VIEWERS_FILES) & set(found) if home.is_dir() else ():
                shutil.copy2(Path(name, each), home)
        os.sync()
        self.require_ours()  # Someone may have added a file while the draft was written.
        with suppress(FileNotFoundError):
            self.path.rename(self._beside("old"))
        draft.rename(self.path)

    def _recover(self) -> None:
        """Clear away the drafts, and put back an earlier output that a kill left set aside."""
        if (old := self._beside("old")).exists() and not self.path.exists():
            old.rename(self.path)
        for leftover in (old, self._beside("new")):
            if leftover.exists():
                shutil.rmtree(leftover)

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f".{self.path.name}.anlle-{ending}")

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        folder = self.path if self.path.exists() else self._beside("old")
        with suppress(OSError, ValueError, TypeError):
            file = self._beside("json") if self.is_list else folder / _MANIFEST
            return dict(json.loads(file.read_bytes()))
        return {}


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file and link below a folder, with its path from there, but for the manifest."""
    for name, folders, files in os.walk(folder):
        above = Path(name).relative_to(folder).as_posix()
        for each in (*files, *(each for each in folders if Path(name, each).is_symlink())):
            if (above, each) != (".", _MANIFEST) and each not in _VIEWERS_FILES:
                yield f"{above}/{each}", Path(name, each)


def _mark(file: Path) -> str:
    """Where a link leads, or the checksum of a file."""
    if file.is_symlink():
        return str(file.readlink())
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        return file_digest(opened, "sha256").hexdigest()[:16]
