"""Finding or fetching the files of the named data sets."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.files import replacing


def data_folders(subfolder: str = "") -> list[Path]:
    """Where the user may have put a file to spare its download: in ANLLE_DATA_DIR, if it is set."""
    data = os.environ.get("ANLLE_DATA_DIR")
    return [Path(data, subfolder), Path(data)] if data else []


def cache_folder() -> Path:
    """The folder in which anlle keeps what it downloads."""
    import pooch

    return Path(os.environ.get("ANLLE_CACHE_DIR") or pooch.os_cache("anlle"))


def file_sha256(path: Path, *, decompressed: bool = False) -> str:
    """The checksum of a file, or of what gzip makes of it."""
    try:
        with gzip.open(path) if decompressed else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return "unreadable"


@dataclass(frozen=True)
class Download:
    """One file of a named data set, and its checksum.

    For a `.gz` file, `sha256` is that of the content: packagers compress it anew. `subfolder` keeps
    apart data sets whose files share names. `installed` is where a system package puts the file.
    """

    name: str
    sha256: str
    urls: tuple[str, ...]
    subfolder: str = ""
    installed: Path | None = None

    def fetch(self, given: Path | None = None) -> Path:
        """The file: as `given`, from ANLLE_DATA_DIR, installed, cached, or downloaded."""
        import pooch

        if given is not None:
            return self._checked(given / self.name if given.is_dir() else given)
        for folder in (*data_folders(self.subfolder), self.installed):
            if folder and (folder / self.name).exists():
                return self._checked(folder / self.name)
        cache = cache_folder() / self.subfolder
        path = cache / self.name
        if path.is_file() and self._digest(path) == self.sha256:
            return path
        failures = []
        for url in self.urls:
            pooch.get_logger().info("Downloading %s to %s", url, cache)
            try:
                cache.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    pooch.HTTPDownloader()(url, str(draft), None)
                    self._checked(draft)
                return path
            except (OSError, ValueError) as error:
                reason = "wrong checksum" if type(error) is InputError else type(error).__name__
                failures.append(f"{url} ({reason})")
        raise AnlleError(
            f"Could not download {self.name} from {' or '.join(failures)}. Put the file "
            f"({self._measure} {self.sha256}) in {cache}, or in a folder that ANLLE_DATA_DIR names."
        )

    @property
    def _measure(self) -> str:
        return "decompressed SHA-256" if self.name.endswith(".gz") else "SHA-256"

    def _digest(self, path: Path) -> str:
        return file_sha256(path, decompressed=self.name.endswith(".gz"))

    def _checked(self, path: Path) -> Path:
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        if (found := self._digest(path)) != self.sha256:
            raise InputError(
                f"{path} has the wrong checksum: its {self._measure} is {found}, not "
                f"{self.sha256}. Replace it with the original {self.name}, or read it as your own "
                f"data with `anlle run {path}`."
            )
        return path
