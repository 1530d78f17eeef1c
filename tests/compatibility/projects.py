"""Users' folders as commit 89c57e5 left them: sources, configs, a store, and what it answered.

`python tests/compatibility/projects.py` wrote them with that commit. It never replaces a fixture.
"""

import hashlib
import json
import lzma
import pickle
import sys
import tarfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

import anlle
from support.album import IMAGES, LABELS, Album
from support.data import swiss_roll
from support.workspace import Workspace

HERE = Path(__file__).parent
COMMIT = "89c57e5"
ESTIMATORS_FILE = HERE / f"map-and-classifier-{COMMIT}.pickle.xz"
# The records in a fixture name this in place of the folder in which they were made.
NOWHERE = Path("/project")

_IS_CHOSEN = np.isin(LABELS, (0, 1, 4))
DIGITS, NAMES = IMAGES[_IS_CHOSEN], np.array(["zero", "one", "", "", "four"])[LABELS[_IS_CHOSEN]]
SHEET = swiss_roll(210)[0]
PARTLY_NAMED = np.where(np.arange(60) % 4, NAMES[:60], "")


def _run(workspace, name, **settings):
    """Write the config `name`, and run it. `split__kind` stands for `split.kind`."""
    lines = (f"{key.replace('__', '.')} = {json.dumps(each)}\n" for key, each in settings.items())
    (workspace.folder / f"{name}.toml").write_text("".join(lines))
    done = workspace.anlle("run", f"{name}.toml", "--direct")
    assert done.status == 0, done.err


def _put_digits(album, part, numbers):
    return [album.put(f"{part}/{NAMES[i]}/{i}.png", DIGITS[i]) for i in numbers]


def fill_with_images(workspace):
    """Image files with faults that grow and are corrected, a split of each kind, and a sheet."""
    album = Album(workspace.folder / "scans")
    _put_digits(album, "train", range(54))
    tested = _put_digits(album, "test", range(54, 72))
    album.put(f"train/{NAMES[0]}/copy.png", DIGITS[0])
    album.put(f"test/{NAMES[1]}/leak.png", DIGITS[1])
    wrong = [album.put(f"train/one/wrong-{i}.png", DIGITS[NAMES == "zero"][-i]) for i in (1, 2)]
    album.put("train/four/stray.png", np.indices((8, 8)).sum(axis=0).astype(np.uint8) % 2 * 255)
    scans = {"source__path": "scans", "embedding__dims": [3]}
    _run(workspace, "scans", **scans)
    _put_digits(album, "train", range(72, 84))
    for number in range(84, 88):
        album.put(f"train/{number}.png", DIGITS[number])
    _run(workspace, "scans", **scans)
    _run(workspace, "parts", **scans, split__kind="source")
    _run(workspace, "folds", **scans, split__kind="folds", split__folds=2)
    table = f"id,label,exclude\n{wrong[0]},zero,\n{tested[0]},{NAMES[54]},\n{tested[1]},,true\n"
    (workspace.folder / "corrections.csv").write_text(table)
    _run(workspace, "corrected", **scans, source__corrections="corrections.csv")
    workspace.save(SHEET[:200], name="sheet")
    _run(workspace, "sheet", source__path="sheet.npy", embedding__dims=[2])


def fill_with_a_model(workspace):
    """The vectors of a tiny model with random weights, with the pixels and without them."""
    import transformers

    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 32, "patch_size": 8}
    config = transformers.ViTConfig(**sizes, num_hidden_layers=1, num_attention_heads=2)
    transformers.ViTModel(config).save_pretrained(folder := workspace.folder / "model")
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    _put_digits(Album(workspace.folder / "photos"), ".", range(20))
    photos = {"source__path": "photos", "features__model": "./model", "embedding__dims": [2]}
    # The sizes differ, so that the first run's pixels are of no use to the second.
    _run(workspace, "pixels", **photos, source__size=16)
    _run(workspace, "thumbnails", **photos, source__keep_pixels=False)


PROJECTS = {"images": fill_with_images, "model": fill_with_a_model}


def stored_results(run):
    """What a user can read from a run, as lists by name."""
    findings, samples = run.findings(), run.samples().reset_index()
    root = str(Path(run.record.config["source"]["path"]).parent)
    findings["path"] = [path.removeprefix(root) for path in findings["path"]]
    results = {"map": run.map(), "features": run.features(), "embedding": run.embedding()}
    results = {name: values.tolist() for name, values in results.items()}
    for title, table in (("findings", findings), ("samples", samples)):
        plain = table.astype(object).where(table.notna(), None)
        results |= {f"{title}.{column}": plain[column].tolist() for column in table}
    if (images := run.images(run.rows[:2])) is not None:
        results["images"] = images.tolist()
    return results


def placed_results(run, folder):
    """What `embed` says of new samples, as lists by name. Image files are written to `folder`."""
    if run.record.name == "sheet":
        placed = run.embed(SHEET[200:])
    else:
        (new := folder / "new").mkdir(exist_ok=True)
        for number in (100, 101, 102):
            Image.fromarray(DIGITS[number]).save(new / f"{number}.png")
        placed = run.embed(new)
    numbers = ("embedding", "map", "distances", "novelty", "confidence")
    names = (*numbers, "ids", "predicted", "nearest", "suggested")
    return {name: getattr(placed, name).tolist() for name in names}


def estimators():
    """Each estimator that is pickled, unfitted, with its samples and labels, and new samples."""
    rows = DIGITS.reshape(-1, 64)
    digits = rows[:60], PARTLY_NAMED, rows[60:65]
    return [
        (anlle.ANLLEMap("neighbors"), *digits),
        (anlle.ANLLEMap("neighbors", metric="imed"), *digits),
        (anlle.ANLLEMap(), SHEET[:200], None, SHEET[200:]),
        (anlle.ANLLEClassifier(), *digits),
        (anlle.ANLLEClassifier(metric="gradients"), rows[:60], LABELS[_IS_CHOSEN][:60], digits[2]),
    ]


def answers(model, known, new):
    """What a user can get from a fitted map or classifier, as lists by name."""
    if isinstance(model, anlle.ANLLEMap):
        attributes, methods = ("embedding_", "method_"), ("transform",)
    else:
        attributes = ("classes_", "suggested_", "confidence_", "transduction_")
        methods = ("predict", "predict_proba")
    found = {name: getattr(model, name) for name in attributes}
    found |= {name: getattr(model, name)(np.concatenate([known, new])) for name in methods}
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def unpack(project, workspace):
    """Restore a project as if it had been made in `workspace`. Returns its answers by run id."""
    with tarfile.open(HERE / f"{project}-{COMMIT}.tar.xz") as archive:
        archive.extractall(workspace.folder, filter="data")
    _move(workspace.store, NOWHERE, workspace.folder.resolve())
    return json.loads((workspace.folder / "expected.json").read_text())


def _move(store, old, new):
    """Leave the store as the release would have, had the project been in `new` and not in `old`.

    Only the records and the names of the scans depend on that. This follows the release's own
    rules and calls none of the product, so it stays true however the product changes.
    """
    for file in store.glob("runs/*.json"):
        before = json.loads(text := file.read_text())
        record = json.loads(text.replace(f'"{old}/', f'"{new}/')) | {"host": ""}
        del record["checksum"]
        content = json.dumps(record).encode()
        record["checksum"] = f"{len(content)}:{zlib.crc32(content):08x}"
        file.write_text(json.dumps(record, indent=1))
        scans, moved = (store / "scans" / _scans_name(each["config"]) for each in (before, record))
        if not moved.exists():  # Several runs share one folder.
            scans.rename(moved)


def _scans_name(config):
    unread = {"labels", "label_column", "label_pattern", "unlabelled", "id_column"}
    unread |= {"max_unreadable", "max_missing", "corrections", "keep_pixels"}
    source = {key: value for key, value in config["source"].items() if key not in unread}
    parts = 2, source, config["features"]["model"] is not None
    text = "".join(f"{json.dumps(part, sort_keys=True)}\n" for part in parts)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _record(fill, path):
    with TemporaryDirectory() as scratch, TemporaryDirectory() as outside:
        fill(workspace := Workspace(Path(scratch).resolve()))
        expected = {}
        for record in workspace.anlle("runs", "--json").json:
            run = anlle.open_run(workspace.store, record["run"])
            expected[record["run"]] = {
                "name": record["name"],
                "counts": workspace.anlle("findings", record["run"], "--json").json["counts"],
                "stored": stored_results(run),
                "placed": placed_results(run, Path(outside)),
            }
        (workspace.folder / "expected.json").write_text(json.dumps(expected))
        _move(workspace.store, workspace.folder, NOWHERE)
        with tarfile.open(path, "w:xz") as archive:
            archive.add(workspace.folder, ".", filter=_without_owner)


if __name__ == "__main__":
    for project, fill in PROJECTS.items():
        if not (path := HERE / f"{project}-{COMMIT}.tar.xz").exists():
            _record(fill, path)
    if not ESTIMATORS_FILE.exists():
        fitted = [(model.fit(X, y), answers(model, X, new)) for model, X, y, new in estimators()]
        ESTIMATORS_FILE.write_bytes(lzma.compress(pickle.dumps(fitted)))
