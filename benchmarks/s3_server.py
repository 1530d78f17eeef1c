"""moto's S3 server on loopback, in a process of its own, with faults on request.

with s3_server() as server:
    bucket = server.new_bucket()
    server.set_faults(delay=0.03)
"""

import json
import logging
import math
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from threading import Lock, Thread
from typing import Any
from unittest.mock import patch
from uuid import uuid4

SECRET = "dummy-secret-7f3a"


@dataclass(frozen=True)
class S3Server:
    port: int

    @property
    def environment(self) -> dict[str, str]:
        """Without credentials, a client would ask a cloud's metadata address for some."""
        return {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }

    def new_bucket(self) -> str:
        self._ask("PUT", f"/{(name := f'b{uuid4().hex[:12]}')}")
        return f"s3://{name}"

    def set_faults(self, **faults: Any) -> None:
        """Until the next call. Each request waits for `delay` seconds.

        Of those whose "METHOD /bucket/key?query" has `match`, all but the first `after` meet
        `fault` with the chance `share`, up to `most` times. It is "cut", or an HTTP status and
        S3's code for it.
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


@contextmanager
def s3_server() -> Iterator[S3Server]:
    """Meanwhile, this process and those that it starts have no other AWS settings than its own."""
    command = [sys.executable, "-P", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        server = S3Server(int(process.stdout.readline()))
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with patch.dict(os.environ, others | server.environment, clear=True):
            yield server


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


class _Faulty:
    """A WSGI application around moto's."""

    def __init__(self) -> None:
        from moto.moto_server.werkzeug_app import create_backend_app

        self.moto, self.lock, self.random = create_backend_app("s3"), Lock(), random.Random(0)
        self.faults: dict[str, Any] = {}
        self.requests: list[str] = []
        self.met: list[str] = []

    def __call__(self, environ: Any, start_response: Any) -> Any:
        from werkzeug import Request, Response

        request = Request(environ)
        if request.path == "/_faults":
            self.faults = json.loads(request.get_data())
            return Response()(environ, start_response)
        if request.path == "/_log":
            log, self.requests, self.met = [self.requests, self.met], [], []
            return Response(json.dumps(log))(environ, start_response)
        self.requests.append(line := f"{request.method} {request.full_path.removesuffix('?')}")
        time.sleep(self.faults.get("delay", 0))
        if (fault := self._fault_for(line)) and fault != "cut":
            request.get_data()
            status, code = fault.split()
            answer = Response(f"<Error><Code>{code}</Code></Error>", int(status))
            return answer(environ, start_response)
        with self.lock:  # Or two writers could both find that an object is not there.
            answer = Response.from_app(self.moto, environ, buffered=True)
        if fault:  # The request has had its effect, but half of the answer never comes.
            body = answer.get_data()
            start_response(answer.status, [("Content-Length", str(len(body) + 1))])
            return [body[: len(body) // 2]]
        return answer(environ, start_response)

    def _fault_for(self, line: str) -> str | None:
        faults = self.faults
        if "fault" not in faults or not re.search(faults.get("match", ""), line):
            return None
        faults["after"] = faults.get("after", 0) - 1
        if faults["after"] >= 0 or self.random.random() >= faults.get("share", 1):
            return None
        faults["most"] = faults.get("most", math.inf) - 1
        if faults["most"] < 0:
            return None
        self.met.append(faults["fault"])
        return str(faults["fault"])


def _serve() -> None:
    """Until standard input closes."""
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server("127.0.0.1", 0, _Faulty(), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve()
