"""Keeps the suite, and every process that it starts, apart from the developer's own set-up."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import pytest
from hypothesis import settings

REAL_DATA_FILES = ("usps_all.mat", "att_faces.zip")
# A test that uses one of these fixtures gets the marker, which keeps it out of `make quick`.
FIXTURE_MARKERS = {
    "prefect_url": "server",
    "start_cluster": "server",
    "s3": "server",
    "real_data": "slow",
    "transformers": "slow",
    "builtin_model": "slow",
}

# Prefect reads its settings on import, which is too early for a fixture.
_SCRATCH = Path(tempfile.mkdtemp(prefix="anlle-tests-"))
for _name in list(os.environ):
    if _name == "ANLLE_STORE" or _name.startswith(("PREFECT_", "AWS_")):
        del os.environ[_name]
os.environ.update(
    # Tests run side by side on small matrices, where BLAS threads only wait for one another.
    OPENBLAS_NUM_THREADS="1",
    DO_NOT_TRACK="1",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_HOME=str(_SCRATCH / "prefect"),
    ANLLE_CACHE_DIR=str(_SCRATCH / "downloads"),
)
if os.environ.get("ANLLE_DATA_DIR"):  # Tests change folder.
    os.environ["ANLLE_DATA_DIR"] = str(Path(os.environ["ANLLE_DATA_DIR"]).resolve())
# A shell's background job ignores Ctrl-C, and would hand that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


def pytest_itemcollected(item: pytest.Function) -> None:
    for fixture in FIXTURE_MARKERS.keys() & item.fixturenames:
        item.add_marker(FIXTURE_MARKERS[fixture])


def pytest_unconfigure() -> None:
    shutil.rmtree(_SCRATCH, ignore_errors=True)


@pytest.fixture(scope="session")
def real_data_if_any() -> Path | None:
    """The folder with the paper's data sets, for tests that can make do without."""
    folder = os.environ.get("ANLLE_DATA_DIR")
    if folder and all(Path(folder, name).is_file() for name in REAL_DATA_FILES):
        return Path(folder)
    if os.environ.get("ANLLE_REQUIRE_DATA", "0") not in ("", "0"):
        pytest.fail(f"ANLLE_REQUIRE_DATA is set, but ANLLE_DATA_DIR lacks {REAL_DATA_FILES}")
    return None


@pytest.fixture(scope="session")
def real_data(real_data_if_any: Path | None) -> Path:
    """The folder with the paper's data sets."""
    if real_data_if_any is None:
        pytest.skip(f"set ANLLE_DATA_DIR to a folder with {' and '.join(REAL_DATA_FILES)}")
    return real_data_if_any


def _lacking_a_model(reason: str) -> NoReturn:
    if os.environ.get("ANLLE_REQUIRE_MODELS", "0") not in ("", "0"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def builtin_model() -> Path:
    """The file of the built-in model's weights, which is downloaded if need be."""
    from anlle.lle_ops.errors import AnlleError
    from anlle.tasks.features.builtin.weights import weights_file

    try:
        return weights_file()
    except AnlleError as error:
        _lacking_a_model(str(error))


@pytest.fixture(autouse=True)
def _only_tests_that_say_so_use_the_builtin_model(request, monkeypatch):
    """Colour images get it by default, and `make quick` must need no download."""
    if "builtin_model" not in request.fixturenames:
        advice = "set features.model to pixels, or use the fixture builtin_model"
        monkeypatch.setattr("anlle.tasks.pipeline.loop.weights_file", partial(pytest.fail, advice))


@pytest.fixture(scope="module")
def transformers():
    if not (find_spec("torch") and find_spec("transformers")):
        _lacking_a_model("needs the extra: make test EXTRAS=dev,models")
    import transformers

    transformers.set_seed(0)
    return transformers


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A full Prefect server. Mark its users `xdist_group("prefect")`, so that they share one."""
    from prefect.context import refresh_global_settings_context

    from anlle.flows.server.local import local_server

    with local_server(tmp_path_factory.mktemp("prefect")) as server:
        # As a user with a server of their own does, for this process and those that it starts.
        os.environ["PREFECT_API_AUTH_STRING"] = server.password
        refresh_global_settings_context()
        yield server.url


@pytest.fixture(scope="module")
def _s3_server():
    if not shutil.which("minio"):
        pytest.skip("needs the program minio, which conda-forge has as minio-server")
    from benchmarks.s3_server import s3_server

    with s3_server() as server:
        yield server


@pytest.fixture
def s3(_s3_server):
    """A MinIO server without faults, to which the AWS settings point."""
    _s3_server.set_faults()
    _s3_server.take_log()
    return _s3_server


@pytest.fixture
def act_as(monkeypatch):
    """Change the AWS credentials, for this test."""

    def change(credentials):
        for name, value in credentials.items():
            monkeypatch.setenv(name, value)

    return change


@pytest.fixture
def start_cluster(tmp_path):
    from support.cluster import Cluster

    with ExitStack() as stack:
        yield partial(Cluster, stack, tmp_path)


@pytest.fixture
def workspace(tmp_path):
    from support.workspace import Workspace

    return Workspace(tmp_path)


@pytest.fixture
def figures(monkeypatch):
    """Each matplotlib figure that is saved."""
    from matplotlib.figure import Figure

    saved, save = [], Figure.savefig

    def record(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", record)
    return saved


@pytest.fixture
def album(tmp_path):
    """300 labelled images."""
    from support.album import Album

    album = Album(tmp_path / "album")
    album.add(range(300))
    return album
