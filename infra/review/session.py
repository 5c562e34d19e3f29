"""What the page can ask for and do, apart from HTTP."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest.batch import Mask
from agefm.infra.dest.decisions import Decision, Decisions, InForce
from agefm.infra.dest.destination import Destination
from agefm.infra.dest.takedown import is_unapplied
from agefm.infra.jobs.decide import Request, decide
from agefm.infra.review.apply import Apply
from agefm.infra.review.checked import Checked
from agefm.infra.review.index import Index
from agefm.infra.review.queues import DECIDED, FOUND, QUEUES, SEARCH, Hit, Snapshot, listing, version_of
from agefm.infra.review.wording import described, face_at
from agefm.infra.storage import names
from agefm_core.errors import UsageError
from agefm_core.instructions import Box, is_same_face
from agefm_core.results import Row

LISTED = 25  # photos on each side of the one that is shown
_SHORT_WAIT = 0.3  # seconds, in which a small archive is read whole


class _Standing(NamedTuple):
    """The decisions as they bear on one snapshot."""

    snapshot: Snapshot | None
    decisions: frozenset[Decision]
    rows: dict[str, Row]  # of the decided photos, by path
    queues: dict[str, pa.Table]
    withheld: pa.Array  # hashes of sources
    released: pa.Array
    pending: int


class Session:
    def __init__(
        self, dest: Destination, agefm: Sequence[str], by: str | None = None, found: Sequence[Hit] | None = None
    ) -> None:
        self.dest, self._by = dest, by
        self._found = {hit.path: hit for hit in found or ()}
        self._titles = ({} if found is None else {"found": FOUND}) | QUEUES | {"decided": DECIDED}
        self._decisions = Decisions(dest.storage)
        # A look for another purpose does not count in the search for a person, of which nothing is stored.
        self._checked, self._checked_found = Checked(dest.storage), Checked()
        self._lock = threading.RLock()
        self._last = _Standing(None, frozenset(), {}, {}, _texts(()), _texts(()), 0)
        self._searched: tuple[Snapshot, str, pa.Table] | None = None
        self.index = Index(dest.storage)
        self.apply = Apply(dest, agefm, self.index.refresh)
        self.index.refresh_soon()

    def state(self, afresh: bool = False) -> dict[str, Any]:
        if afresh:
            self.index.refresh_soon().join(_SHORT_WAIT)
        self.index.has_begun.wait()
        apply, progress = self.apply.state(), self.index.progress  # first, so that "finished" has its new queues
        standing = self._standing()
        assert standing.snapshot
        queues = (
            {"name": name, "title": queue.title, "total": len(rows), "left": int((~self._done(name, rows)).sum())}
            for name, queue in self._titles.items()
            for rows in [standing.queues[name]]
        )
        was_published = standing.snapshot.rows_for(list(standing.rows))["published"].to_pylist()
        change = sum(bool(row["output_path"]) for row in standing.rows.values()) - sum(was_published)
        return {
            **{"dest": names.escape(self.dest.uri), "faults": self.index.faults, "progress": progress, "apply": apply},
            **{"photos": standing.snapshot.photos, "published": standing.snapshot.published + change},
            **{"queues": list(queues), "pending": standing.pending},
        }

    def page(
        self, name: str, text: str = "", at: int | None = None, path: str = "", after: int | None = None
    ) -> dict[str, Any]:
        """The photos around a position: `at`, that of `path`, or the next that is left to do. None past the last."""
        rows = self._queue(name, text)
        done = self._done(name, rows)
        if at is None and (not path or (at := pc.index(rows["path"], path).as_py()) < 0):
            left = np.flatnonzero(~done)
            later = left if after is None else np.roll(left, -int(np.searchsorted(left, after, "right")))
            at = int(later[0]) if len(later) else 0 if after is None else None
        at = min(max(at, 0), len(rows) - 1) if at is not None and len(rows) else None
        start = max(0, (at or 0) - LISTED)
        listed = rows.slice(start, 2 * LISTED + 1).select(["path", "version"]).to_pylist()
        items = [item | {"done": bool(done[start + offset])} for offset, item in enumerate(listed)]
        advice = self._titles.get(name, SEARCH).advice
        return {"advice": advice, "total": len(rows), "start": start, "at": at, "items": items}

    def photo(self, path: str) -> dict[str, Any]:
        rows = self.index.rows_of(path)
        sha256 = rows.photo["source_sha256"]
        history = [one for one in self._decisions.all if one.path == path or (sha256 and one.source_sha256 == sha256)]
        return described(rows, self._decisions.of(path, sha256), history, self._found.get(path))

    def row(self, path: str, version: str) -> Row:
        if version_of(photo := self.index.photo_row(path)) != version:
            raise UsageError("This photo has just changed. Open it again.")
        return photo

    def checked(self, queue: str) -> Checked:
        return self._checked_found if queue == "found" else self._checked

    def decide(
        self, path: str, source_sha256: str | None, action: str, box: Box | None = None, note: str | None = None
    ) -> dict[str, Any]:
        """Returns the photo as it is now, the face that was meant, and the requests that would undo it."""
        with self._lock:
            if self.index.photo_row(path)["source_sha256"] != source_sha256:
                raise UsageError("This file has changed since it was shown, so nothing was decided. Open it again.")
            self._decisions.refresh()
            before = self._decisions.of(path, source_sha256)
            request = Request(path, action, box=box, note=note)
            decide(
                self.dest.uri, [request], self._by, self._decisions, lambda: self.index.parts([path], [source_sha256])
            )
        photo, same = self.photo(path), {"path": path, "source_sha256": source_sha256}
        return {
            "photo": photo,
            "face": face_at(photo["faces"], box),
            "undo": [same | one for one in _undo(before, box)],
        }

    def _queue(self, name: str, text: str) -> pa.Table:
        standing = self._standing()
        if name in standing.queues:
            return standing.queues[name]
        if name != "search" or not standing.snapshot:
            raise UsageError(f"There is no queue called {name!r}.")
        if not (last := self._searched) or last[:2] != (standing.snapshot, text):
            last = self._searched = standing.snapshot, text, standing.snapshot.search(text)
        return last[2]

    def _done(self, name: str, rows: pa.Table) -> Mask:
        standing = self._last
        settled = pa.concat_arrays([standing.withheld, standing.released]) if name == "no_face" else standing.withheld
        done = np.zeros(len(rows), bool)
        for column, values in (("version", _texts(self.checked(name).versions)), ("source", settled)):
            if len(values):
                done |= pc.is_in(rows[column], values).to_numpy()
        return done

    def _standing(self) -> _Standing:
        """Also takes in what others have decided meanwhile."""
        with self._lock:
            snapshot, decisions, last = self.index.snapshot, self._decisions, self._last
            decisions.refresh()
            if (snapshot, made := frozenset(decisions.all)) == (last.snapshot, last.decisions):
                return last
            new, rows = (made - last.decisions, last.rows) if snapshot is last.snapshot else (made, {})
            rows = rows | self.index.photos([one.path for one in new], [one.source_sha256 for one in new])
            in_force = {path: decisions.of(path, row["source_sha256"]) for path, row in rows.items()}
            first = {key: at for at, one in reversed(list(enumerate(decisions.all))) for key in _keys(one)}
            order = sorted(rows.values(), key=lambda row: -first.get(row["source_sha256"], first.get(row["path"], 0)))
            queues = snapshot.queues | {"decided": listing(order), "found": snapshot.rows_for(list(self._found))}
            withheld, released = (
                _texts([rows[path]["source_sha256"] or path for path, held in in_force.items() if _is(held, action)])
                for action in ("withhold", "release")
            )
            pending = sum(is_unapplied(in_force[path], row["status"], row["changes"]) for path, row in rows.items())
            self._last = _Standing(snapshot, made, rows, queues, withheld, released, pending)
            return self._last


def _undo(before: InForce, box: Box | None) -> list[Row]:
    if box:
        earlier = [one for one in before.faces if one.box and is_same_face(one.box, box)]
    elif before.is_lapsed:  # a lapse cannot be brought back, and to clear would publish the photo
        return [{"action": "withhold", "note": "Undo"}]
    else:
        earlier = [before.photo] if before.photo else []
    again = [{"action": one.action, "box": one.box, "note": one.note} for one in earlier]
    return again or [{"action": "clear", "box": box, "note": "Undo"}]


def _is(in_force: InForce, action: str) -> bool:
    return bool(in_force.photo and in_force.photo.action == action)


def _keys(decision: Decision) -> tuple[str, ...]:
    return decision.path, decision.source_sha256 or decision.path


def _texts(values: Any) -> pa.Array:
    return pa.array(list(values), pa.string())
