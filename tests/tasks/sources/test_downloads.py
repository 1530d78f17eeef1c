import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.sources.datasets.downloads import Download

CONTENT = b"the real thing"


@pytest.fixture
def download_from(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    (site / "good").write_bytes(CONTENT)
    (site / "forged").write_bytes(b"something else")
    monkeypatch.setenv("ANLLE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda *names: Download(
            "set.bin",
            hashlib.sha256(CONTENT).hexdigest(),
            tuple(f"http://127.0.0.1:{server.server_port}/{name}" for name in names),
        )
        server.shutdown()


def test_mirrors_are_tried_in_order_and_the_file_is_fetched_once(download_from, tmp_path):
    download = download_from("absent", "forged", "good")
    assert download.fetch().read_bytes() == CONTENT
    (tmp_path / "site" / "good").unlink()
    assert download.fetch().read_bytes() == CONTENT


def test_a_failed_download_says_which_file_to_put_where(download_from, tmp_path):
    with pytest.raises(AnlleError, match=r"set\.bin.*wrong checksum.*cache.*ANLLE_DATA_DIR"):
        download_from("absent", "forged").fetch()
    assert not list((tmp_path / "cache").iterdir())


def test_the_data_folder_is_looked_in_first(download_from, tmp_path, monkeypatch):
    monkeypatch.setenv("ANLLE_DATA_DIR", str(tmp_path))
    (tmp_path / "set.bin").write_bytes(CONTENT)
    assert download_from("absent").fetch() == tmp_path / "set.bin"


def test_the_corrupt_usps_copy_is_refused(workspace, real_data, monkeypatch):
    corrupt = real_data / "usps_all_corrupt.mat"
    if not corrupt.exists():
        pytest.skip(f"needs {corrupt.name} in ANLLE_DATA_DIR")
    shutil.copy(corrupt, workspace.folder / "usps_all.mat")
    monkeypatch.setenv("ANLLE_DATA_DIR", str(workspace.folder))
    with pytest.raises(InputError, match="wrong checksum"):
        workspace.run("usps")
