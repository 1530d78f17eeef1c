"""Which folders of a collection are classes and which are parts, judged by how they nest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from anlle.tasks.sources.base import ReadAs
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.patterns import as_option, folder_pattern
from anlle.tasks.sources.parts import is_part_name, part_in, plain_part

_MOST_STRAY_SHARE = 0.05
_MOST_UNNAMED_PARTS = 4
_CONTAINER = re.compile(r"(jpeg)?(images?|imgs?|photos?|pictures?|data)", re.IGNORECASE)
# Names that tell when or how a picture was taken or stored, and not what it shows.
_NO_CLASS = re.compile(
    rf"{_CONTAINER.pattern}|masks?|labels?|annotations?|raw|rgb|depth|thumb(nail)?s?|originals?"
    r"|(19|20)\d\d([-_.]?\d\d){0,2}"
    r"|(fold|split|part|shard|set|batch|session|day|run|take|cam(era)?)[-_ ]?\d+",
    re.IGNORECASE,
)


@dataclass(eq=False)
class _Folder:
    """A folder, with the number of images in it and below it."""

    path: tuple[str, ...] = ()
    size: int = 0
    inside: dict[str, "_Folder"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def prefix(self) -> str:
        return "".join(f"{name}/" for name in self.path)

    @property
    def folders(self) -> list["_Folder"]:
        return list(self.inside.values())

    @property
    def is_divided(self) -> bool:
        """Whether most of its images lie in two or more folders."""
        return len(self.inside) > 1 and 2 * _size(self.folders) > self.size


@dataclass(frozen=True)
class _Layout:
    """The folders that are classes, those that are parts, and those that may be classes too.

    `is_likelier` says that the `rivals` are worth a warning, but are no reason to stop.
    """

    classes: list[_Folder]
    parts: list[_Folder] = field(default_factory=list)
    rivals: list[_Folder] = field(default_factory=list)
    is_likelier: bool = False


def by_folders(ids: Sequence[str], *, packed: bool) -> Labelling:
    """The label and part of each id, by its folders.

    `packed` says that a single top folder is the one that an archive was made of.
    """
    paths = [id_.rpartition("/")[0] for id_ in ids]
    repeats = _repeated_trees(_tree(Counter(paths)))
    if repeats:
        shortened = {path: _without_any(repeats, path) for path in set(paths)}
        paths = [shortened[path] for path in paths]
    sizes = Counter(paths)
    layout = _layout(_tree(sizes), packed)
    classes = _past_initials(layout.classes)
    labels = _names_above(sizes, classes)
    parts = _names_above(sizes, {folder: folder.name for folder in layout.parts})
    read_as = ReadAs(
        ids="the files' paths",
        labels=_in_words(classes, " (source.labels, source.label_pattern)"),
        parts=_in_words(layout.parts, ""),
        notes=tuple(f"{each} repeats the folders beside it, and is no class" for each in repeats),
    )
    found = Labelling([labels[at] for at in paths], [parts[at] for at in paths], read_as)
    if layout.rivals and layout.is_likelier:
        return replace(found, warnings=[_doubt(layout)])
    return replace(found, doubt=_doubt(layout) if layout.rivals else "")


def _repeated_trees(top: _Folder) -> dict[str, str]:
    """The folders that hold the same names as lie beside them, each with the one that it repeats.

    That is what an archive leaves that was unpacked a second time, inside itself.
    """
    repeats = {}
    for folder in top.folders:
        inner = _unwrapped(folder)
        shared = (inner.inside.keys() & top.inside.keys()) - {folder.name}
        if len(shared) > 1 and 2 * len(shared) > len(inner.inside) and not part_in(folder.name):
            repeats[inner.prefix] = top.prefix
        else:
            repeats |= _repeated_trees(folder)
    return repeats


def _without_any(repeats: dict[str, str], path: str) -> str:
    for repeat, original in repeats.items():
        if f"{path}/".startswith(repeat):
            return (original + path[len(repeat) :]).rstrip("/")
    return path


def _past_initials(classes: list[_Folder]) -> dict[_Folder, str]:
    """Each class folder with its label. Folders a, b, c that only sort the classes are passed over.

    Below those, each folder that holds images is a class, such as `court/indoor` in `c`.
    """
    are_initials = bool(classes) and all(
        len(each.name) == 1
        and _size(each.folders) == each.size
        and all(name.lower().startswith(each.name.lower()) and name[1:] for name in each.inside)
        and any(name[1:2].isalpha() for name in each.inside)
        for each in classes
    )
    if not are_initials:
        return {folder: folder.name for folder in classes}
    found, waiting = (
        {},
        [(each, len(initial.path)) for initial in classes for each in initial.folders],
    )
    while waiting:
        folder, depth = waiting.pop()
        if _size(folder.folders) < folder.size:
            found[folder] = "/".join(folder.path[depth:])
        else:
            waiting += [(each, depth) for each in folder.folders]
    return found


def _tree(sizes: Counter[str]) -> _Folder:
    root = _Folder(size=sizes.total())
    for path, size in sizes.items():
        folder = root
        for name in filter(None, path.split("/")):
            folder = folder.inside.setdefault(name, _Folder((*folder.path, name)))
            folder.size += size
    return root


def _layout(top: _Folder, packed: bool) -> _Layout:
    wrapping_part: list[_Folder] = []
    while len(top.inside) == 1 and _is_wrapper(top.folders[0], top):
        [top] = top.folders
        if is_part_name(top.name):
            wrapping_part = [top]
    if not top.inside:  # A collection that has only one class so far, if any.
        is_class = len(top.path) > packed and not is_part_name(top.name)
        # The source's only folder may well be called `photos`, but then it says nothing.
        is_container = _CONTAINER.fullmatch(top.name)
        return _Layout([top] if is_class and not is_container else [], wrapping_part)
    layout = (
        _named_parts(top.folders)
        or _parts_within_classes(top.folders)
        or _alike_folders(top.folders)
        or _past_strays(top, packed)
        or _Layout(top.folders)
    )
    return replace(layout, parts=layout.parts or wrapping_part)


def _is_wrapper(only: _Folder, parent: _Folder) -> bool:
    """Whether a parent's only folder is no class: it holds every image, or several classes."""
    return only.size == parent.size or _unwrapped(only).is_divided


def _unwrapped(folder: _Folder) -> _Folder:
    while len(folder.inside) == 1 and 2 * folder.folders[0].size > folder.size:
        [folder] = folder.folders
    return folder


def _named_parts(folders: list[_Folder]) -> _Layout | None:
    """The layout `train/cats`, `test/cats`. Any other folder with those classes is a part too."""
    named = [folder for folder in folders if part_in(folder.name)]
    others = [folder for folder in folders if not part_in(folder.name)]
    classes = {each.name for each in _classes_in(named)}
    if len({part_in(folder.name) for folder in named}) > 1:
        # Among many classes, two may well be called bullet_train and test_tube.
        are_parts = len(named) >= len(others) or 2 * _size(named) > _size(folders)
        # With no classes inside, it takes names that say nothing else, or nothing else beside them.
        are_plain = all(is_part_name(folder.name) for folder in named) or _are_named_alike(named)
        are_parts &= bool(classes) or are_plain or _strays(others, folders) == others
    else:
        are_plain = bool(named) and all(is_part_name(folder.name) for folder in named)
        stand_out = len(classes) > 1 and not any(folder.inside for folder in others)
        are_alone = _strays(others, folders) == others and len(folders) < _size(named)
        are_parts = are_plain and (
            not others or are_alone or (stand_out and _size(named) > _size(others))
        )
    if not are_parts:
        return None
    parts = named + [folder for folder in others if classes & folder.inside.keys()]
    divided = [folder for folder in others if folder.is_divided]
    if not classes and len(divided) == 1 and "train" not in {plain_part(e.name) for e in named}:
        parts += divided  # Only the training part is labelled, and it goes by another name.
    return _Layout(_classes_in(parts), parts)


def _are_named_alike(named: list[_Folder]) -> bool:
    """Whether the names differ only in their parts, as `crops_train` and `crops_test` do."""
    return len({each.name.lower().replace(part_in(each.name), "") for each in named}) == 1


def _classes_in(parts: list[_Folder]) -> list[_Folder]:
    """The folders in each part, past any such as `train/images` or `seg_test/seg_test`."""
    known = {name for part in parts if len(part.inside) > 1 for name in part.inside}
    classes = []
    for part in parts:
        inside = part.folders
        while len(inside) == 1 and (name := inside[0].name) not in known:
            if name != part.name and not is_part_name(name) and not _CONTAINER.fullmatch(name):
                break
            inside = inside[0].folders
        classes += inside
    return classes


def _parts_within_classes(folders: list[_Folder]) -> _Layout | None:
    """The layout `cats/train`, `cats/test`, `dogs/train`, if the folders have it."""
    parts = [each for folder in folders for each in folder.folders if part_in(each.name)]
    holders = {part.path[:-1] for part in parts}
    if len(holders) < 2 or len({part_in(part.name) for part in parts}) < 2:
        return None
    if 2 * _size(parts) <= _size(folders):
        return None
    strays = _strays([each for each in folders if each.path not in holders], folders)
    return _Layout([folder for folder in folders if folder not in strays], parts)


def _alike_folders(folders: list[_Folder]) -> _Layout | None:
    """Folders that hold the same names: parts that hold classes, or classes sorted alike."""
    names = {folder: {each.name for each in _classes_in([folder])} for folder in folders}
    divided = [folder for folder in folders if _unwrapped(folder).is_divided]
    counts = Counter(name for folder in divided for name in names[folder])
    shared = {name for name, count in counts.items() if count > 1 and 2 * count > len(divided)}
    alike = [each for each in folders if 2 * len(shared & names[each]) > len(names[each])]
    if len(shared) < 2 or len(alike) < 2 or 2 * sum(map(is_no_class, shared)) > len(shared):
        return None
    inner, others = _classes_in(alike), list(set(folders) - set(alike))
    telling = sum(bool(part_in(each.name)) or is_no_class(each.name) for each in alike)
    if 2 * telling >= len(alike) > len(others):
        return _Layout(inner, alike)
    if len(alike) > max(_MOST_UNNAMED_PARTS, len(shared)) or _strays(others, folders) != others:
        return _Layout(folders, rivals=inner if len(alike) > len(others) else [])
    return _Layout(inner, alike, rivals=alike)


def _past_strays(top: _Folder, packed: bool) -> _Layout | None:
    """One folder of classes beside a few images. Those could also be a rare class."""
    main = max(top.folders, key=lambda folder: folder.size)
    others, inner = [each for each in top.folders if each is not main], _unwrapped(main)
    if not others or not inner.is_divided or _strays(others, top.folders) != others:
        return None
    layout = _layout(inner, packed)
    if all(is_no_class(folder.name) for folder in layout.classes) and not layout.parts:
        return None
    return _Layout(layout.classes, layout.parts, top.folders if layout.classes else [], True)


def _strays(odd: list[_Folder], among: list[_Folder]) -> list[_Folder]:
    """All of the `odd` folders if they hold very few images, or else none."""
    return odd if _size(odd) <= max(1, _MOST_STRAY_SHARE * _size(among)) else []


def is_no_class(name: str) -> bool:
    """Whether a folder's name tells how its pictures were taken or stored."""
    return bool(_NO_CLASS.fullmatch(name))


def _size(folders: Iterable[_Folder]) -> int:
    return sum(folder.size for folder in folders)


def _names_above(paths: Iterable[str], chosen: dict[_Folder, str]) -> dict[str, str]:
    """For each path, the name given to the chosen folder that it is or lies in, or ""."""
    names = {folder.path: name for folder, name in chosen.items()}
    found = {}
    for path in paths:
        steps = tuple(path.split("/"))
        above = (steps[: level + 1] for level in range(len(steps)))
        found[path] = next((names[each] for each in above if each in names), "")
    return found


def _in_words(folders: Iterable[_Folder], settings: str) -> str:
    levels = sorted({len(folder.path) for folder in folders})
    return f"the folders at level {' and '.join(map(str, levels))}{settings}" if levels else ""


def _doubt(layout: _Layout) -> str:
    def examples(folders: list[_Folder]) -> str:
        return ", ".join(sorted({folder.name for folder in folders})[:3])

    def option(folders: list[_Folder]) -> str:
        return as_option(folder_pattern(level=len(folders[0].path)))

    return (
        f"The folders can be read in two ways. If the classes are those such as "
        f"{examples(layout.rivals)}, use {option(layout.rivals)} (or, if they are those such as "
        f"{examples(layout.classes)}, --set source.labels=folders)."
    )
