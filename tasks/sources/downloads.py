"""Finding or fetching the files of the named data sets."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from anlle.lle_ops.errors import AnlleError, InputError


@dataclass(frozen=True)
class Download:
    name: str
    sha256: str
    urls: tuple[str, ...]

    def fetch(self, given: Path | None = None) -> Path:
        """The file: as `given`, from ANLLE_DATA_DIR, from the cache, or downloaded into it."""
        import pooch

        if given is not None:
            return self._checked(given / self.name if given.is_dir() else given)
        if (folder := os.environ.get("ANLLE_DATA_DIR")) and (Path(folder) / self.name).exists():
            return self._checked(Path(folder) / self.name)
        cache = Path(os.environ.get("ANLLE_CACHE_DIR") or pooch.os_cache("anlle"))
        failures = []
        for url in self.urls:
            try:
                return Path(pooch.retrieve(url, f"sha256:{self.sha256}", self.name, cache))
            except (OSError, ValueError) as error:
                reason = "wrong checksum" if type(error) is ValueError else type(error).__name__
                failures.append(f"{url} ({reason})")
        raise AnlleError(
            f"Could not download {self.name} from {' or '.join(failures)}. Put the file (SHA-256 "
            f"{self.sha256}) in {cache}, or in a folder that ANLLE_DATA_DIR names."
        )

    def _checked(self, path: Path) -> Path:
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != self.sha256:
            raise InputError(
                f"{path} has the wrong checksum: its SHA-256 is {found}, not {self.sha256}. "
                f"Replace it with the original {self.name}, or read it as your own data with "
                f"`anlle run {path}`."
            )
        return path
