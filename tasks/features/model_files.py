"""Where a pretrained model's files are, and which revision they hold. Imports no torch."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.store.keys import digest
from anlle.tasks.sources.base import stamp

DESCRIPTION = ("config.json", "preprocessor_config.json", "processor_config.json")
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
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

    def fetch(self, patterns: tuple[str, ...]) -> Path:
        """A local folder that holds those of the model's files that match."""
        if self.is_folder:
            return Path(self.location)
        from huggingface_hub import snapshot_download

        with _asking_the_hub(self.location):
            return Path(
                snapshot_download(self.location, revision=self.revision, allow_patterns=[*patterns])
            )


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
def _asking_the_hub(name: str) -> Iterator[None]:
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
            f"features.model: {name!r} is not in the local cache, and the Hugging Face Hub cannot "
            f"be reached ({answer or error}). Run once with a network, or give a folder that holds "
            "the model."
        ) from None
