"""The work of `agefm decide`: checks decisions, stores them, and takes down the copies that they forbid."""

import getpass
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, cast, get_args

import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.dest.decisions import Action, Decision, Decisions
from agefm.infra.dest.destination import Destination
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.reader import open_result
from agefm.infra.dest.takedown import take_down
from agefm.infra.storage import names, open_storage
from agefm.schemas.errors import as_usage_error, describe
from agefm.schemas.manifest import BOX
from agefm_core.errors import UsageError
from agefm_core.instructions import Box, FaceAction
from agefm_core.results import Row

_COLUMNS = ("path", "status", "output_path", "source_sha256", "source_bytes", "width", "height", "face_count")
_SMALLEST_BOX = 4  # pixels a side


class Request(NamedTuple):
    path: str  # as in the manifest; or that of the original or of its copy
    action: str
    face: int | None = None
    box: Sequence[float] | None = None
    note: str | None = None
    place: str = ""  # begins a message about it, as in "Line 3: "


class Decided(NamedTuple):
    decisions: list[Decision]
    removed: int  # published copies
    is_busy: bool  # a run holds DEST, and puts the manifest's rows right before it ends


def decide(
    dest: str,
    requests: Sequence[Request],
    by: str | None = None,
    known: Decisions | None = None,
    parts: Callable[[], Sequence[str] | None] = lambda: None,
) -> Decided:
    """Stores all of them or none. It works beside a run.

    A caller that has read DEST saves reading it again: `parts` gives all that can hold these photos or their content.
    """
    with as_usage_error():
        result = open_result(dest)
        storage, decisions = result.storage, known or Decisions(result.storage)
        rows = _rows(result, {request.path for request in requests}, parts())
        # Later than every other, whatever the clock of whoever made that.
        start = max([datetime.now(UTC), *(one.decided_at + timedelta(microseconds=1) for one in decisions.all[-1:])])
        by = names.escape((by or "").strip() or getpass.getuser())
        new = []
        for at, request in enumerate(requests):
            try:
                action, row, box = _checked(request, rows.get(request.path), Manifest(storage))
            except UsageError as error:
                raise UsageError(f"{request.place}{error}") from None
            note, moment = names.escape(request.note or "").strip() or None, start + timedelta(microseconds=at)
            new.append(Decision(row["path"], action, row["source_sha256"], box, note, by, moment, row["source_bytes"]))
    try:
        decisions.add(new)
    except OSError as error:
        raise UsageError(f"The decision could not be stored, and nothing has changed: {describe(error)}") from error
    take_down(unlocked := Manifest(storage), decisions, has_lock=False, parts=parts())  # first: locking can fail
    with ExitStack() as stack:
        try:
            manifest = Manifest(storage, stack.enter_context(storage.lock()))
        except UsageError:
            return Decided(new, unlocked.removed.get("withheld", 0), is_busy=True)
        manifest.recover()
        decisions.refresh()
        take_down(manifest, decisions, parts=parts())
    return Decided(new, sum(each.removed.get("withheld", 0) for each in (unlocked, manifest)), is_busy=False)


def _checked(request: Request, row: Row | None, manifest: Manifest) -> tuple[Action, Row, Box | None]:
    action, is_for_face = request.action.strip().lower(), request.face is not None or request.box is not None
    if action not in get_args(Action):
        raise UsageError(f"There is no decision called {request.action!r}: choose from {', '.join(get_args(Action))}.")
    if row is None:
        raise UsageError(
            f"{request.path!r} is neither in the manifest nor in SOURCE: give its path from the top of SOURCE."
        )
    path = row["path"]
    if action in ("withhold", "release") and is_for_face:
        raise UsageError(f"{action} is for a whole photo, and takes no face or box.")
    if (action in get_args(FaceAction) and not is_for_face) or (action == "add" and request.box is None):
        raise UsageError(f"{action} needs {'a box' if action == 'add' else 'the number of a face, or a box'}.")
    if request.face is not None and request.box is not None:
        raise UsageError("Give a face's number or a box, and not both.")
    if (is_for_face or action == "release") and not row.get("width"):
        raise UsageError(f"{path} has not been opened as a photo, so it can only be withheld.")
    if action == "release" and row["face_count"] and row["status"] != "no_face":
        raise UsageError(
            f"{path} has faces, and release is for a photo without: decide `leave` for each that may stay."
        )
    return cast(Action, action), row, _box(request, row, manifest) if is_for_face else None


def _box(request: Request, row: Row, manifest: Manifest) -> Box:
    if request.box is None:
        for face in manifest.rows_of("faces", row["part"], [row["path"]]).to_pylist():
            if face["face"] == request.face:
                return tuple(face[side] for side in BOX)
        has = f"the faces 0 to {row['face_count'] - 1}" if row["face_count"] else "no face"
        raise UsageError(f"{row['path']} has {has}, and no face {request.face}.")
    if len(request.box) != len(BOX) or not all(map(math.isfinite, request.box)):
        raise UsageError("A box is four numbers: LEFT,TOP,RIGHT,BOTTOM.")
    left, top, right, bottom = map(float, request.box)
    width, height = row["width"], row["height"]
    if min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0)) < _SMALLEST_BOX or (
        min(left + width, top + height, 2 * width - right, 2 * height - bottom) < 0
    ):
        raise UsageError(
            f"A box is LEFT,TOP,RIGHT,BOTTOM in the pixels of the upright photo, and {row['path']} has {width} by "
            f"{height}: {left:g},{top:g},{right:g},{bottom:g} is empty or lies outside it."
        )
    return left, top, right, bottom


def _rows(result: Destination, typed: set[str], parts: Sequence[str] | None) -> dict[str, Row]:
    """By what was typed. A file that has no row yet gets a stand-in, so that it can be withheld beforehand."""
    spellings = {text: list(_spellings(result, text)) for text in typed}
    wanted = pa.array({name for some in spellings.values() for _, name in some}, pa.string())
    found: dict[tuple[str, str], Row] = {}
    for part, rows in Manifest(result.storage).read_all("photos", _COLUMNS, parts):
        for column in ("path", "output_path"):
            chosen = rows.filter(pc.is_in(rows[column], wanted)).to_pylist()
            found |= {(column, row[column]): row | {"part": part} for row in chosen}
    located = {text: next(filter(None, map(found.get, some)), None) for text, some in spellings.items()}
    return {
        text: row
        for text, known in located.items()
        if (row := known if known and known["source_sha256"] else _from_source(result, known, spellings[text]))
    }


def _spellings(result: Destination, text: str) -> Iterator[tuple[str, str]]:
    """The column and the value that `text` may mean, the most exact first."""
    tidy = text.strip().replace("\\", "/").removeprefix("./")
    relative = [text.encode(errors="replace").decode(), names.escape(text), names.escape(tidy)]
    yield from (("path", name) for name in relative)
    folder, _, name = tidy.rpartition("/")
    full = tidy if "://" in tidy else f"{os.path.realpath(os.path.expanduser(folder))}/{name}"  # noqa: PTH111
    if (source := result.last_source) and (inside := open_storage(source).relative(full)):
        yield "path", names.escape(inside)
    if (inside := result.storage.relative(full)) and layout.is_published(inside):
        yield "output_path", names.escape(inside.removeprefix(layout.PHOTOS))
    yield from (("output_path", name) for name in relative)


def _from_source(result: Destination, row: Row | None, spellings: list[tuple[str, str]]) -> Row | None:
    paths = [row["path"]] if row else [name for column, name in spellings if column == "path" and names.is_safe(name)]
    for path in paths if result.last_source else ():
        with suppress(OSError):
            source = open_storage(str(result.last_source))
            if (file := source.stat(names.unescape(path))).kind == "file":
                return {"path": path, "source_sha256": source.sha256(file.name, file.size), "source_bytes": file.size}
    return row
