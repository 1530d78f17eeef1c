"""Where a pretrained model's files are, and which revision they hold. Imports no torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.keys import digest
from anlle.tasks.sources.base import stamp

DESCRIPTION = ("config.json", "preprocessor_config.json", "processor_config.json")
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
WEIGHTS = (_WHOLE, "model-*-of-*.safetensors", _INDEX)
_EXTRA = ("torch", "transformers", "huggingface_hub")


@dataclass(frozen=True)
class ModelFiles:
    """One revision of a model: a hub name and a commit, or an absolute folder and its digest."""

    location: str
    revision: str

    @classmethod
    def find(cls, location: str, commit: str | None = None) -> Self:
        """Unless `commit` is given, a hub model stays at the one that its local cache holds."""
        if not all(map(find_spec, _EXTRA)):
            raise InputError(
                "features.model needs torch and transformers. Install anlle with its `models` "
                "extra, or add them: pip install torch 'transformers>=5.27,<6'"
            )
        if Path(location).is_absolute():
            return cls(location, _folder_digest(Path(location)))
        return cls(location, commit or _hub_commit(location))

    @property
    def is_folder(self) -> bool:
        return Path(self.location).is_absolute()

    def config(self) -> dict[str, Any]:
        """What config.json holds. Once that is cached, the hub is not asked."""
        with _asking_the_hub(self.location):
            return _json_object(self._file("config.json"))

    def description(self) -> Path:
        """A local folder that holds the configs of the model and of its image processor."""
        with _asking_the_hub(self.location):
            return self._fetch(DESCRIPTION)

    def weights(self) -> list[Path]:
        """The files of weights, which lie in the same folder."""
        from huggingface_hub.errors import RemoteEntryNotFoundError

        with _asking_the_hub(self.location, "the weights of {!r} are not downloaded"):
            folder, names = self._fetch(WEIGHTS), {_WHOLE}
            if (folder / _INDEX).is_file() and not (folder / _WHOLE).is_file():
                names = set(_json_object(folder / _INDEX).get("weight_map", {}).values()) or names
            # Offline, a snapshot is whatever is cached. Asking by name tells why a file is absent.
            for name in sorted(names):
                with suppress(RemoteEntryNotFoundError):
                    if self._file(name).is_file():
                        continue
                raise InputError(
                    f"features.model: {self.location} has no {name}. Only safetensors are read, as "
                    "other formats can run code. Save the model with `save_pretrained`."
                )
        return [folder / name for name in sorted(names)]

    def _file(self, name: str) -> Path:
        if self.is_folder:
            return Path(self.location, name)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.location, name, revision=self.revision))

    def _fetch(self, patterns: tuple[str, ...]) -> Path:
        if self.is_folder:
            return Path(self.location)
        from huggingface_hub import snapshot_download

        return Path(
            snapshot_download(self.location, revision=self.revision, allow_patterns=[*patterns])
        )


def _json_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    raise InputError(f"features.model: {path} is damaged. Save or download the model again.")


def _folder_digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(
            f"features.model: {folder} is not a folder with a config.json. Give a folder that "
            "`save_pretrained` wrote, or a name on the Hugging Face Hub."
        )
    files = sorted(file for pattern in DESCRIPTION + WEIGHTS for file in folder.glob(pattern))
    try:
        return digest({file.name: _file_digest(file, stamp(file)) for file in files})
    except OSError as error:
        raise InputError(
            f"features.model: cannot read {error.filename}: {error.strerror}."
        ) from None


@lru_cache(maxsize=256)
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hub_commit(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _asking_the_hub(name):
        cached = try_to_load_from_cache(name, "config.json")
        path = cached if isinstance(cached, str) else hf_hub_download(name, "config.json")
    # The cache's documented layout: snapshots/<commit>/<file>.
    return Path(path).parent.name


@contextmanager
def _asking_the_hub(name: str, lack: str = "{!r} is not in the local cache") -> Iterator[None]:
    """With telemetry off, and failures put in the user's terms."""
    from httpx2 import HTTPError
    from huggingface_hub import constants, errors

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except (errors.HFValidationError, errors.LocalEntryNotFoundError, HTTPError) as error:
        # The client reports a refusal that it does not recognise as a failed connection.
        answer = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = answer.response.status_code if isinstance(answer, errors.HfHubHTTPError) else None
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"features.model: {name!r} is neither a folder nor a transformers model that the "
                "Hugging Face Hub offers. Check the name (such as 'facebook/dinov2-small'); for a "
                "private or gated model, set HF_TOKEN."
            ) from None
        raise AnlleError(
            f"features.model: {lack.format(name)}, and the Hugging Face Hub cannot "
            f"be reached ({answer or error}). Run once with a network, or give a folder that holds "
            "the model."
        ) from None
