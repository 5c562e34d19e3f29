"""A loopback proxy in front of the test's S3 server, which answers chosen requests as a troubled service would."""

import os
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path))
        fault = self.server.refusal(self.headers) or self.server.fault(self.command, self.path)
        if fault in (None, "lose the reply", "cut the body"):
            upstream = HTTPConnection(self.server.upstream)
            upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
            reply = upstream.getresponse()
            status, headers, data = reply.status, dict(reply.getheaders()), reply.read()
            fault = None if fault == "cut the body" and status >= 300 else fault  # only a file's
        else:
            status, data = fault[0], f"<Error><Code>{fault[1]}</Code><Message>{fault[1]}</Message></Error>".encode()
            headers = {"Content-Length": str(len(data))}
        self.close_connection = True
        if fault != "lose the reply":
            self.send_response_only(status)
            for name, value in (headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data[:-1] if fault == "cut the body" else data)

    do_GET = do_HEAD = do_PUT = do_DELETE = answer


class Proxy(ThreadingHTTPServer):
    """`fault(method, path)` gives None, a status and an S3 error code, "lose the reply" or "cut the body".

    `refusal(headers)` gives None, or a status and a code.
    """

    request_queue_size = 64
    refusal = staticmethod(lambda headers: None)

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.seen, self.fault = upstream, [], lambda method, path: None


@pytest.fixture
def proxy(bucket, monkeypatch):
    with Proxy(os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "3")  # the end-to-end tests' servers lower it for the whole process
        monkeypatch.setattr("s3fs.S3FileSystem._cache", {})
        monkeypatch.setattr("botocore.retryhandler.delay_exponential", lambda **_: 0)
        yield server
        server.shutdown()
