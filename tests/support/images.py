"""Image files to read, and a reader that remembers its scans and counts its work."""

import io
import struct
import tarfile
import zipfile
import zlib
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
from PIL import Image

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import content_hashes
from anlle.tasks.sources.images.folders import _DiskFile
from anlle.tasks.sources.opening import open_source


def noise(seed, shape=(8, 8)):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def scene(seed, size=(160, 200)):
    """A smooth colour picture, which survives lossy formats."""
    return np.asarray(Image.fromarray(noise(seed, (3, 4, 3))).resize(size[::-1]))


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def pictures(*names):
    """A different small PNG for each name."""
    return {name: encoded(noise(seed)) for seed, name in enumerate(names)}


def numbered(count, prefix=""):
    return pictures(*(f"{prefix}{number}.png" for number in range(count)))


def png_claiming(height, width):
    content = bytearray(encoded(noise(0)))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    compression = {".tar": "", ".tgz": "gz"}.get(path.suffix, path.suffix[1:])
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@dataclass
class Reader:
    """A sink in memory. `opened` and `decoded` count the files of the last `read`."""

    budget: Budget = field(default_factory=Budget)
    file_cache: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    spread = None

    def read(self, path, **settings):
        """Each id's sample. `source__size=4` stands for `source.size`."""
        from anlle.tasks.sources.images.decoding import Picture

        overrides = {key.replace("__", "."): value for key, value in settings.items()}
        with (
            patch.object(_DiskFile, "read", autospec=True, side_effect=_DiskFile.read) as opening,
            patch.object(Picture, "pixels", autospec=True, side_effect=Picture.pixels) as decoding,
        ):
            self.scan = open_source(
                load_config(str(path), {"features.model": "pixels"} | overrides)
            ).scan(self)
        self.opened, self.decoded = opening.call_count, decoding.call_count
        self.file_cache = self.scan.file_cache
        ids = self.scan.ids.tolist()
        self.labels = dict(zip(ids, self.scan.labels.tolist(), strict=True))
        self.skipped = {entry.id: entry.reason for entry in self.scan.skipped}
        return {id_: self._samples[hash_] for id_, hash_ in zip(ids, self.scan.hashes, strict=True)}

    def checkpoint(self, file_cache):
        pass

    def begin(self, shape, dtype, *, are_files=False):
        assert dtype == np.uint8
        self.shape, self._samples = shape, self.held.setdefault(shape, {})

    def holds(self, hashes):
        return np.array([each in self._samples for each in hashes], dtype=bool)

    def add(self, samples, describe):
        assert (samples.shape[1:], samples.dtype) == (self.shape, np.uint8)
        hashes = content_hashes(samples, describe)
        self._samples.update(zip(hashes, samples, strict=True))
        return hashes

    def progress(self, done, total):
        assert 0 <= done <= total
