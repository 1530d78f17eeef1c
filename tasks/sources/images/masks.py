"""Images that describe other images, such as segmentation masks, and so are no samples."""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from glob import escape

from anlle.lle_ops.wording import counted
from anlle.tasks.sources.base import AmbiguousError
from anlle.tasks.sources.columns import words
from anlle.tasks.sources.images.file_cache import Form
from anlle.tasks.sources.parts import is_part_name

_WORDS = (
    "masks?|seg|segm|segmentations?|gt|gt ?fine|ground[-_ ]?truths?|labels?|annotations?|anno"
    "|trimaps?|depth|matte"
)
_MASK_WORD = re.compile(rf"\b({_WORDS})\b")
_PREFIX = re.compile(r"(mask|seg|gt)[-_]", re.IGNORECASE)
_SUFFIX = re.compile(r"[-_. ][a-z]+", re.IGNORECASE)
_OF_IMAGES = re.compile(r"(\w+[-_ ])?(jpeg|left)?(images?|imgs?)(8bit|[-_ ]\w+)?", re.IGNORECASE)
_LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".heic", ".heif", ".avif")
# A few odd names are chance, and must not stop a run that has worked every night.
_LEAST_DOUBTFUL_SHARE = 0.05


@dataclass(frozen=True)
class _Suspects:
    """Images that may be masks, and the `pattern` of `source.exclude` that leaves them out."""

    ids: list[str]
    pattern: str
    are_sure: bool


def masks_among(forms: Mapping[str, Form], *, may_ask: bool) -> set[str]:
    """Return the ids that surely are masks. `forms` has each image's size and colour.

    A class of photographs can be called `mask` too. If that cannot be ruled out, and the user has
    not decided, this raises an error that says how to.
    """
    in_folders = list(_by_folder(forms))
    judged = {id_ for each in in_folders for id_ in each.ids}
    suspects = [*in_folders, *_by_name({id_: forms[id_] for id_ in forms if id_ not in judged})]
    doubtful = [each for each in suspects if not each.are_sure]
    n_doubtful = sum(len(each.ids) for each in doubtful)
    if may_ask and doubtful and n_doubtful >= _LEAST_DOUBTFUL_SHARE * len(forms):
        patterns = json.dumps(list(dict.fromkeys(e.pattern for e in doubtful)), ensure_ascii=False)
        raise AmbiguousError(
            f"{counted(n_doubtful, 'image')}, such as {doubtful[0].ids[0]}, may be masks or other "
            "versions of the images with the same names. To leave them out, use --set "
            f"{shlex.quote(f'source.exclude={patterns}')}. If they are samples, use --set "
            "'source.exclude=[]'."
        )
    return {id_ for each in suspects if each.are_sure for id_ in each.ids}


def _by_folder(forms: Mapping[str, Form]) -> Iterator[_Suspects]:
    """Folders that are named for masks, or that mirror a folder `images` beside them."""
    direct, below = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for id_ in forms:
        direct[posixpath.dirname(id_)].append(id_)
    for folder, ids in direct.items():
        while folder:
            below[folder] += ids
            folder = posixpath.dirname(folder)
    named = {folder for folder in below if _MASK_WORD.search(_last_words(folder))}
    of_images = {
        posixpath.dirname(folder): folder
        for folder in below.keys() - named
        if _OF_IMAGES.fullmatch(posixpath.basename(folder))
    }
    outermost = {folder for folder in named if not named & _folders_above(folder)}
    inside = {id_ for folder in outermost for id_ in below[folder]}
    others = {_stem(id_): id_ for id_ in forms if id_ not in inside} if named else {}
    for folder, ids in below.items():
        beside = of_images.get(posixpath.dirname(folder))
        pattern = f"{escape(folder)}/**"
        if folder in outermost:
            partners = [_partner(_stem(id_), others) for id_ in ids]
            pairs = [(id_, other) for id_, other in zip(ids, partners, strict=True) if other]
            is_plain = bool(re.fullmatch(_WORDS, _last_words(folder)))
            if 2 * len(pairs) > len(ids) or (beside and is_plain):
                are_sure = beside or all(_is_surely_of(*pair, forms) for pair in pairs)
                yield _Suspects(ids, pattern, bool(are_sure))
        elif beside and not _OF_IMAGES.fullmatch(name := posixpath.basename(folder)):
            is_version = posixpath.basename(beside).lower() in ("images", "jpegimages", "imgs")
            stems = set(map(_stem, below[beside])) if is_version and not is_part_name(name) else ()
            is_mirror = len(ids) == len(stems) or all(_stem(id_) in stems for id_ in ids)
            if is_mirror and ids[0] not in inside:
                yield _Suspects(ids, pattern, are_sure=False)


def _is_surely_of(mask: str, image: str, forms: Mapping[str, Form]) -> bool:
    """Whether more than their numbers ties the two, as `mask/1.png` is not tied to `hat/1.png`."""
    folder = posixpath.basename(posixpath.dirname(image))
    is_no_class = not folder or is_part_name(folder) or _OF_IMAGES.fullmatch(folder)
    is_plainer = forms[mask].channels < forms[image].channels
    return bool(is_no_class or is_plainer or _stem(mask) != _stem(image))


def _by_name(forms: Mapping[str, Form]) -> Iterator[_Suspects]:
    """Files such as `7_mask.png` and `7.seg.png`, beside the `7.jpg` that they describe.

    Under any other mark, as in `7_parts.png`, only a lossless file beside a lossy one is suspect.
    """
    by_path, groups = {id_.rpartition(".")[0]: id_ for id_ in forms}, defaultdict(list)
    for path, id_ in by_path.items():
        folder, slash, name = path.rpartition("/")
        for stem, mark, pattern in _readings(name):
            if (image := by_path.get(folder + slash + stem)) is None:
                continue
            fits, is_lossy = forms[id_][:2] == forms[image][:2], id_.lower().endswith(_LOSSY)
            if _MASK_WORD.search(" ".join(words(re.sub(r"\d", " ", mark)))):
                # Nobody keeps a mask as a colour JPEG, but a person may be photographed in one.
                groups[pattern, fits and (forms[id_].is_grey or not is_lossy)].append(id_)
            elif fits and not is_lossy and image.lower().endswith(_LOSSY):
                groups[pattern, False].append(id_)
            break
    return (_Suspects(ids, pattern, are_sure) for (pattern, are_sure), ids in groups.items())


def _readings(name: str) -> Iterator[tuple[str, str, str]]:
    """Each way to read a name as another's stem and a mark, with a pattern for that mark."""
    for found in _SUFFIX.finditer(name):
        yield name[: found.start()], name[found.start() :], f"*{found[0]}*"
    if prefix := _PREFIX.match(name):
        yield name[prefix.end() :], prefix[0], f"{prefix[0]}*"


def _partner(name: str, by_stem: Mapping[str, str]) -> str | None:
    stems = (name, *(stem for stem, *_ in _readings(name)))
    return next((by_stem[stem] for stem in stems if stem in by_stem), None)


def _stem(id_: str) -> str:
    return id_.rpartition("/")[2].rpartition(".")[0] or id_


def _last_words(folder: str) -> str:
    return " ".join(words(posixpath.basename(folder)))


def _folders_above(folder: str) -> set[str]:
    names = folder.split("/")
    return {"/".join(names[:depth]) for depth in range(1, len(names))}
