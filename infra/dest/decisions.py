"""DEST/manifest/decisions: what people have decided, and which of it holds for a photo.

Anyone may add a file, so deciding needs no lock.
"""

import threading
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Self, cast

from agefm.infra.dest import layout
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_files, read_table, write_rows
from agefm.schemas.manifest import ALIASES, BOX, DECISIONS
from agefm_core.instructions import LABEL, Box, FaceAction, Instructions, is_same_face
from agefm_core.results import Row

Action = Literal["withhold", "release", "clear", FaceAction]
_PUBLISH_MORE = (LABEL + "leave", LABEL + "release")


class Decision(NamedTuple):
    path: str
    action: Action
    source_sha256: str | None  # None where the file could not be read
    box: Box | None  # None for the photo
    note: str | None
    by: str
    decided_at: datetime
    source_bytes: int | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        box = None if row[BOX[0]] is None else tuple(row[side] for side in BOX)
        return cls._make((row | {"box": box, "by": row["decided_by"]})[name] for name in cls._fields)

    @property
    def row(self) -> Row:
        return self._asdict() | {"decided_by": self.by} | dict(zip(BOX, self.box or (), strict=False))


class InForce(NamedTuple):
    """The decisions that hold for one file."""

    photo: Decision | None = None  # to withhold or to release it
    faces: tuple[Decision, ...] = ()
    lapsed: Decision | None = None  # one that published less of other content under this name

    @property
    def is_withheld(self) -> bool:
        return self.is_lapsed or bool(self.photo and self.photo.action == "withhold")

    @property
    def is_released(self) -> bool:
        return bool(self.photo and self.photo.action == "release") and not self.is_lapsed

    @property
    def is_lapsed(self) -> bool:
        return self.lapsed is not None

    @property
    def instructions(self) -> Instructions:
        faces = tuple((cast(FaceAction, face.action), face.box) for face in self.faces if face.box)
        return Instructions(self.is_released, faces)

    @property
    def restrictions(self) -> list[Decision]:
        return [one for one in (self.photo, *self.faces) if one and one.action not in ("leave", "release")]

    def is_applied(self, changes: Iterable[str] | None) -> bool:
        """Whether the result with these `changes` followed just these instructions."""
        return _labels(changes) == set(self.instructions.labels)

    def objection(self, changes: Iterable[str] | None, has_copy: bool) -> tuple[str, str] | None:
        """The cause and the reason for which such a result is `withheld`, if it is."""
        if self.photo and self.photo.action == "withhold":
            return "decided", f"{self.photo.by} withheld it." + (f" {self.photo.note}" if self.photo.note else "")
        if self.lapsed:
            advice = "Look at it, and then decide `clear`"
            return "lapsed", f"The file has changed since {self.lapsed.by} decided to {self.lapsed.action}. {advice}."
        followed, due = _labels(changes), set(self.instructions.labels)
        # It shows what no longer may be shown, or lacks what now must be done.
        if has_copy and any(label.startswith(_PUBLISH_MORE) == (label in followed) for label in followed ^ due):
            return "pending", "Its copy showed more than a decision allows. The next run makes another."
        return None


class Decisions:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._files: dict[str, list[Row]] = {}
        self._reading = threading.Lock()
        self.all: list[Decision] = []  # oldest first
        self._by_content: dict[str, list[Decision]] = {}
        self._contents: dict[str, set[str]] = {}  # by path
        self.refresh()

    def refresh(self) -> int:
        """Reads what has been added. Returns the number of decisions."""
        storage = self._storage
        with self._reading:
            listed = [*parquet_files(storage, layout.DECISIONS), *parquet_files(storage, layout.ALIASES)]
            if new := [name for name in listed if name not in self._files]:
                # Never passed over when damaged, since it may hold a withholding.
                tables = storage.map(lambda name: read_table(storage, name, remedy="restore it").to_pylist(), new)
                self._files |= zip(new, tables, strict=True)
                self._index()
            return len(self.all)

    def add(self, decisions: Sequence[Decision]) -> None:
        self._write(layout.DECISIONS, [decision.row for decision in decisions])

    def add_aliases(self, files: Iterable[tuple[str, str]]) -> None:
        """Each is a path and the hash of what lies there."""
        new = (file for file in files if file[1] in self._by_content and file[1] not in self._contents.get(file[0], ()))
        self._write(layout.ALIASES, [{"path": path, "source_sha256": sha256} for path, sha256 in new])

    @property
    def hashes(self) -> list[str]:
        return list(self._by_content)

    @property
    def paths(self) -> list[str]:
        return list(self._contents)

    def of(self, path: str, source_sha256: str | None) -> InForce:
        key = _content(path, source_sha256)
        own = self._by_content.get(key, [])
        looked = max((one.decided_at for one in own if not one.box), default=None)
        others = (_in_force(self._by_content.get(other, [])) for other in self._contents.get(path, set()) - {key})
        unseen = [one for other in others for one in other.restrictions if not looked or one.decided_at > looked]
        return _in_force(own)._replace(lapsed=max(unseen, key=lambda one: one.decided_at, default=None))

    def _write(self, folder: str, rows: list[Row]) -> None:
        if rows:
            schema = DECISIONS if folder == layout.DECISIONS else ALIASES
            write_rows(self._storage, f"{folder}{uuid.uuid4().hex}.parquet", rows, schema)
            self.refresh()

    def _index(self) -> None:
        rows = [row for rows in self._files.values() for row in rows]
        decisions = sorted((Decision.of(row) for row in rows if "action" in row), key=lambda one: one.decided_at)
        by_content, contents = defaultdict(list), defaultdict(set)
        for decision in decisions:
            by_content[_content(decision.path, decision.source_sha256)].append(decision)
        for row in rows:
            contents[row["path"]].add(_content(row["path"], row["source_sha256"]))
        self.all, self._by_content, self._contents = decisions, dict(by_content), dict(contents)


def _content(path: str, source_sha256: str | None) -> str:
    return source_sha256 or f"unread {path}"


def _in_force(decisions: Iterable[Decision]) -> InForce:
    photo, faces = None, list[Decision]()
    for decision in decisions:
        kept = [] if decision.action == "clear" else [decision]
        if decision.box:
            faces = [one for one in faces if not (one.box and is_same_face(one.box, decision.box))] + kept
        else:
            photo = next(iter(kept), None)
    return InForce(photo, tuple(faces))


def _labels(changes: Iterable[str] | None) -> set[str]:
    return {change for change in changes or () if change.startswith(LABEL)}
