"""Prefect and Ray for a run: the configured ones, or temporary ones on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from unittest.mock import patch

from agefm.infra.services.ray_cluster import ray_cluster
from agefm.schemas.errors import RunStopped
from agefm_core.errors import UsageError

_START_SECONDS = 180


@contextmanager
def services() -> Iterator[None]:
    """Everything a flow needs. Prefect's server boots while Ray does."""
    with _prefect_api() as server_log, ray_cluster():
        _wait_for_prefect(server_log)
        yield


@contextmanager
def _prefect_api() -> Iterator[IO[str] | None]:
    """Yields the temporary server's log, or None where a server is configured."""
    from prefect import settings

    if settings.PREFECT_API_URL.value():
        yield None
        return
    password = f"agefm:{secrets.token_hex(16)}"  # other users of this machine can reach loopback too
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115
    # Requests queue on this socket until the server is up, and no other process can take the port meanwhile.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "agefm.infra.services.prefect_server", str(listener.fileno())],
            env=environment | {"PREFECT_SERVER_API_AUTH_STRING": password},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that it outlives Ctrl-C long enough to record it
        )
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    with (
        log,
        server,
        patch.dict(os.environ, no_proxy=unproxied),
        settings.temporary_settings({settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: password}),
    ):
        try:
            yield log
        finally:
            _drain_prefect()


def _wait_for_prefect(server_log: IO[str] | None) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": _START_SECONDS} if server_log else None) as client:
        error = client.api_healthcheck()
    if error and server_log:
        server_log.seek(0)
        last_words = server_log.read().strip().rpartition("\n")[2]
        raise RunStopped(f"The temporary Prefect server did not start ({last_words or error}).")
    if error:
        raise UsageError(f"The Prefect server that PREFECT_API_URL names does not answer ({error}): start or unset it.")


def _drain_prefect() -> None:
    """Logs and events are sent in the background, and would print errors if the server went first."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
