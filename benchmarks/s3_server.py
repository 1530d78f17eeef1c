"""A MinIO server on loopback, behind a proxy that plants faults on request.

with s3_server() as server:
    bucket = server.new_bucket()
    server.set_faults(delay=0.03)

The program `minio` must be on the PATH. conda-forge has it as `minio-server`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import boto3

READING = ("s3:GetObject",)
WRITING = (*READING, "s3:PutObject", "s3:DeleteObject")
OWNER = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-7f3a",
    "AWS_SESSION_TOKEN": "",
}
_REGION = "us-east-1"
_START_SECONDS = 60
_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class S3Server:
    """`port` is the proxy's, and `own_port` MinIO's."""

    port: int
    own_port: int

    @cached_property
    def environment(self) -> dict[str, str]:
        """The settings of a user who may work inside folders, but not at the top of a bucket.

        Without credentials, a client would ask a cloud's metadata address for some.
        """
        return self.user("*", (*WRITING, "s3:DeleteObjectVersion")) | {
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    @cached_property
    def owner(self) -> Any:
        """A client that may do everything, and meets no planted fault."""
        return self._client("s3")

    def user(
        self, folder: str, actions: Sequence[str], denied: Sequence[str] = ()
    ) -> dict[str, str]:
        """The credentials of a user with the usual policy for one folder, in every bucket."""
        statements: list[dict[str, Any]] = [
            {"Effect": "Allow", "Action": actions, "Resource": f"arn:aws:s3:::*/{folder}/*"},
            {
                "Effect": "Allow",
                "Action": "s3:ListBucket",
                "Resource": "arn:aws:s3:::*",
                "Condition": {"StringLike": {"s3:prefix": f"{folder}/*"}},
            },
            *({"Effect": "Deny", "Action": each, "Resource": "arn:aws:s3:::*"} for each in denied),
        ]
        given = self._client("sts").assume_role(
            RoleArn="arn:minio:iam:::role/dummy",
            RoleSessionName="dummy",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}),
            DurationSeconds=12 * 3600,
        )["Credentials"]
        values = (given[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
        return dict(zip(OWNER, values, strict=True))

    def new_bucket(self, *, versioned: bool = True) -> str:
        self.owner.create_bucket(Bucket=(name := f"b{uuid4().hex[:12]}"))
        if versioned:
            enabled = {"Status": "Enabled"}
            self.owner.put_bucket_versioning(Bucket=name, VersioningConfiguration=enabled)
        return f"s3://{name}"

    def set_faults(self, **faults: Any) -> None:
        """Until the next call. Each request waits for `delay` seconds.

        Of those whose "METHOD /bucket/key?query" has `match`, all but the first `after` meet
        `fault` with the chance `share`, up to `most` times. It is "cut", or an HTTP status and
        S3's code for it. Listings also show an empty object at each key of `markers`.
        """
        self._ask("POST", "/_faults", json.dumps(faults))

    def take_log(self) -> tuple[list[str], Counter[str]]:
        """The requests and the faults since the last call."""
        requests, faults = json.loads(self._ask("POST", "/_log"))
        return requests, Counter(faults)

    def _ask(self, method: str, path: str, body: str = "") -> bytes:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body)
            return connection.getresponse().read()
        finally:
            connection.close()

    def _client(self, service: str) -> Any:
        return boto3.client(
            service,
            endpoint_url=f"http://127.0.0.1:{self.own_port}",
            region_name=_REGION,
            **{name.lower(): value for name, value in OWNER.items() if value},
        )


@contextmanager
def s3_server() -> Iterator[S3Server]:
    """Meanwhile, this process and those that it starts have no other AWS settings than its own."""
    others = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "MINIO_"))}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, others | {"no_proxy": "127.0.0.1"}, clear=True))
        own_port = stack.enter_context(_minio())
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("s3_proxy.py")),
            str(own_port),
        ]
        proxy = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(proxy)
        assert proxy.stdout is not None
        server = S3Server(int(proxy.stdout.readline()), own_port)
        os.environ.update(server.environment)
        yield server


@contextmanager
def _minio() -> Iterator[int]:
    """The port of a server that is ready, and asks nobody for updates."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    settings = os.environ | {
        "MINIO_ROOT_USER": OWNER["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": OWNER["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    # MinIO flushes several files for each object, which costs nothing in memory.
    has_room = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 4e9
    with TemporaryDirectory(prefix="anlle-minio-", dir=_MEMORY if has_room else None) as home:
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}"]
        command += ["--certs-dir", f"{home}/certs", f"{home}/data"]
        with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as process:
            try:
                until = time.monotonic() + _START_SECONDS
                while not _is_ready(port):
                    if process.poll() is not None or time.monotonic() > until:
                        raise RuntimeError("MinIO did not start.")
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


def upload(folder: Path, address: str) -> None:
    """As `aws s3 sync` would."""
    from anlle.store.files import storage
    from anlle.store.locations import location

    target = location(address)

    def send(file: Path) -> None:
        (target / file.relative_to(folder).as_posix()).write_bytes(file.read_bytes())

    storage(target).side_by_side(send, [file for file in folder.rglob("*") if file.is_file()])


def download(address: str, folder: Path) -> Path:
    from anlle.store.locations import BucketPath, location

    source = location(address)
    assert isinstance(source, BucketPath)
    for name in source.entries():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((source / name).read_bytes())
    return folder
