"""Tells the commit that a run is making now from one that a run left half done."""

import time
from contextlib import suppress

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Listed, Storage
from agefm_core.errors import UsageError

PATIENCE_SECONDS = 360  # outlasts the lease of a run that died on another machine
_POLL_SECONDS = 0.5


def open_commits(storage: Storage) -> set[Listed]:
    """With their versions, since a run can use one name again and again."""
    return {file for file in storage.walk(layout.JOURNALS) if not names.is_litter(file.name)}


def await_commits(storage: Storage) -> set[Listed]:
    """Waits for the commits that are open now. Returns the journals of those that no run will close."""
    waiting, deadline = open_commits(storage), time.monotonic() + PATIENCE_SECONDS
    while waiting:
        time.sleep(_POLL_SECONDS)
        if waiting := waiting & open_commits(storage):
            # The lock is tried only now, and held for an instant, so that an audit keeps no run out.
            with suppress(UsageError, PermissionError), storage.lock():
                return waiting & open_commits(storage)
            if time.monotonic() > deadline:
                raise storage.busy("its commit does not end, so the audit has no verdict; try again later")
    return set()
