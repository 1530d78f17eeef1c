"""Users' labels and ids as names of folders and files that every system takes."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

from anlle.tasks.sources.images.naming import is_hidden

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MOST_BYTES = 200


def safe_name(text: str) -> str:
    """Return a name that is no path or device, and that no loader passes over as hidden."""
    name = _UNSAFE.sub("_", text).encode()[:_MOST_BYTES].decode(errors="ignore").rstrip(". ")
    name = re.sub(r"^[._ ]{2,}|^[. ]", "_", name)
    return f"_{name}" if not name or _DEVICE.fullmatch(name) or is_hidden(name) else name


class Folder:
    """Hands out the names within one folder. Two never differ only in case, as macOS requires."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken, self._numbers = set(map(_key, reserved)), dict[str, "count[int]"]()

    def name_for(self, stem: str, ending: str = "") -> str:
        stem = safe_name(stem)
        name, numbers = stem + ending, self._numbers.setdefault(_key(stem + ending), count(2))
        while _key(name) in self._taken:
            name = f"{stem}-{next(numbers)}{ending}"
        self._taken.add(_key(name))
        return name


def folder_names(texts: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """Return a folder's name for each text. Those that are safe as they are keep theirs."""
    folder = Folder(reserved)
    ordered = sorted(set(texts) - {""}, key=lambda text: (safe_name(text) != text, text))
    return {text: folder.name_for(text) for text in ordered}


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
