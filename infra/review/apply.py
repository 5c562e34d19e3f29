"""Runs `agefm protect --decided` beside the page, and says how far it has come."""

import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.runs.status import latest_run
from agefm.infra.review.pictures import source_of
from agefm_core.errors import UsageError

_SHOWN_CHARACTERS = 4000


class Apply:
    def __init__(self, dest: Destination, agefm: Sequence[str], afterwards: Callable[[], None]) -> None:
        """`agefm` is the command line that starts the program."""
        self._dest, self._agefm, self._afterwards = dest, agefm, afterwards
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._earlier_run: str | None = None
        self._state: dict[str, Any] = {"state": "idle"}

    def start(self) -> None:
        with self._lock:
            if self._state["state"] == "running":
                raise UsageError("Decisions are being applied already.")
            source_of(self._dest)
            with suppress(UsageError):
                self._earlier_run = latest_run(self._dest.uri).run_id
            command = [*self._agefm, "protect", str(self._dest.last_source), self._dest.uri, "--decided"]
            log = tempfile.TemporaryFile()  # noqa: SIM115  (the waiting thread closes it)
            # In a session of its own, so that Ctrl-C reaches it once, through `stop`.
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            self._state = {"state": "running"}

        def wait(process: subprocess.Popen[bytes]) -> None:
            status = process.wait()
            with log:
                log.seek(0)
                output = log.read().decode(errors="replace")[-_SHOWN_CHARACTERS:]
            try:
                self._afterwards()
            finally:
                self._state = {"state": "failed" if status else "finished", "output": output}

        threading.Thread(target=wait, args=[self._process], daemon=True).start()

    def state(self) -> dict[str, Any]:
        if (state := self._state)["state"] == "running":
            with suppress(UsageError):
                if (run := latest_run(self._dest.uri)).run_id != self._earlier_run:
                    return state | {"done": run.processed, "total": run.processed + run.remaining}
        return state

    def stop(self) -> None:
        """The run keeps what it has finished."""
        if self._process:
            self._process.terminate()
            self._process.wait()
