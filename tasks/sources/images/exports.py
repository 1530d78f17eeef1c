"""What detection and segmentation tools export (YOLO, COCO, VOC): images, but no classes."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.parts import part_in, plain_part, stage_of

_MARKS = {
    "VOC": re.compile(r"(^|/)JPEGImages/"),
    "COCO": re.compile(r"(^|/)(_annotations\.coco|instances_\w+)\.json$"),
    "YOLO": re.compile(r"(^|/)obj(\.data$|\.names$|_train_data/)"),
}
_YOLO_LABELS = re.compile(r"(^|/)labels/.*\.txt$")


def tool_behind(ids: Sequence[str], others: Collection[str]) -> str | None:
    """Return the format of the export that has these images and other files, if they are one."""
    for tool, mark in _MARKS.items():
        if any(map(mark.search, ids if tool == "VOC" else others)):
            return tool
    boxes = {_stem(name) for name in others if _YOLO_LABELS.search(name)}
    return "YOLO" if boxes and 2 * sum(_stem(id_) in boxes for id_ in ids) > len(ids) else None


def with_listed_parts(found: Labelling, lists: Mapping[str, bytes], ids: list[str]) -> Labelling:
    """Return `found` with the parts that files such as `train.txt` list, if they list two.

    An image that several parts list is in the one that is used last, and has the rest as others.
    """
    # VOC's lists for segmentation divide the same images otherwise than its main ones.
    names = [name for name in lists if "imagesets/main/" in name.lower()] or list(lists)
    listed = _parts_of_each({name: lists[name] for name in sorted(names)}, ids)
    if len({plain_part(part) for own in listed for part in own}) < 2:
        return found
    others = {id_: ", ".join(own[:-1]) for id_, own in zip(ids, listed, strict=True) if own[1:]}
    told = replace(found.read_as, parts=f"lists such as {min(names)}")
    parts = [own[-1] if own else "" for own in listed]
    return replace(found, parts=parts, other_parts=others, read_as=told)


def _parts_of_each(lists: Mapping[str, bytes], ids: list[str]) -> list[list[str]]:
    """The parts that list each image, from training to test."""
    directory, n_lists = Directory(ids), Counter(map(posixpath.dirname, lists))
    split_of, found = dict[int, str | None](), [dict[str, str]() for _ in ids]
    for name, content in lists.items():
        # Folders that each hold several lists, as folds do, are rival splits. The first one counts.
        folder, part = posixpath.dirname(name), part_in(_stem(name))
        split = folder if n_lists[folder] > 1 else None
        for at in _listed(name, content, directory):
            if split_of.setdefault(at, split) == split:
                found[at].setdefault(plain_part(part), part)
    for own in found:
        if own.keys() & {"train", "val"}:
            own.pop("trainval", None)  # It only repeats those two.
    return [sorted(own.values(), key=stage_of) for own in found]


def _listed(name: str, content: bytes, directory: Directory) -> list[int]:
    """The images that one list names. Of namesakes, the one nearest to the list counts."""
    if name.lower().endswith(".json"):
        try:
            lines = [str(image["file_name"]) for image in json.loads(content)["images"]]
        except (ValueError, LookupError, TypeError, RecursionError):
            return []  # It only has the name of COCO's files.
    else:
        lines = [line.strip() for line in content.decode("utf-8-sig", "replace").splitlines()]
    lines = list(filter(None, lines))
    # Some lists put a class after each name, and a name may itself hold spaces.
    whole, first = directory.find(lines), directory.find([line.split()[0] for line in lines])

    def nearest(inputs: list[int]) -> list[int]:
        shared = [len(posixpath.commonpath([name, directory.ids[at]])) for at in inputs]
        return [at for at, each in zip(inputs, shared, strict=True) if each == max(shared)]

    meant = (one or other for one, other in zip(whole, first, strict=True))
    meant = (nearest(each) if len(each) > 1 else each for each in meant)
    if found := [each[0] for each in meant if len(each) == 1]:
        return found
    videos = set(lines)  # The list may name folders of frames.
    return [at for at, id_ in enumerate(directory.ids) if videos & set(id_.split("/")[-2:-1])]


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
