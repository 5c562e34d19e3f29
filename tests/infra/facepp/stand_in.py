"""Face++'s Compare API on loopback, with its documented limits and errors. It finds no faces and recognises nobody."""

import io
import json
import threading
import time
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image, UnidentifiedImageError

from agefm.infra.facepp import client

KEY, SECRET = "key-7f3a9c", "secret-51be0d"
PATH = "/facepp/v3/compare"
THRESHOLDS = {"1e-3": 62.327, "1e-4": 69.101, "1e-5": 73.975}
NO_FACE = (200, {"faces1": [], "faces2": [{}]})


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{PATH}"
        self.calls = 0
        self.paid = []  # the two files of each answered comparison
        self.script = {}  # by the number of a call: its status and body, or None to hang up
        self.least_gap, self.last_call, self.turned_away = 0, 0, 0
        self.lock = threading.Lock()

    def answer(self, path, size, form):
        self.calls += 1
        if self.calls in self.script:
            return self.script[self.calls]
        if path != PATH:
            return error(404, "API_NOT_FOUND")
        if size > 2 << 20:
            return 413, "Request Entity Too Large"
        if missing := {"api_key", "api_secret", "image_file1", "image_file2"} - form.keys():
            return error(400, f"MISSING_ARGUMENTS: {min(missing)}")
        if (form["api_key"], form["api_secret"]) != (KEY.encode(), SECRET.encode()):
            return error(401, "AUTHENTICATION_ERROR")
        if time.monotonic() - self.last_call < self.least_gap:
            self.turned_away += 1
            return error(403, "CONCURRENCY_LIMIT_EXCEEDED")
        self.last_call, thumbnails = time.monotonic(), []
        for name in ("image_file1", "image_file2"):
            try:
                image = Image.open(io.BytesIO(form[name]), formats=["JPEG", "PNG"])
            except UnidentifiedImageError:
                return error(400, f"IMAGE_ERROR_UNSUPPORTED_FORMAT: {name}")
            if min(image.size) < 48 or max(image.size) > 4096:
                return error(400, f"INVALID_IMAGE_SIZE:{name}")
            thumbnails.append(np.asarray(image.convert("L").resize((16, 16)), float))
        self.paid.append((form["image_file1"], form["image_file2"]))
        confidence = round(max(1, 100 - np.abs(thumbnails[0] - thumbnails[1]).mean()), 3)
        return 200, {"confidence": confidence, "thresholds": THRESHOLDS, "faces1": [{}], "faces2": [{}]}


def error(status, message):
    return status, {"error_message": message}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        parts = BytesParser().parsebytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + data)
        form = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in parts.get_payload()
        }
        with self.server.lock:
            answer, number = self.server.answer(self.path, len(data), form), self.server.calls
        if answer:
            status, body = answer
            text = body if isinstance(body, str) else json.dumps(body | {"request_id": f"id-{number}", "time_used": 3})
            self.send_response(status)
            self.send_header("Location", self.server.url)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(monkeypatch):
    """With its address and keys in the environment."""
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in {"FACEPP_URL": server.url, "FACEPP_API_KEY": KEY, "FACEPP_API_SECRET": SECRET}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(client, "FIRST_PAUSE", 0.005)
        yield server
        server.shutdown()
