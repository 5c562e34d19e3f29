"""Prefect and Ray for a run: the configured ones, or temporary ones on loopback."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from agefm.schemas.errors import RunStopped
from agefm_core.errors import UsageError

_START_SECONDS = 180


@contextmanager
def services() -> Iterator[None]:
    """Everything a flow needs. Prefect's server boots while Ray does."""
    with _prefect_api() as is_temporary, ray_cluster():
        _wait_for_prefect(is_temporary)
        yield


@contextmanager
def _prefect_api() -> Iterator[bool]:
    from prefect import settings

    if settings.PREFECT_API_URL.value():
        yield False
        return
    password = f"agefm:{secrets.token_hex(16)}"  # other users of this machine can reach loopback too
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    # Requests queue on this socket until the server is up, and no other process can take the port meanwhile.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "agefm.infra.prefect_server", str(listener.fileno())],
            env=environment | {"PREFECT_SERVER_API_AUTH_STRING": password},
            cwd=sys.prefix,  # away from the user's prefect.toml and .env
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that it outlives Ctrl-C long enough to record it
        )
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    with (
        server,
        patch.dict(os.environ, no_proxy=unproxied),
        settings.temporary_settings({settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: password}),
    ):
        try:
            yield True
        finally:
            _drain_prefect()


def _wait_for_prefect(is_temporary: bool) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": _START_SECONDS} if is_temporary else None) as client:
        error = client.api_healthcheck()
    if error and is_temporary:
        raise RunStopped("The temporary Prefect server did not start: try `prefect server start` to see why.")
    if error:
        raise UsageError(f"The Prefect server that PREFECT_API_URL names does not answer ({error}): start or unset it.")


def _drain_prefect() -> None:
    """Logs and events are sent in the background, and would print errors if the server went first."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


@contextmanager
def ray_cluster() -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        # Ray reads both switches once, on import. Under `uv run` each worker would build an environment of its own.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        local = {}
        if address == "local":
            stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
            stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
            # Under /tmp where there is one, because the paths of Ray's sockets must be short.
            short = "/tmp" if os.access("/tmp", os.W_OK) else None
            folder = tempfile.TemporaryDirectory(prefix="agefm-", dir=short, ignore_cleanup_errors=True)
            # Pixels stay inside the actors, so the object store can be small.
            local = {"_temp_dir": stack.enter_context(folder), "object_store_memory": 200 << 20}
            local["include_dashboard"] = False
        stack.callback(ray.shutdown)
        with _keeping_sigterm():
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
            except (ConnectionError, ValueError) as error:
                if local:
                    raise
                raise UsageError(
                    f"RAY_ADDRESS is {address}, where no Ray cluster answers: start or unset it."
                ) from error
        yield


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray installs a handler that ends the process before a run can record how far it got."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
