import tomllib

import pytest

from anlle.flows.server.address_file import Signpost
from anlle.lle_ops.errors import InputError

URL = "http://127.0.0.1:4321/api"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "prefect.toml"


@pytest.fixture
def signpost(tmp_path):
    return Signpost(tmp_path)


def test_our_own_file_is_gone_afterwards(signpost, file):
    with signpost.claimed():
        signpost.point_to(URL)
        assert tomllib.loads(file.read_text()) == {"api": {"url": URL}}
    assert not file.exists()


@pytest.mark.parametrize(
    "content",
    [
        b'# mine\n[logging]\nlevel = "DEBUG"',
        b"[api]  # mine\r\nrequest_timeout = 5\r\n",
        b"api.request_timeout = 5\n",
    ],
)
def test_the_users_file_is_restored_to_the_byte(signpost, file, content):
    file.write_bytes(content)
    file.chmod(0o600)
    with signpost.claimed():
        signpost.point_to(URL)
        assert tomllib.loads(file.read_text())["api"]["url"] == URL
    assert file.read_bytes() == content
    assert file.stat().st_mode & 0o777 == 0o600


def test_an_edit_made_while_serving_is_kept(signpost, file):
    with signpost.claimed():
        signpost.point_to(URL)
        file.write_text(file.read_text() + "debug_mode = true\n")
    assert file.read_text() == "debug_mode = true\n"


def test_the_users_own_address_is_left_alone(signpost, file):
    file.write_text(content := '[api]\nurl = "http://127.0.0.1:1234/api"\n')
    with signpost.claimed():
        signpost.point_to(URL)
        assert file.read_text() == content
    signpost.remove_if_stale()
    assert file.read_text() == content


@pytest.mark.parametrize("content", ["api = { request_timeout = 5 }\n", "not toml\n"])
def test_a_file_that_cannot_take_the_line_is_refused(signpost, file, content):
    file.write_text(content)
    with signpost.claimed(), pytest.raises(InputError, match=r"prefect\.toml"):
        signpost.point_to(URL)
    assert file.read_text() == content


def test_the_line_counts_only_while_its_writer_lives(signpost, file):
    with signpost.claimed():
        signpost.point_to(URL)
        signpost.remove_if_stale()
        left_by_a_crash = file.read_text()

    file.write_text(left_by_a_crash)
    signpost.remove_if_stale()
    assert not file.exists()

    file.write_text(left_by_a_crash)
    with signpost.claimed():
        assert not file.exists()


def test_a_folder_is_served_once(signpost, file):
    with signpost.claimed():
        signpost.point_to(URL)
        with pytest.raises(InputError, match="already running"), signpost.claimed():
            pass
        assert file.exists()
