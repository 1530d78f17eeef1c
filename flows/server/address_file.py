"""The lines in a folder's `prefect.toml` that lead every terminal to the server of `anlle serve`.

One has the server's address. The other names a Prefect profile with its password, which cannot
be in `prefect.toml` itself: others may read that file, and it is often committed.

The lines are marked as ours, and the rest of the file is never changed. They count only while
their writer holds the folder's lock: after a crash, the port may belong to another server.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from anlle.lle_ops.errors import InputError
from anlle.store.files import replacing

SERVER_FOLDER = ".anlle-server"
_MARK = "# added by `anlle serve` while it runs"
_OUR_LINE = re.compile(rf"^.*{re.escape(_MARK)}\r?\n?", re.MULTILINE)
_API_HEADER = re.compile(r"^[ \t]*\[[ \t]*api[ \t]*\].*\n", re.MULTILINE)


class AddressFile:
    """A folder's `prefect.toml`, and the lock that shows whether our lines in it are current."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "prefect.toml"
        self._lock_file = folder / SERVER_FOLDER / "serve.lock"
        self.profile_file = folder / SERVER_FOLDER / "profiles.toml"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder against a second `anlle serve`, and remove our lines before and after."""
        lock = FileLock(self._lock_file)
        try:
            self._lock_file.parent.mkdir(mode=0o700, exist_ok=True)
            self._lock_file.with_name(".gitignore").write_text("*\n")
            lock.acquire(timeout=1)  # Longer than `prepare` holds the lock.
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
        """Add the line with `url`, unless the user's own content already names a server."""
        text = self._read()
        api = self._parse(text).get("api", {})
        if "url" in api:
            return
        line = f"url = {_quoted(url)}  {_MARK}\n"
        if header := _API_HEADER.search(text):
            text = text[: header.end()] + line + text[header.end() :]
        else:
            text = f"api.{line}{text}"
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(text).get("api") == api | {"url": url}:
                self._write(text)
                return
        raise InputError(f"Cannot add the server to {self._file}. Write its `api` as [api] lines.")

    def share_password(self, password: str) -> None:
        """Write the active Prefect profile, plus `password`, to a private file, and name that file.

        Prefect reads only one file of profiles, so the copy keeps the user's settings in force.
        A file that the user has named in `prefect.toml` stays the one that Prefect reads.
        """
        from prefect.context import get_settings_context

        profile = get_settings_context().profile
        settings = profile.to_environment_variables() | {"PREFECT_API_AUTH_STRING": password}
        lines = [f"active = {_quoted(profile.name)}", f"[profiles.{_quoted(profile.name)}]"]
        lines += [f"{name} = {_quoted(value)}" for name, value in settings.items()]
        with replacing(self.profile_file) as draft:
            draft.touch(mode=0o600, exist_ok=False)
            draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
        if "profiles_path" not in self._parse(text := self._read()):
            self._write(f"profiles_path = {_quoted(str(self.profile_file))}  {_MARK}\n{text}")

    def prepare(self) -> None:
        """Remove the lines of a killed `anlle serve`, and refuse settings that Prefect cannot use.

        Call it before Prefect is imported, which reads the file and would fail with a traceback.
        """
        if _MARK in self._read():
            with suppress(Timeout, OSError), FileLock(self._lock_file, timeout=0.2):
                self._remove()
        self._parse(text := self._read())
        folder = self.profile_file.parent
        if _MARK in text and folder.exists() and not os.access(folder, os.X_OK):
            raise InputError(
                f"Another user's `anlle serve` has claimed {self._file.parent}, and its server is "
                "private. Work in another folder, or use `anlle run --direct`."
            )

        from prefect.settings import Settings

        try:
            Settings()
        except ValidationError as error:
            raise InputError(
                f"Prefect refuses its setting `{error.errors()[0]['loc'][-1]}`. Mend it in "
                "prefect.toml, your Prefect profile or the environment."
            ) from None

    def _remove(self) -> None:
        rest, found = _OUR_LINE.subn("", self._read())
        if found and rest:
            self._write(rest)
        elif found:
            self._file.unlink(missing_ok=True)
        self.profile_file.unlink(missing_ok=True)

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
        with replacing(target) as draft:
            draft.touch()
            if target.exists():
                draft.chmod(target.stat().st_mode)  # It may hold an API key.
            draft.write_bytes(text.encode())


def _quoted(text: str) -> str:
    """`text` as a TOML string. TOML has JSON's escapes, except those for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)
