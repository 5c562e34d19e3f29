"""A Prefect server for one command. Run as a module, it serves on an inherited socket until its stdin closes."""

import os
import shutil
import sys
import tempfile
import threading


def serve(socket_fd: int) -> None:
    home = tempfile.mkdtemp(prefix="agefm-prefect-")

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns however the parent ends, SIGKILL included
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ.update(
        PREFECT_HOME=home,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{home}/prefect.db",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_UI_ENABLED="false",
    )
    import sqlalchemy
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database.orm_models import Base

    # The finished schema at once: replaying Prefect's migrations on an empty database takes seconds.
    Base.metadata.create_all(sqlalchemy.create_engine(f"sqlite:///{home}/prefect.db"))
    uvicorn.run(create_app(ephemeral=True, final=True), fd=socket_fd, log_level="error")


if __name__ == "__main__":
    serve(int(sys.argv[1]))
