"""What a release served and stores. `python tests/compatibility/release.py` records both.

Run it for each release. It pins the names that the user docs show, and never replaces a fixture.
"""

import inspect
import json
import lzma
import pickle
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

sys.path.insert(0, str(Path(__file__).parents[1]))

import anlle
from anlle.cli.app import app
from anlle.configs.loading import PRESETS, config_keys
from anlle.flows.flow import anlle_flow
from anlle.flows.serve.deployments import deployments_for
from anlle.lle_ops.registry import METHODS, METRICS, RULES
from anlle.store.store import FORMAT
from support.workspace import Workspace

HERE = Path(__file__).parent
IMAGES = np.random.default_rng(0).integers(256, size=(42, 4, 4), dtype=np.uint8)
LABELS = np.arange(42) % 2
RUNS = (
    (40, {"name": "grown", "update__policy": "place"}),
    (42, {"name": "grown", "update__policy": "place"}),
    (40, {"name": "planes", "embedding__method": "ltsa", "features__metric": "imed"}),
    (40, {"name": "linear", "embedding__method": "npe", "neighbors__rule": "paper"}),
    (40, {"name": "folds", "split__kind": "folds", "split__folds": 2, "neighbors__supervision": 1}),
)

ESTIMATORS = (
    *({"neighbors": rule} for rule in ("adaptive", "knn", "nle", "paper", "sample-dependent")),
    {"neighbors": "epsilon", "radius": 400.0},
    *({"metric": metric} for metric in ("cosine", "gradients", "imed")),
    *({"method": method} for method in ("hessian", "laplacian", "ltsa", "modified", "npe")),
    {"supervision": 0.3},
)
ROWS = IMAGES.reshape(-1, 16)


def fill(workspace):
    for n, settings in RUNS:
        workspace.run(workspace.save(IMAGES[:n], LABELS[:n]), embedding__dims=[3], **settings)


def results(run):
    """What a user can get from a run."""
    return {
        "ids": run.ids.tolist(),
        "labels": run.labels.tolist(),
        "roles": run.roles.tolist(),
        "predicted": run.predictions().tolist(),
        "embedding": run.embedding().tolist(),
        "weights": run.weights().data.tolist(),
        "placed": run.embed(255 - IMAGES[:2]).embedding.tolist(),
    }


def answers(model):
    """What a user can get from a fitted estimator."""
    return {
        "known": model.transform(ROWS),
        "new": model.transform(255 - ROWS[:3]),
        "quality": list(model.quality().values()),
        "weights": model.weights_.toarray(),
    }


def deployment():
    """What a Prefect server keeps of a deployment."""
    registered = deployments_for(["swiss-roll"])[0].for_prefect(Path("/store"))
    return {
        "entrypoint": registered.entrypoint,
        "parameters": registered.parameters,
        "parameter_openapi_schema": registered._parameter_openapi_schema.model_dump_for_openapi(),
    }


def surface(workspace):
    """Every name that is offered, as a line of text. `workspace` holds the runs of `fill`."""
    names = {f"config {key}" for key in config_keys()} | {f"preset {name}" for name in PRESETS}
    names |= {
        f"{table.kind} {name}" for table in (RULES, METHODS, METRICS) for name in table.entries
    }
    names |= {f"flow parameter {name}" for name in inspect.signature(anlle_flow.fn).parameters}
    root = typer.main.get_command(app)
    for name, command in {"anlle": root, **root.commands}.items():
        flags = (flag for each in command.params for flag in each.opts if flag.startswith("-"))
        names |= {f"command {name} {flag}" for flag in flags}
    for name in ("ANLLE", "ANLLEMap", "ANLLEClassifier", "open_run"):
        names |= set(_calls(name, getattr(anlle, name)))
    run = workspace.open()
    owners = {
        "run": run,
        "run.embed()": run.embed(IMAGES[:1]),
        "ANLLE": anlle.ANLLE().fit(ROWS),
        "ANLLEMap": anlle.ANLLEMap().fit(ROWS),
        "ANLLEClassifier": anlle.ANLLEClassifier().fit(ROWS, LABELS),
    }
    for title, owner in owners.items():
        for name in (name for name in dir(owner) if not name.startswith("_")):
            member = getattr(type(owner), name, None)
            if getattr(member, "__module__", "anlle").startswith(("anlle", "functools")):
                names |= set(_calls(f"{title}.{name}", member))
    names |= {f"column of run.samples() {name}" for name in run.samples()}
    for line in ("inspect grown", "similar 3", "run data.npz --direct --set output.dir=map"):
        document = workspace.anlle(*line.split(), "--json").json
        names |= set(_fields(f"json {line.split()[0]}: ", document))
    status = json.loads((workspace.folder / "map" / "status.json").read_text())
    names |= set(_fields("status.json: ", status))
    workspace.anlle("embed", "data.npz", "-o", "out.csv")
    for file in ("map/embedding.csv", "map/findings.csv", "out.csv"):
        header = (workspace.folder / file).read_text().partition("\n")[0]
        names |= {f"column of {file} {name}" for name in header.split(",") if "dim_" not in name}
    names |= {f"variable {name}" for name in run.to_xarray(features=True).variables}
    return names | {f"array {name}" for name in np.load(workspace.folder / "map/embedding.npz")}


def documented(names):
    """Those of `names` that a page for users shows as code. Only they are promised."""
    root = HERE.parents[1]
    pages = {root / "README.md", *root.glob("docs/*.md")} - {root / "docs/architecture.md"}
    code = " ".join(
        " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", page.read_text())) for page in pages
    )

    def is_shown(name):
        last = name.split()[-1]
        if last.endswith((".host", ".columns")):  # The pages use these words for other things.
            return False
        if name.startswith("python"):
            # A word as common as `key` or `fold` counts only where it is written as a member.
            member = re.search(r"^python run(\.\w+)", name)
            if member and not re.search(rf"(\brun|open_run\(\)|`){re.escape(member[1])}\b", code):
                return False
            words = re.findall(r"[A-Za-z]\w*", name)[1:]
        elif name.startswith(("json", "status.json")):
            words = re.findall(r"[a-z]\w*", last)
        else:
            words = [re.sub(r"_\d$", "_1", last)]
        return all(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", code) for word in words)

    return set(filter(is_shown, names))


def _calls(name, member):
    yield f"python {name}"
    if callable(member):
        parameters = inspect.signature(member).parameters.values()
        for place, each in enumerate(each for each in parameters if each.name != "self"):
            position = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
            yield f"python {name}({position}{each.name})"


def _fields(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _fields(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in ("config", "versions"):
                yield from _fields(f"{path}.{key}", item)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        fill(workspace := Workspace(Path(scratch).resolve()))
        pinned = HERE / "surface.txt"
        known = set(pinned.read_text().splitlines()) if pinned.exists() else set()
        known |= documented(surface(workspace))
        pinned.write_text("".join(f"{line}\n" for line in sorted(known)))
        if not (HERE / f"format-{FORMAT}.tar.xz").exists():
            runs = workspace.open().store.runs
            for record in runs:
                record.host, record.config["source"]["path"] = "", "/data.npz"
                runs.write(record)
            expected = {record.run: results(workspace.open(record)) for record in runs}
            (workspace.store / "expected.json").write_text(json.dumps(expected))
            shutil.make_archive(str(HERE / f"format-{FORMAT}"), "xztar", workspace.store)
    if not (path := HERE / f"estimators-{FORMAT}.pickle.xz").exists():
        models = [anlle.ANLLE(**parameters).fit(ROWS, LABELS) for parameters in ESTIMATORS]
        path.write_bytes(lzma.compress(pickle.dumps([(each, answers(each)) for each in models])))
    if not (path := HERE / f"deployment-{FORMAT}.json").exists():
        path.write_text(json.dumps(deployment(), indent=1) + "\n")
