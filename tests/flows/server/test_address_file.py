import tomllib

import pytest

from anlle.flows.server.address_file import AddressFile
from anlle.lle_ops.errors import InputError

URL = "http://127.0.0.1:4321/api"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "prefect.toml"


@pytest.fixture
def address_file(tmp_path):
    return AddressFile(tmp_path)


def test_our_own_file_is_gone_afterwards(address_file, file):
    with address_file.claimed():
        address_file.point_to(URL)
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
def test_the_users_file_is_restored_to_the_byte(address_file, file, content):
    file.write_bytes(content)
    file.chmod(0o600)
    with address_file.claimed():
        address_file.point_to(URL)
        assert tomllib.loads(file.read_text())["api"]["url"] == URL
    assert file.read_bytes() == content
    assert file.stat().st_mode & 0o777 == 0o600


def test_an_edit_made_while_serving_is_kept(address_file, file):
    with address_file.claimed():
        address_file.point_to(URL)
        file.write_text(file.read_text() + "debug_mode = true\n")
    assert file.read_text() == "debug_mode = true\n"


def test_the_users_own_address_is_left_alone(address_file, file):
    file.write_text(content := '[api]\nurl = "http://127.0.0.1:1234/api"\n')
    with address_file.claimed():
        address_file.point_to(URL)
        assert file.read_text() == content
    address_file.prepare()
    assert file.read_text() == content


@pytest.mark.parametrize("content", ["api = { request_timeout = 5 }\n", "not toml\n"])
def test_a_file_that_cannot_take_the_line_is_refused(address_file, file, content):
    file.write_text(content)
    with address_file.claimed(), pytest.raises(InputError, match=r"prefect\.toml"):
        address_file.point_to(URL)
    assert file.read_text() == content


def test_the_line_counts_only_while_its_writer_lives(address_file, file):
    with address_file.claimed():
        address_file.point_to(URL)
        address_file.prepare()
        left_by_a_crash = file.read_text()

    file.write_text(left_by_a_crash)
    address_file.prepare()
    assert not file.exists()

    file.write_text(left_by_a_crash)
    with address_file.claimed():
        assert not file.exists()


def test_a_folder_is_served_once(address_file, file):
    with address_file.claimed():
        address_file.point_to(URL)
        with pytest.raises(InputError, match="already running"), address_file.claimed():
            pass
        assert file.exists()
