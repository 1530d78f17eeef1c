"""What is known about the bytes of each image file, and how that passes to the next scan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple, Self

import numpy as np

from anlle.configs.schema import AUTO, Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.wording import counted
from anlle.store.groups import as_bytes, as_hashes
from anlle.tasks.sources.base import TEXT, UnreadableError
from anlle.tasks.sources.images.depth import NO_SPAN, Span

SMALL_PIXELS = 128 * 128
PHOTO_SIZE = (64, 64)
MODEL_SIZE = (224, 224)
NEEDS_HEIC = "it is a HEIC image, and no decoder for those is installed"


class Form(NamedTuple):
    """An image's size and colour."""

    height: int
    width: int
    channels: int

    @property
    def is_grey(self) -> bool:
        return self.channels == 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self[:2] if self.is_grey else tuple(self)


NO_FORM = Form(0, 0, 0)


@dataclass(slots=True, eq=False)
class Content:
    """What is known of an image file's bytes, shared by all files that have them.

    `digest` is the hash of the bytes, and `sample` that of the pixels they decode to. If they give
    no sample, `problem` says why. `span` is known once an image of more than 8 bits is decoded.
    """

    digest: bytes = b""
    form: Form = NO_FORM
    sample: bytes = b""
    problem: str = ""
    span: Span = NO_SPAN
    n_pages: int = 1
    may_pass: bool = False

    def fail(self, error: UnreadableError) -> None:
        self.problem, self.may_pass = str(error), error.may_pass


@dataclass(frozen=True)
class Known:
    """The file contents that earlier scans met, and the form in which the last decoded them."""

    form: Form = NO_FORM
    by_stamp: dict[str, Content] = field(default_factory=dict)
    by_digest: dict[bytes, Content] = field(default_factory=dict)
    _arrays: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        if not len(arrays.get("spans", ())):
            return cls()
        columns = (
            as_hashes(arrays["digests"]).tolist(),
            map(cache(Form), *arrays["forms"][:, :3].T.tolist()),
            as_hashes(arrays["samples"]).tolist(),
            arrays["problems"].tolist(),
            map(cache(Span), *arrays["spans"].T.tolist()),
            arrays["n_pages"].tolist(),
        )
        known = cls(Form(*arrays["forms"][0, 3:].tolist()), _arrays=arrays)
        retried = NEEDS_HEIC if reads_heic() else None
        for stamp, content in zip(arrays["stamps"].tolist(), map(Content, *columns), strict=True):
            if content.problem != retried:
                known.by_stamp[stamp] = content
                known.by_digest[content.digest] = content
        return known

    def recall(self, contents: Sequence[Content], form: Form) -> None:
        """Leave each content with the sample that it gave in this `form`, or with none."""
        if not self._arrays or (is_alike := (self._arrays["forms"][:, 3:] == form).all(1)).all():
            return
        digests, samples = (
            as_hashes(self._arrays[name][is_alike]).tolist() for name in ("digests", "samples")
        )
        sample_of = dict(zip(digests, samples, strict=True))
        for content in contents:
            content.sample = sample_of.get(content.digest, b"")


def cache_arrays(
    stamps: Sequence[str], contents: Sequence[Content], form: Form
) -> dict[str, Array]:
    """The arrays that `Known.from_arrays` reads on the next scan, with a row for each file.

    `forms` holds each image's own form, and then that of its sample. Files whose fault may pass are
    left out, so that they are tried again.
    """
    settled = np.array([not content.may_pass for content in contents])
    codes: dict[Form, int] = {}
    code = np.array([codes.setdefault(content.form, len(codes)) for content in contents])
    arrays = {
        "stamps": np.array(stamps, TEXT),
        "digests": as_bytes(np.array([content.digest for content in contents], HASH)),
        "forms": np.array([own + form for own in codes], np.int32)[code],
        "samples": as_bytes(np.array([content.sample for content in contents], HASH)),
        "problems": np.array([content.problem for content in contents], TEXT),
        "spans": np.fromiter((content.span for content in contents), (np.float64, 3)),
        "n_pages": np.array([content.n_pages for content in contents], np.int32),
    }
    return arrays if settled.all() else {name: values[settled] for name, values in arrays.items()}


def common_form(contents: Sequence[Content], config: Config) -> Form:
    """The form of all samples. It goes by the majority, so that one odd image changes nothing."""
    forms = Counter([content.form for content in contents])
    del forms[NO_FORM]
    sizes: Counter[tuple[int, int]] = Counter()
    for form, count in forms.items():
        sizes[form.height, form.width] += count
    half = forms.total() / 2
    usual = next((size for size, count in sizes.items() if count > half), None)
    small = usual if usual and 0 < usual[0] * usual[1] <= SMALL_PIXELS else None
    is_grey = sum(count for form, count in forms.items() if form.is_grey) > half
    # Small grey images of one size, such as digits or faces, are framed alike, so pixels suit them.
    size = small or PHOTO_SIZE
    if not (config.asks_for_pixels or (config.features.model == AUTO and small and is_grey)):
        size, is_grey = MODEL_SIZE, False
    if config.source.color is not None:
        is_grey = config.source.color == "grey"
    return Form(*(config.source.size or size), channels=1 if is_grey else 3)


def pages_left_out(contents: Sequence[Content]) -> tuple[str, ...]:
    """The note for `ReadAs` on files of several pages or frames, if there are any."""
    others = [each.n_pages - 1 for each in contents if each.n_pages > 1 and not each.problem]
    if not others:
        return ()
    pages = counted(sum(others), "page or frame", "pages or frames")
    return (f"{pages} left out of {counted(len(others), 'file')}, as a file gives one picture",)


def reads_heic() -> bool:
    return find_spec("pillow_heif") is not None
