"""From a preset's name, a TOML file or a data path, plus overrides, to a checked config."""

import hashlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from anlle.configs.addresses import anchored, bucket_address
from anlle.configs.schema import LABEL_WORDS, MODEL_WORDS, Config
from anlle.lle_ops.errors import InputError, unknown

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
_PATH_KEYS = ("source.path", "source.labels", "source.metadata", "source.corrections", "output.dir")

# Values of these settings that are no paths, even if a folder has that name.
_WORDS = {"source.labels": LABEL_WORDS, "features.model": MODEL_WORDS}


def load_config(
    config: str, overrides: Mapping[str, Any] | None = None, *, folder: Path | None = None
) -> Config:
    """Resolve `config` and the flat `overrides`, whose relative paths start at `folder`."""
    folder = folder or Path.cwd()
    path = Path(place := anchored(config, folder))
    if config in PRESETS:
        settings = _preset(config)
    elif bucket_address(place):
        if path.suffix.lower() == ".toml":
            raise InputError(f"A config is read from disk, and {place} is not. Download it.")
        settings = _preset("collection") | {"source.path": place}
    elif not config or not path.exists():
        if path.suffix or "/" in config:
            raise InputError(f"{path} does not exist.")
        raise unknown("preset or path", config, PRESETS)
    elif path.suffix.lower() == ".toml":
        preset, own = read_file(path)
        if "grid" in own:
            raise InputError(f"{path} has a [grid] table. Run it with `anlle study {config}`.")
        settings = _preset(preset) | {"name": _slug(path.stem)}
        settings |= _anchored(flatten(own), path.parent)
    else:
        settings = _preset("collection") | {"source.path": str(path)}
    settings |= _anchored(flatten(overrides or {}), folder)
    settings.setdefault("name", name_from_path(str(settings.get("source.path"))))
    return _validate(settings)


def read_file(path: Path) -> tuple[str, dict[str, Any]]:
    """The preset that a TOML file starts from, and the rest of the file."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 TOML: {error}") from None
    if (preset := str(document.pop("preset", "collection"))) not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    return preset, document


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs. A value is TOML where it parses, `null` unsets, the rest is text."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as neighbors.k=12, not {assignment!r}.")
        overrides[key] = _parse_value(text)
    return overrides


def config_keys() -> list[str]:
    keys = []
    for name, field in Config.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in field.annotation.model_fields]
        else:
            keys.append(name)
    return keys


def _preset(name: str) -> dict[str, Any]:
    return flatten(read_file(PRESETS[name])[1])


def _parse_value(text: str) -> Any:
    if text == "null":
        return None
    if re.fullmatch(r"\d+(\s*,\s*\d+)+", text):
        text = f"[{text}]"
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    # A folder called 2026-12-25 is no date.
    return value if isinstance(value, int | float | str | list) else text


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as `{"neighbors.k": 12, ...}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    changed = dict(settings)
    for key in (*_PATH_KEYS, "features.model"):
        if not isinstance(value := settings.get(key), str | int | Path):
            continue
        if str(value).lower() in _WORDS.get(key, ()):
            changed[key] = str(value).lower()
        # A model that is no folder is a name on the hub.
        elif key in _PATH_KEYS or (folder / Path(str(value)).expanduser()).is_dir():
            changed[key] = anchored(value, folder)
    return changed


def _slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-") or "collection"


def name_from_path(path: str) -> str:
    """A readable name that differs for two folders that are both called `photos`."""
    digest = hashlib.sha256(ascii(path).encode()).hexdigest()
    return f"{_slug(Path(path).stem)}-{digest[:6]}"


def _validate(settings: dict[str, Any]) -> Config:
    known = config_keys()
    nested: dict[str, Any] = {"source": {}}
    for key, value in settings.items():
        if key not in known:
            raise unknown("config key", key, known)
        section, _, name = key.rpartition(".")
        if value is not None:
            (nested.setdefault(section, {}) if section else nested)[name] = value
    return config_of(nested)


def config_of(nested: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(nested)
    except ValidationError as error:
        raise InputError(" ".join(map(_describe, error.errors()))) from None


def _describe(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"][:2])
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    given = "the text " if isinstance(problem["input"], str) else ""
    return f"{key}: {problem['msg']}, not {given}{problem['input']!r}."
