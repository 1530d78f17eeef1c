"""Finding the built-in model's weights on this machine, or downloading them once."""

import threading
from concurrent.futures import Future
from pathlib import Path

from anlle.lle_ops.errors import AnlleError
from anlle.tasks.sources.datasets.downloads import cache_folder, data_folders, file_sha256

REPOSITORY = "facebook/dinov2-small"
# A commit of that repository on the Hugging Face Hub, and the checksum of its weights.
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_NAME_ON_THE_HUB, _NAME_OF_A_COPY = "model.safetensors", "dinov2-small.safetensors"
_ANSWER_SECONDS = 5


def weights_at_hand() -> Path | None:
    """The publisher's safetensors file, with its checksum verified, if this machine has it.

    A copy in ANLLE_DATA_DIR or in anlle's cache folder comes first, and then the cache of the hub's
    client.
    """
    for folder in (*data_folders(), cache_folder()):
        if (copy := folder / _NAME_OF_A_COPY).is_file():
            return _checked_copy(copy)

    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, _NAME_ON_THE_HUB, revision=REVISION)
    return Path(cached) if isinstance(cached, str) and file_sha256(Path(cached)) == SHA256 else None


def weights_file() -> Path:
    """The weights that are at hand, or else those that the hub gives."""
    from httpx2 import HTTPError
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        if found := weights_at_hand():
            return found
        _wait_for_an_answer_from_the_hub()
        # Forced, or the client would hand back a damaged file from its cache.
        download = hf_hub_download(
            REPOSITORY, _NAME_ON_THE_HUB, revision=REVISION, force_download=True
        )
    # The client's transfers through Xet fail with a RuntimeError.
    except (HTTPError, OSError, RuntimeError, ValueError) as error:
        raise _not_downloaded(str(error).strip().split("\n")[0] or type(error).__name__) from None
    if file_sha256(path := Path(download)) != SHA256:
        path.resolve().unlink()  # Other programs read this cache too, and verify nothing.
        raise _not_downloaded("the file that came has the wrong checksum")
    return path


def _checked_copy(path: Path) -> Path:
    try:
        found = file_sha256(path)
    except OSError as error:
        raise AnlleError(f"Cannot read {path}: {error.strerror}.") from None
    if found != SHA256:
        raise AnlleError(
            f"{path} does not hold the built-in model's weights: its SHA-256 is {found}, not "
            f"{SHA256}. Delete it, and they are downloaded; or replace it with {_address()}"
        )
    return path


def _wait_for_an_answer_from_the_hub() -> None:
    """Raises within seconds if the hub is out of reach, where a download would retry for minutes.

    The request has a thread of its own, because its timeout starts anew for each of the host's
    addresses, and does not cover looking them up.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    # A small file, since a mirror may fetch the whole of a file before it answers.
    url = hf_hub_url(REPOSITORY, "config.json", revision=REVISION)
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_hf_file_metadata(url, timeout=2 * _ANSWER_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_ANSWER_SECONDS)
    if not answer.done():
        raise TimeoutError(f"no answer within {_ANSWER_SECONDS} seconds")
    answer.result()


def _address() -> str:
    return f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{_NAME_ON_THE_HUB}"


def _not_downloaded(reason: str) -> AnlleError:
    return AnlleError(
        "The built-in model's weights (88 MB) are not on this machine, and could not be downloaded "
        f"from the Hugging Face Hub ({reason.rstrip('.')}). Run once with a network. Or fetch "
        f"{_address()} elsewhere, and save it as {cache_folder() / _NAME_OF_A_COPY} (or under that "
        'name in the folder that ANLLE_DATA_DIR names). Or set features.model = "pixels", which '
        "needs no model but cannot tell what a photograph shows."
    )
