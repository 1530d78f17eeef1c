"""The main job from a wheel, far from the checkout."""

import ast
import json
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from support.serving import Terminal

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

CHECKOUT = Path(__file__).parents[1]
PAPER_USPS = {"30": 0.8685, "40": 0.8415, "50": 0.8210, "60": 0.7880}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The commands of a new environment that holds our wheel and borrows every dependency."""
    root = tmp_path_factory.mktemp("install")
    # Building in the checkout would pick up whatever an earlier build left there.
    litter = shutil.ignore_patterns(".*", "build", "*.egg-info", "*venv*", "anlle-store")
    shutil.copytree(CHECKOUT, root / "source", ignore=litter)
    pip("wheel", "--no-deps", "--wheel-dir", root, root / "source")
    shutil.rmtree(root / "source")

    venv.create(root / "env", symlinks=True)
    pip("--python", root / "env/bin/python", "install", "--no-deps", *root.glob("*.whl"))
    # A folder named in a .pth file has its own .pth files ignored, the editable install's included.
    (packages,) = root.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return root / "env/bin"


def test_every_library_that_the_source_imports_is_declared():
    def normal(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    wanted = [*project["project"]["dependencies"]]
    wanted += [each for name in extras.keys() - {"dev", "benchmarks"} for each in extras[name]]
    declared = {normal(re.match(r"[\w.-]+", each)[0]) for each in wanted}

    imported = set()
    for folder in project["tool"]["setuptools"]["package-dir"].values():
        for file in (CHECKOUT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Import):
                    imported |= {each.name for each in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module)
    libraries = {name.partition(".")[0] for name in imported} - {"anlle", *sys.stdlib_module_names}

    providers = packages_distributions()
    assert "prefect" in libraries
    assert [
        name for name in libraries if declared.isdisjoint(map(normal, providers.get(name, [name])))
    ] == []


def test_the_wheel_holds_one_top_level_package(scripts):
    (packages,) = scripts.parent.glob("lib/*/site-packages")
    folders = {path.name.partition("-")[0] for path in packages.iterdir() if path.is_dir()}
    assert folders == {"anlle"}
    assert (packages / "anlle/py.typed").exists()


def test_the_deployment_runs_from_the_wheel(scripts, prefect_url, real_data_if_any, tmp_path):
    name = "usps" if real_data_if_any else "digits"
    installed = Terminal(tmp_path, {"PREFECT_API_URL": prefect_url}, scripts)

    with installed.serving() as serve:
        # The server is the user's own, and so is its password.
        login = {"PREFECT_API_AUTH_STRING": os.environ["PREFECT_API_AUTH_STRING"]}
        done = Terminal(tmp_path, login).run(
            "prefect", "deployment", "run", f"anlle-flow/{name}", "--watch"
        )
        assert done.returncode == 0, done.stdout + serve.output
        assert serve.stop(signal.SIGTERM) == 0

    assert "Traceback" not in serve.output
    assert not (tmp_path / "prefect.toml").exists()
    metrics = json.loads(installed.run("anlle", "inspect", "--json").stdout)["metrics"]
    assert set(metrics["baselines"]) >= {"raw", "pca"}
    if real_data_if_any:
        assert metrics["accuracy"] == pytest.approx(PAPER_USPS, abs=0.003)
    else:
        assert max(metrics["accuracy"].values()) > 0.85
