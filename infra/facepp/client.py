"""Face++'s Compare API v3. One client serves a whole run, so its rate and its cap hold for the cluster."""

import random
import threading
import time
from datetime import UTC, datetime
from typing import Any

import requests

from agefm.infra.facepp.account import Account
from agefm.schemas.facepp import Reply

TRIES = 6
FIRST_PAUSE = 1.0  # seconds; it doubles with each try
TIMEOUT = 60.0
# By the text before the colon, since a 403 can be the rate limit or a refusal.
_RETRYABLE = ("CONCURRENCY_LIMIT_EXCEEDED", "INTERNAL_ERROR", "IMAGE_DOWNLOAD_TIMEOUT")
_OF_THE_IMAGE = (
    "IMAGE_ERROR_UNSUPPORTED_FORMAT",
    "INVALID_IMAGE_SIZE",
    "IMAGE_FILE_TOO_LARGE",
    "INVALID_IMAGE_URL",
    "INVALID_FACE_TOKEN",
)


class Client:
    """For many threads. Once it has stopped, by the cap, the deadline or an `error`, it sends nothing more."""

    def __init__(self, account: Account, rate: float, most_calls: int, deadline: datetime | None = None) -> None:
        self._account, self._interval, self._most_calls = account, 1 / rate, most_calls
        self._deadline = deadline
        self._turn, self._next_start = threading.Lock(), 0.0
        self.halted = threading.Event()
        self.calls = 0
        self.error: str | None = None

    @property
    def has_stopped(self) -> bool:
        is_late = self._deadline is not None and datetime.now(UTC) >= self._deadline
        return is_late or self.halted.is_set() or self.calls >= self._most_calls

    def compare(self, first: bytes, second: bytes) -> Reply | None:
        """Takes two JPEG files. None if the client stopped before it had an answer."""
        for attempt in range(TRIES):
            if attempt:
                self.halted.wait(FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(1, 1.5))
            if not self._take_turn():
                return None
            try:
                status, body = self._post(first, second)
            except requests.RequestException as error:  # not tried again: the call may have been charged
                return self._halt(f"Face++ did not answer ({type(error).__name__}).")
            message = self._text(body, "error_message") or "no message"
            kind, request_id = message.partition(":")[0].strip(), self._text(body, "request_id")
            if status == 200 and "error_message" not in body:
                return self._reply(body, request_id)
            if status == 413 or kind in _OF_THE_IMAGE:
                return Reply(status="rejected", request_id=request_id)
            if kind not in _RETRYABLE:
                hint = " Check the keys, and that they belong to this address." if status == 401 else ""
                return self._halt(f"Face++ answered HTTP {status} ({message}).{hint}")
        return self._halt(f"Face++ answered {message} {TRIES} times in a row.")

    def _take_turn(self) -> bool:
        with self._turn:
            if self.has_stopped or self.halted.wait(self._next_start - time.monotonic()):
                return False
            self.calls += 1
            self._next_start = time.monotonic() + self._interval
        return True

    def _post(self, first: bytes, second: bytes) -> tuple[int, dict[str, Any]]:
        # A connection for each call, since one that went stale would look like an outage.
        with requests.Session() as session:
            session.trust_env = self._account.url.lower().startswith("https")  # no proxy may see the keys in the clear
            response = session.post(
                self._account.url,
                {field: key.get_secret_value() for field, key in self._account.keys.items()},
                files={"image_file1": ("1.jpg", first, "image/jpeg"), "image_file2": ("2.jpg", second, "image/jpeg")},
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        try:
            body = response.json()
        except ValueError:
            body = None
        return response.status_code, body if isinstance(body, dict) else {}

    def _reply(self, body: dict[str, Any], request_id: str | None) -> Reply | None:
        try:
            if "confidence" not in body and not all([body["faces1"], body["faces2"]]):
                return Reply(status="no_face", request_id=request_id)
            limits: dict[str, Any] = {f"threshold_1e{n}": float(body["thresholds"][f"1e-{n}"]) for n in (3, 4, 5)}
            return Reply(status="ok", confidence=float(body["confidence"]), request_id=request_id, **limits)
        except (KeyError, TypeError, ValueError):
            return self._halt("The answer is not one of Face++'s Compare API: check the address.")

    def _text(self, body: dict[str, Any], field: str) -> str | None:
        """Fit for logs and tables, even if the server quotes the keys."""
        text = str(body.get(field) or "")
        for key in self._account.keys.values():
            text = text.replace(key.get_secret_value(), "***")
        return ascii(text)[1:-1][:200] or None

    def _halt(self, error: str) -> Reply | None:
        self.error = self.error or error
        self.halted.set()
        return None
