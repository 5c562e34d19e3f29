"""A Prefect server for one command. Run as a module, it serves on an inherited socket until its stdin closes."""

import asyncio
import os
import shutil
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from agefm.infra.storage.local import LocalStorage
from agefm_core.models.weights import cache_dir
from agefm_core.process import starting_up


def serve(socket_fd: int, home: Path) -> None:
    database = home / "prefect.db"
    cache = LocalStorage(str(cache_dir()))
    os.chdir(home)  # away from the user's prefect.toml and .env
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{database}",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_UI_ENABLED="false",
    )
    with starting_up():
        import uvicorn
        from prefect.server.api.server import create_app

        _create(database, cache)
        app = create_app(ephemeral=True, final=True)
    uvicorn.run(app, fd=socket_fd, log_level="error")


def _create(database: Path, cache: LocalStorage) -> None:
    """Prefect's migrations take seconds, so their result, an empty database, is kept for the next command."""
    template = f"prefect-{version('prefect')}.db"
    try:
        database.write_bytes(cache.read(template))
    except OSError:
        from prefect.server.database import provide_database_interface

        asyncio.run(provide_database_interface().create_db())
        with closing(sqlite3.connect(database)) as connection, suppress(OSError):
            cache.write(template, connection.serialize())


def _end_with_parent(home: Path) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns however the parent ends, SIGKILL included
    shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="agefm-prefect-"))
    threading.Thread(target=_end_with_parent, args=[folder], daemon=True).start()
    try:
        serve(int(sys.argv[1]), folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
