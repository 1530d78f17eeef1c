"""The line in a folder's `prefect.toml` that tells every terminal where `anlle serve` is.

The line is marked as ours, and the rest of the file is never changed. It counts only while its
writer holds the folder's lock: after a crash, its port may belong to another folder's server.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from anlle.lle_ops.errors import InputError
from anlle.store.files import replacing

SERVER_FOLDER = ".anlle-server"
_MARK = "# added by `anlle serve` while it runs"
_OUR_LINE = re.compile(rf"^.*{re.escape(_MARK)}\r?\n?", re.MULTILINE)
_API_HEADER = re.compile(r"^[ \t]*\[[ \t]*api[ \t]*\].*\n", re.MULTILINE)


class AddressFile:
    """A folder's `prefect.toml`, and the lock that shows whether our line in it is current."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "prefect.toml"
        self._lock_file = folder / SERVER_FOLDER / "serve.lock"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be this folder's only `anlle serve`, starting and ending with no line of ours."""
        lock = FileLock(self._lock_file)
        try:
            self._lock_file.parent.mkdir(mode=0o700, exist_ok=True)
            self._lock_file.with_name(".gitignore").write_text("*\n")
            lock.acquire(timeout=1)  # Outlasts a look by `remove_if_stale`.
        except Timeout:
            raise InputError(
                f"`anlle serve` is already running in {self._file.parent}. Stop it first."
            ) from None
        except OSError as error:
            raise InputError(f"`anlle serve` needs a folder that it can write: {error}") from None
        try:
            self._remove()
            yield
        finally:
            self._remove()
            lock.release()

    def point_to(self, url: str) -> None:
        """Add our line, unless the user's own content already names a server."""
        text = self._read()
        api = self._parse(text).get("api", {})
        if "url" in api:
            return
        line = f"url = {json.dumps(url)}  {_MARK}\n"
        if header := _API_HEADER.search(text):
            text = text[: header.end()] + line + text[header.end() :]
        else:
            text = f"api.{line}{text}"
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(text).get("api") == api | {"url": url}:
                self._write(text)
                return
        raise InputError(f"Cannot add the server to {self._file}. Write its `api` as [api] lines.")

    def remove_if_stale(self) -> None:
        """Remove a line that a killed `anlle serve` left behind."""
        if _MARK in self._read():
            with suppress(Timeout, OSError), FileLock(self._lock_file, timeout=0.2):
                self._remove()

    def check(self) -> None:
        """Refuse a file that would make Prefect fail as it is imported."""
        self._parse(self._read())

    def _remove(self) -> None:
        rest, found = _OUR_LINE.subn("", self._read())
        if found and rest:
            self._write(rest)
        elif found:
            self._file.unlink(missing_ok=True)

    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self._file} is not valid TOML: {error}") from None

    def _read(self) -> str:
        try:
            return self._file.read_bytes().decode()  # Bytes keep the user's line ends.
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {self._file}: {error}") from None

    def _write(self, text: str) -> None:
        """Replace the file whole, so that a crash cannot cost the user their settings."""
        target = self._file.resolve()
        try:
            with replacing(target) as draft:
                draft.touch()
                if target.exists():
                    draft.chmod(target.stat().st_mode)  # It may hold an API key.
                draft.write_bytes(text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {self._file}: {error}") from None
