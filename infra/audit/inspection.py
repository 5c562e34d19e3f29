"""One pass over a result, which needs no lock.

It covers the parts that were there when it began, and lists the outputs after them, so each row that it reads has its
file in the listing. A run that writes meanwhile can make sound rows look broken, but only within a commit. So a
finding stands only if, once the open commits have ended, the files that it came from are as they were.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from agefm.infra.audit.commits import await_commits, open_commits
from agefm.infra.audit.decided import check_decisions
from agefm.infra.audit.floors import tally
from agefm.infra.audit.index import Index
from agefm.infra.audit.rules import check_rows
from agefm.infra.dest import layout
from agefm.infra.dest.batch import ManifestBatch
from agefm.infra.dest.decisions import Decisions
from agefm.infra.dest.reader import batches, list_parts
from agefm.infra.dest.recipes import Recipes
from agefm.infra.storage import names
from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm.schemas.audit import Finding

ROW_CHECKS = ("schema", "agreement", "backed", "decisions", "commits")
FILE_CHECKS = ("one_row", "files", "unlisted", "unchanged")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


class Inspection:
    def __init__(self, storage: Storage, index: Index, has_lock: bool) -> None:
        self._storage, self._index, self._has_lock = storage, index, has_lock
        self._recipes, self._decisions = Recipes(storage), Decisions(storage)
        self.parts, self._foreign = list_parts(storage)

    def run(self, with_files: bool, further: Sequence[Callable[[ManifestBatch], None]] = ()) -> int:
        """Leaves its findings in the index, and returns the number of photos."""
        index = self._index
        if with_files:
            files = (file for folder in layout.OUTPUTS for file in self._storage.walk(folder))
            index.add_files(file for file in files if not self._is_litter(file))
        steps = [self._check_rows, *([self._check_copies] if with_files else []), *further]
        self._check_parts(self.parts, steps)
        while changed := self._changed_under_findings():
            self._decisions.refresh()
            index.forget(changed)
            self._check_parts(changed, steps)
        if with_files:
            index.compare_rows()
            index.add(self._unlisted())
        index.add(Finding("schema", f"{name} is not a part of the manifest") for name in self._foreign)
        index.add(Finding("commits", f"{names.escape(file.name)} was left open") for file in self._dead_commits())
        return index.totals().get("photos", 0)

    def check_hashes(self, _: ManifestBatch) -> None:
        self._index.add(filter(None, self._storage.map(self._check_hash, self._index.present_copies())))

    def _check_parts(self, parts: Iterable[str], steps: Sequence[Callable[[ManifestBatch], None]]) -> None:
        for batch, faults in batches(self._storage, parts):
            self._index.add(Finding("schema", fault, part=part) for part in faults for fault in faults[part])
            for step in steps:
                step(batch)

    def _check_rows(self, batch: ManifestBatch) -> None:
        self._index.add_tallies(tally(batch.photos, np.ones(len(batch.photos), bool), "photos"))
        self._index.add(check_rows(batch, self._recipes))
        self._index.add(check_decisions(batch, self._decisions))

    def _check_copies(self, batch: ManifestBatch) -> None:
        self._index.add_rows(batch)
        self._index.add(self._index.absent_copies())

    def _check_hash(self, copy: tuple[str, int, str, str, str]) -> Finding | None:
        name, size, recorded, path, part = copy
        try:
            if self._storage.sha256(name, size) == recorded:
                return None
            fault = "is not the file that was checked"
        except Unreachable:
            raise
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        return Finding("hashes", f"{name} {fault}", path, None, part)

    def _dead_commits(self) -> set[Listed]:
        return open_commits(self._storage) if self._has_lock else await_commits(self._storage)

    def _changed_under_findings(self) -> list[str]:
        if self._has_lock or not (suspects := self._index.parts_with_findings()):
            return []
        await_commits(self._storage)
        now, _ = list_parts(self._storage)
        changed = {part: now.get(part, {}) for part in sorted(suspects) if now.get(part, {}) != self.parts[part]}
        self.parts |= changed
        return list(changed)

    def _unlisted(self) -> Iterator[Finding]:
        if not any(self._index.unclaimed_files()):
            return iter(())
        self._dead_commits()  # waits for the live ones
        self._index.drop_files(self._newer_outputs())
        files = filter(None, self._storage.map(self._if_there, self._index.unclaimed_files()))
        return (Finding("unlisted", "No row lists this file", names.escape(name)) for name, _ in files)

    def _newer_outputs(self) -> Iterator[str]:
        now, _ = list_parts(self._storage)
        for batch, _ in batches(self._storage, (part for part in now if now[part] != self.parts.get(part))):
            for folder, column in ((layout.PHOTOS, "output_path"), (layout.WEAK, "weak_path")):
                yield from (folder + name for name in batch.photos.values(column, batch.photos.has(column)))

    def _if_there(self, file: tuple[str, bool]) -> tuple[str, bool] | None:
        name, is_plain = file
        if is_plain:
            return file if self._storage.exists(name) else None
        beside = self._storage.walk(name[: name.rfind("/") + 1], prune=lambda folder: not f"{name}/".startswith(folder))
        return file if any(other.name == name for other in beside) else None  # a broken link does not "exist"

    def _is_litter(self, file: Listed) -> bool:
        """A file manager's own files are left alone. Any file can be named ._x, so that kind must look the part."""
        if file.kind != "file" or not names.is_litter(file.name):
            return False
        if not file.name.rpartition("/")[2].startswith("._"):
            return True
        return not file.size or self._storage.read(file.name, limit=4) == _APPLE_DOUBLE
