"""The cheap checks that close a run of `protect`."""

from contextlib import closing

from agefm.infra.audit.index import Index
from agefm.infra.audit.inspection import FILE_CHECKS, ROW_CHECKS, Inspection
from agefm.infra.storage.base import Storage
from agefm.schemas.audit import CHECKS, Checked


def closing_checks(storage: Storage, wrote_copies: bool = True) -> Checked:
    """DEST must be locked. It opens no copy and stores nothing.

    Without new copies it checks the rows alone, since the run's plan has just compared them with the files.
    """
    made = (*ROW_CHECKS, *(FILE_CHECKS if wrote_copies else ()))
    with closing(Index()) as index:
        photos = Inspection(storage, index, has_lock=True).run(with_files=wrote_copies)
        return Checked(photos=photos, checks=[index.check(name) for name in CHECKS if name in made])
