"""A proxy on loopback that logs the requests to an S3 server, and plants faults in its replies.

`s3_server` runs it as a process of its own, with the server's port as its argument.
"""

import json
import math
import os
import random
import re
import sys
import time
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

# With this, a planted 200 passes for a write that succeeded.
_TAG = [("ETag", "planted")]
_MARKER = (
    b"<Contents><Key>%s</Key><Size>0</Size><ETag>empty</ETag>"
    b"<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
)


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.lock, self.random = upstream, Lock(), random.Random(0)
        self.faults: dict[str, Any] = {}
        self.requests: list[str] = []
        self.met: list[str] = []

    def fault_for(self, line: str) -> str | None:
        with self.lock:
            self.requests.append(line)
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

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # Clients are killed on purpose.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Proxy

    def handle(self) -> None:
        self.upstream = HTTPConnection("127.0.0.1", self.server.upstream)
        try:
            super().handle()
        finally:
            self.upstream.close()

    def answer(self) -> None:
        proxy, length = self.server, int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        if self.path == "/_faults":
            proxy.faults = json.loads(body)
            self._reply(200, b"")
        elif self.path == "/_log":
            with proxy.lock:
                log, proxy.requests, proxy.met = [proxy.requests, proxy.met], [], []
            self._reply(200, json.dumps(log).encode())
        else:
            self._pass_on(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def _pass_on(self, body: bytes) -> None:
        proxy = self.server
        time.sleep(proxy.faults.get("delay", 0))
        fault = proxy.fault_for(f"{self.command} {unquote(self.path)}")
        if fault and fault != "cut":
            status, code = fault.split()
            error = "" if status == "200" else f"<Error><Code>{code}</Code></Error>"
            self._reply(int(status), error.encode(), _TAG)
            return
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        try:
            reply = self._ask_upstream(body, headers)
        except ConnectionError:  # MinIO hangs up on an idle client, which is no planted fault.
            self.upstream.close()
            reply = self._ask_upstream(body, headers)
        content = self._with_markers(reply.read())
        self._reply(reply.status, content, reply.getheaders(), is_cut=bool(fault))

    def _ask_upstream(self, body: bytes, headers: dict[str, str]) -> HTTPResponse:
        self.upstream.request(self.command, self.path, body, headers)
        return self.upstream.getresponse()

    def _with_markers(self, content: bytes) -> bytes:
        """MinIO lists nothing below an object, so such markers of folders are only planted."""
        query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        for key in self.server.faults.get("markers", ()) if "list-type" in query else ():
            if key.startswith(query["prefix"][0]):
                content = content.replace(b"<Contents>", _MARKER % key.encode() + b"<Contents>", 1)
        return content

    def _reply(self, status: int, body: bytes, headers: Any = (), *, is_cut: bool = False) -> None:
        own = {name.lower(): value for name, value in headers}
        own.pop("transfer-encoding", None)
        if self.command == "HEAD":
            body = b""
        else:
            own["content-length"] = len(body) + is_cut
        self.send_response_only(status)
        for name, value in own.items():
            self.send_header(name, value)
        self.end_headers()
        # After a cut, the request has had its effect, but half of the answer never comes.
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection |= is_cut


def _serve() -> None:
    """Until standard input closes."""
    proxy = _Proxy(int(sys.argv[1]))
    Thread(target=proxy.serve_forever, daemon=True).start()
    print(proxy.server_port, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve()
