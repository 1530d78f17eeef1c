"""`Storage` in a bucket, where each request is slow and a folder cannot be renamed.

A group exists while its manifest does, so the manifest is written last and removed first.

Notes spare a run the reading that an earlier one has done. A note is an empty object in a group,
named by a digest of the facts for which a check passed. Without it, or once the facts have
changed, the check is made again. Only the holder of the lease writes notes.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from anlle.lle_ops.errors import InputError
from anlle.store.copies import COPIES, Extent
from anlle.store.keys import digest
from anlle.store.lease import CLOCK, LEASE, leased
from anlle.store.locations import BucketPath, Location
from anlle.store.s3 import CONNECTIONS, BucketError
from anlle.store.storage import MANIFEST, SHELVES, T, U

# The topic of the note that a group is whole. Its facts are each file's size and ETag.
_WHOLE = "whole"
# The earlier versions of the user's decisions, and of anything else in the store, are left alone.
_PURGED = (*SHELVES, "blocks", "runs", LEASE)


@dataclass(frozen=True)
class Bucket:
    path: BucketPath
    keeps_notes = True

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="anlle-draft-") as scratch:
            yield (draft := Path(scratch, self.path.name))
            with draft.open("rb") as content:
                self.path.write_bytes(content)

    @contextmanager
    def writing_group(self, *, durable: bool) -> Iterator[Path]:
        def send(name: str) -> tuple[str, list[int | str]]:
            content = (draft / name).read_bytes()
            if name in checksums:
                COPIES.add(str(self.path / name), checksums[name], content)
            return name, [len(content), (self.path / name).write_bytes(content)]

        with TemporaryDirectory(prefix="anlle-draft-") as scratch:
            yield (draft := Path(scratch))
            checksums = json.loads((draft / MANIFEST).read_bytes())["files"]
            self.remove()
            sent = dict([*self.side_by_side(send, checksums), send(MANIFEST)])
        (self.path / _note(_WHOLE, sent)).write_bytes(b"")

    def remove(self) -> None:
        names = set(self.path.tree())
        manifests = {name for name in names if name.endswith(f"/{MANIFEST}")}
        self.path.parent.delete(manifests)
        self.path.parent.delete(names - manifests)

    def folders(self) -> list[BucketPath]:
        return sorted(self.path.glob("[!.]*", folders_only=True))

    def groups(self) -> list[BucketPath]:
        parts = (name.partition("/") for name in sorted(self.path.entries()))
        return [self.path / name for name, _, rest in parts if rest == MANIFEST and name[0] != "."]

    def is_group(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def changed_at(self) -> float:
        return max((each.written for each in self.path.tree().values()), default=0)

    def size(self) -> int:
        return sum(each.size for each in self.path.tree().values())

    def stamp(self) -> str:
        return f"{entry.size}:{entry.etag}" if (entry := self.path.entry()) else ""

    def linked_parents(self) -> list[BucketPath]:
        return []

    @contextmanager
    def local_copy(self, names: Iterable[str]) -> Iterator[Path]:
        def download(name: str) -> None:
            original, target = self.path / name if name else self.path, (copy / name).resolve()
            if not target.is_relative_to(copy):
                raise InputError(
                    f"The name of {original} leads out of its folder. Rename or remove it."
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                original.download(file)

        with TemporaryDirectory(prefix="anlle-source-") as scratch:
            copy = Path(scratch, self.path.name).resolve()
            self.side_by_side(download, names)
            try:
                yield copy
            except InputError as error:  # The user knows the original, and not the copy.
                error.args = (str(error).replace(str(copy), str(self.path)),)
                raise

    def read(self, checksum: str, fetch: Callable[[], bytes]) -> bytes:
        return self.extent(checksum, fetch).read()

    def extent(self, checksum: str, fetch: Callable[[], bytes]) -> Extent:
        address = str(self.path)
        return COPIES.get(address, checksum) or COPIES.add(address, checksum, fetch())

    def passes(self, topic: str, facts: Callable[[], object], check: Callable[[], bool]) -> bool:
        names = [each.name for each in self.path.glob(".*")]
        if (note := _note(topic, facts())) in names:
            return True
        if passed := check():
            self._replace_note(topic, names, note)
        return passed

    def damage(self, find: Callable[[], list[T]]) -> list[T] | None:
        if MANIFEST not in (entries := self.path.entries()):
            return None
        files = {name: [each.size, each.etag] for name, each in entries.items() if name[0] != "."}
        if (note := _note(_WHOLE, files)) in entries:
            return []
        if not (found := find()):
            self._replace_note(_WHOLE, entries, note)
        return found

    def note_damage(self) -> None:
        """A server may spoil an object and keep its ETag, so that the note would still match."""
        if self.path.is_leased:
            self._delete_notes(_WHOLE, self.path.entries())

    def side_by_side(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        if len(items := list(items)) < 2:
            return list(map(work, items))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(work, items))

    @contextmanager
    def locked(self) -> Iterator[Callable[[], None]]:
        with leased(self.path) as lease:
            yield lease.renew

    def purge_versions(self) -> bool:
        try:
            for folder in _PURGED:
                (self.path / folder).purge_versions()
        except BucketError:  # It takes permissions that a bucket without versions does not need.
            return not (self.path / LEASE / CLOCK).gets_versions()
        return True

    def contents(self) -> tuple[set[Location], set[Location]]:
        keys = [key.split("/") for key in self.path.entries() if not key.startswith(LEASE)]
        names = {"/".join(key[:depth]) for key in keys for depth in (1, 2, 3)}
        begun = {"/".join(key[:3]) for key in keys if key[0] in SHELVES and key[3:]}
        unsealed = begun - {"/".join(key[:3]) for key in keys if key[3:] == [MANIFEST]}
        return {self.path / each for each in names - unsealed}, {self.path / e for e in unsealed}

    def _replace_note(self, topic: str, names: Collection[str], note: str) -> None:
        if self.path.is_leased:
            self._delete_notes(topic, names)
            (self.path / note).write_bytes(b"")

    def _delete_notes(self, topic: str, names: Collection[str]) -> None:
        self.path.delete(name for name in names if name.startswith(f".{topic}."))


def _note(topic: str, facts: object) -> str:
    return f".{topic}.{digest(facts)}"
