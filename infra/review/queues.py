"""Which photos deserve a look, and in which order. A queue is a column of ranks: lowest first, null for the others."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agefm.schemas.manifest import PHOTOS
from agefm_core.instructions import Box
from agefm_core.results import Row

SAMPLE_SIZE = 50  # of the queues that could hold every photo
SURE_CONFIDENCE = 0.8  # of a detector
PLAIN_STATUSES = ("protected", "covered", "left")  # of a face; any other in a published copy is worth a look
_WITHHELD = ("weak", "withheld", "failed")
_BY_FACES = ("matches", "doubtful", "look")


class Queue(NamedTuple):
    title: str
    advice: str
    most: int | None = None


QUEUES = {
    "withheld": Queue(
        "Withheld", "These are not published. Cover, strengthen or leave the faces that stand in the way, then apply."
    ),
    "no_face": Queue(
        "No face found", "A detector can miss a face. Draw a box round any you see, or release the photo."
    ),
    "matches": Queue(
        "Still recognised",
        "Published, but an evaluation or an independent recogniser still matches a face. Strengthen it or cover it.",
    ),
    "doubtful": Queue(
        "Doubtful faces", "Published, with a face that was hard to see. Check that it is one, and that none was missed."
    ),
    "look": Queue("Most changed", "The copies whose faces changed most. Check that they are fit to show.", SAMPLE_SIZE),
    "sample": Queue("Random sample", "Published copies, picked by chance. Look for faces without a box.", SAMPLE_SIZE),
}
FOUND = Queue("This person", "The most alike first. Likeness is a hint: you decide who it is, and what happens.")
DECIDED = Queue(
    "Decided", "Photos that someone has decided about, the latest first. After Apply, check the new copies."
)
SEARCH = Queue("Search", "Photos whose folder or name holds these letters.")


class Hit(NamedTuple):
    """A photo in the queue of `agefm find`."""

    path: str
    box: Box | None = None  # of its most alike face; None if it could not be searched
    votes: int = 0  # recognisers that take it for the person
    voters: int = 1

    @property
    def is_likely(self) -> bool:
        return 2 * self.votes >= self.voters


def photo_columns(photos: pa.Table) -> pa.Table:
    path, status, published = photos["path"], photos["status"], photos["output_path"].is_valid()
    source = pc.coalesce(photos["source_sha256"], path)
    attempt = pc.binary_join_element_wise(source, photos["run_id"], " ")
    nothing = pa.nulls(len(photos), pa.float32())
    return pa.table(
        {
            "path": path,
            "folded": pc.utf8_lower(pc.utf8_normalize(path, "NFKD")),
            "source": source,
            "version": pc.coalesce(photos["output_sha256"], pc.if_else(pc.equal(status, "weak"), attempt, source)),
            "published": published,
            "withheld": pc.index_in(status, pa.array(_WITHHELD)),
            "no_face": pc.if_else(pc.equal(status, "no_face"), pc.invert(published), None),
            "sample": pc.if_else(published, source, None),  # a hash, so it is the same from day to day
            **dict.fromkeys(_BY_FACES, nothing),
        }
    )


def listing(photos: Sequence[Row]) -> pa.Table:
    """A queue of these rows of the manifest."""
    return photo_columns(pa.Table.from_pylist(photos, PHOTOS))


def version_of(photo: Row) -> str:
    """What a person has looked at. A new copy needs a new look, and so does a new attempt that failed."""
    return listing([photo])["version"][0].as_py()


def face_ranks(rows: pa.Table, faces: pa.Table, scores: pa.Table) -> pa.Table:
    """Fills in the queues that rank a published photo by its worst face."""
    status, above = faces["status"], pc.greater(scores["original_similarity"], scores["threshold"])
    matched = scores.filter(pc.and_(pc.equal(scores["role"], "held_out"), above))
    odd = pc.invert(pc.is_in(status, pa.array(PLAIN_STATUSES)))
    unsure = pc.and_(pc.equal(status, "protected"), pc.less(faces["confidence"], SURE_CONFIDENCE))
    doubtful = faces.filter(pc.or_kleene(odd, unsure))
    values = {
        "matches": (matched, pc.subtract(matched["threshold"], matched["original_similarity"])),
        "doubtful": (doubtful, doubtful["confidence"].fill_null(0)),
        "look": (faces, faces["ssim"]),
    }
    for name, (of, ranks) in values.items():
        lowest = np.full(len(rows) + 1, np.nan, np.float32)
        np.fmin.at(lowest, pc.index_in(of["path"], rows["path"]).fill_null(len(rows)).to_numpy(), ranks.to_numpy())
        column = pc.if_else(rows["published"], pa.array(lowest[:-1], from_pandas=True), None)
        rows = rows.set_column(rows.column_names.index(name), name, column)
    return rows


class Snapshot:
    """The photos, and each queue's share of them in its order."""

    def __init__(self, chunks: Sequence[pa.Table], refused: Sequence[str] = ()) -> None:
        self._rows = rows = pa.concat_tables(chunks)
        if refused:
            is_first = pc.and_(rows["published"], _among(rows["path"], refused))
            ranks = pc.if_else(is_first, pa.scalar(-np.inf, pa.float32()), rows["matches"])
            self._rows = rows.set_column(rows.column_names.index("matches"), "matches", ranks)
        self.photos, self.published = len(self._rows), pc.sum(self._rows["published"], min_count=0).as_py()
        self.parts = frozenset(self._rows["part"].unique().to_pylist())
        self.queues = {name: self._ordered(name, queue.most) for name, queue in QUEUES.items()}

    def search(self, text: str) -> pa.Table:
        folded = pc.utf8_lower(pa.scalar(unicodedata.normalize("NFKD", text.strip()))).as_py()
        return _shown(self._rows).filter(pc.match_substring(self._rows["folded"], folded))

    def about(self, paths: Sequence[str], hashes: Sequence[str | None]) -> pa.Table:
        """The photos with one of these paths, or with this content under any name."""
        chosen = _among(self._rows["path"], paths)
        return _shown(self._rows).filter(pc.or_(chosen, _among(self._rows["source"], hashes)) if hashes else chosen)

    def parts_with(self, paths: Sequence[str], hashes: Sequence[str | None]) -> list[str]:
        return self.about(paths, hashes)["part"].unique().to_pylist()

    def rows_for(self, paths: Sequence[str]) -> pa.Table:
        """In their order, less those that the manifest lacks."""
        rows = self.about(paths, [])
        return rows.take(pc.index_in(pa.array(paths, pa.string()), rows["path"]).drop_null())

    def _ordered(self, name: str, most: int | None) -> pa.Table:
        ranks = self._rows[name]
        rows = _shown(self._rows).append_column("rank", ranks).filter(ranks.is_valid())
        order = [("rank", "ascending"), ("path", "ascending")]
        if most and len(rows) > most:
            rows = rows.take(pc.select_k_unstable(rows, most, order))
        return rows.sort_by(order)


def _shown(rows: pa.Table) -> pa.Table:
    return rows.select(["path", "part", "source", "version", "published"])


def _among(column: pa.ChunkedArray, values: Sequence[str | None]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, pa.string()))
