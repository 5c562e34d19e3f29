"""The refusals that hold for a run: those on file, and those that the queue adds."""

from agefm.infra.dest import layout
from agefm.infra.dest.plan.inventory import IS_SECOND_TRY, Inventory
from agefm.infra.dest.refusals import PASSED_BY, Refusal
from agefm.infra.dest.retry_queue import enqueue, once_queued, queued
from agefm.infra.storage.parquet import parquet_files, read_table, write_rows
from agefm.schemas.manifest import REFUSALS

_TABLES = f"""
    CREATE TABLE refusal ({", ".join(Refusal._fields)});
    CREATE INDEX refused_content ON refusal (source_sha256);
    CREATE TABLE doubted (path PRIMARY KEY) WITHOUT ROWID;  -- published, and not passed by all who refused
"""


class RefusedContent:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory, db, dest = inventory, inventory.db, inventory.dest
        db.executescript(_TABLES)
        self._files, self._queue = parquet_files(dest, layout.REFUSALS), queued(dest)
        for rows in dest.map(lambda name: read_table(dest, name, remedy="restore it").to_pylist(), self._files):
            inventory.insert("refusal", map(Refusal.of, rows))
        waiting = [*(one for some in self._queue.values() for one in some), *(() if self._files else once_queued(dest))]
        self._new = list(map(self._with_content, dict.fromkeys(waiting)))
        inventory.insert("refusal", (refusal for refusal in self._new if refusal.source_sha256))
        unexplained = f"""SELECT path, source_sha256, source_bytes FROM row WHERE {IS_SECOND_TRY}
            AND source_sha256 NOT IN (SELECT source_sha256 FROM refusal)"""
        inventory.insert("refusal", nameless := [Refusal(*row) for row in db.execute(unexplained)])
        self._new += nameless
        if inventory.count("FROM refusal"):
            db.execute(
                f"""INSERT OR IGNORE INTO doubted SELECT row.path FROM row CROSS JOIN refusal USING (source_sha256)
                WHERE output GLOB ? AND (NOT {IS_SECOND_TRY} OR row.output_sha256 = refusal.output_sha256
                    OR NOT instr(changes, char(10) || ? || recogniser || char(10)))""",
                [f"{layout.PHOTOS}*", PASSED_BY],
            )

    def of(self, source_sha256: str | None) -> list[Refusal]:
        with self._inventory.lock:
            rows = self._inventory.db.execute("SELECT * FROM refusal WHERE source_sha256 = ?", [source_sha256])
            return list(map(Refusal._make, rows))

    def file(self, run_id: str) -> None:
        """Moves the queue into the table of refusals. DEST must be locked."""
        dest = self._inventory.dest
        enqueue(dest, run_id, (refusal._asdict() for refusal in self._new if not refusal.source_sha256))
        known = [refusal._asdict() for refusal in self._new if refusal.source_sha256]
        if known or not self._files:
            write_rows(dest, f"{layout.REFUSALS}{run_id}.parquet", known, REFUSALS)
        dest.each(dest.delete, self._queue)

    def _with_content(self, refusal: Refusal) -> Refusal:
        """One that knows only its path is taken to be about what lies there, or else waits until something does."""
        if refusal.source_sha256:
            return refusal
        has_hash = "SELECT 1 FROM row WHERE path = source.path AND source_sha256 NOTNULL"
        self._inventory.hash(f"FROM source WHERE path = ? AND NOT EXISTS ({has_hash})", refusal.path)
        query = """SELECT source_sha256, source_bytes FROM row WHERE path = ?1 AND source_sha256 NOTNULL
            UNION ALL SELECT sha256, size FROM hashed JOIN source USING (path) WHERE path = ?1"""
        sha256, size = self._inventory.db.execute(query, [refusal.path]).fetchone() or (None, None)
        return refusal._replace(source_sha256=sha256, source_bytes=size)
