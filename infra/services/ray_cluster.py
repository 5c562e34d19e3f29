"""Ray for a run: the cluster that RAY_ADDRESS names, or a temporary one that stays on loopback."""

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
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from agefm.infra.storage.names import without_secrets
from agefm_core.errors import UsageError


@contextmanager
def ray_cluster() -> Iterator[None]:
    import ray  # here, so that Prefect's server can boot meanwhile

    if ray.is_initialized():
        yield
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    with temporary_cluster() if address == "local" else _existing(address):
        yield


@contextmanager
def _existing(address: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            url = urlsplit(address if "://" in address else f"//{address}")
            if url.port:
                _knock(url.hostname, url.port)
            stack.enter_context(_connected(address))
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(without_secrets(f"Cannot use RAY_ADDRESS {address}: {error}")) from error
        yield


def _knock(host: str | None, port: int) -> None:
    """Ray itself would keep trying for many minutes."""
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise ConnectionError(f"no Ray answers there ({error.strerror or error}). Start it, or unset this.") from error


@contextmanager
def temporary_cluster(**arguments: Any) -> Iterator[None]:
    """One node on loopback, which ends with this process. `arguments` go to `ray.init`."""
    from ray._private.node import Node

    kill_all = Node.kill_all_processes
    # Photos stay inside the actors. Only crops and tiles on their way to a GPU pass through the object store.
    store_bytes = max(200 << 20, min(psutil.virtual_memory().total // 64, 4 << 30))
    short = "/tmp" if os.access("/tmp", os.W_OK) else None  # the paths of Ray's sockets must be short
    older = set(psutil.Process().children())
    with (
        # Ray would listen on every interface. It reads the variable on import, so that reaches only its children.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # Without a dashboard this process only gathers usage statistics, and it queries the clouds' metadata services
        # even when they are switched off. Ray has no setting for that.
        patch.object(Node, "start_api_server"),
        # Ray would wait a second for each of its processes, and none has anything to save.
        patch.object(Node, "kill_all_processes", lambda node, **_: kill_all(node, False, allow_graceful=False)),
        _own_token(),
        tempfile.TemporaryDirectory(prefix="agefm-", dir=short, ignore_cleanup_errors=True) as folder,
        ExitStack() as after_shutdown,
        _connected("local", include_dashboard=False, _temp_dir=folder, object_store_memory=store_bytes, **arguments),
    ):
        raylets = (child for child in set(psutil.Process().children()) - older if child.name() == "raylet")
        agents = [str(agent.pid) for raylet in raylets for agent in raylet.children()]
        reaper = [sys.executable, "-P", "-m", "agefm.infra.services.reaper", folder, *agents]
        after_shutdown.enter_context(subprocess.Popen(reaper, stdin=subprocess.PIPE, start_new_session=True))
        yield


@contextmanager
def _own_token() -> Iterator[None]:
    """Other users can reach loopback too. Left to itself, Ray would write a token to ~/.ray and log that it did."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    forget = AuthenticationTokenLoader.instance().reset_cache  # a process keeps the first token that it reads
    with patch.dict(os.environ, RAY_AUTH_TOKEN=os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)):
        forget()
        try:
            yield
        finally:
            forget()


@contextmanager
def _connected(address: str, **arguments: Any) -> Iterator[None]:
    import ray

    try:
        with _keeping_sigterm():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **arguments)
        yield
    finally:
        ray.shutdown()


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray installs a handler that ends the process before a run can record how far it got."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
