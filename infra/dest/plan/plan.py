"""What a run has to do with each file, and why."""

import os
import pickle
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from agefm.infra.dest.decisions import Decisions
from agefm.infra.dest.manifest import OldRow
from agefm.infra.dest.plan.inventory import INTACT, PUBLISHED, Inventory
from agefm.infra.dest.plan.outdated import OUTDATED, define_outdated
from agefm.infra.dest.plan.refused import RefusedContent
from agefm.infra.dest.recipes import Recipes
from agefm.infra.dest.takedown import is_unapplied
from agefm.infra.source.listing import Source
from agefm.infra.storage.base import Storage
from agefm.schemas.outcome import Entry
from agefm.schemas.recipe import Recipe
from agefm.schemas.summary import Group, PlanSummary, Some
from agefm_core.photos.formats import format_from_name
from agefm_core.results import Row, Status

_TABLES = """
    CREATE TABLE todo (path PRIMARY KEY, why, is_refused, donor, sha256) WITHOUT ROWID;
    CREATE TABLE donor (path PRIMARY KEY, size, sha256) WITHOUT ROWID;  -- sound rows whose content has left their path
    CREATE INDEX donated_content ON donor (sha256);
    CREATE TABLE decided (key PRIMARY KEY, size) WITHOUT ROWID;  -- hashes and paths that decisions are about
    CREATE TABLE unapplied (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE excluded (path PRIMARY KEY) WITHOUT ROWID;
"""
# What is not published goes before what only an upgrade or a setting redoes.
_ORDER = """CASE why WHEN 'refused' THEN 0 WHEN 'decided' THEN 0 WHEN 'failed' THEN 2
    ELSE iif(why IN ('new', 'changed', 'renamed', 'copy_missing', 'unreadable'), 1, 3) END, is_refused DESC, path"""
_TO_DO = "FROM todo CROSS JOIN source USING (path)"
_TO_OPEN = f"{_TO_DO} WHERE verdict IS NULL AND donor IS NULL"
_DONE = "FROM same JOIN row USING (path) WHERE path NOT IN (SELECT path FROM todo)"
_ROWS_IN_A_REMOVAL = 10_000


class Earlier(NamedTuple):
    """What the manifest holds of a file."""

    row: OldRow
    status: Status
    source_sha256: str | None
    is_intact: bool  # it has a copy
    is_doubted: bool  # an evaluation matched that copy, or another of the same content


class Rename(NamedTuple):
    entry: Entry
    donor: OldRow


class Plan:
    """Making one changes nothing in DEST."""

    def __init__(
        self, source: Source, dest: Storage, recipe: Recipe, prune: bool = False, only_decided: bool = False
    ) -> None:
        self.inventory = inventory = Inventory(source, dest, is_listed=not only_decided)
        self._db, self._count, self._prune = inventory.db, inventory.count, prune
        self._db.executescript(_TABLES)
        self.refused, self.recipes = RefusedContent(inventory), Recipes(dest)
        self.decisions = Decisions(dest)
        self._find_unapplied()
        if source.keys or only_decided:  # a list of tonight's new photos does not name these
            due = "SELECT path FROM unapplied" + ("" if only_decided else " UNION SELECT path FROM doubted")
            inventory.add_sources([path for (path,) in self._db.execute(f"{due} EXCEPT SELECT path FROM source")])
        inventory.compare()
        if source.exclude:
            paths = self._db.execute("SELECT path FROM row")
            inventory.insert("excluded", (row for row in paths if source.exclude.matches(*row)))
        define_outdated(inventory, self.recipes, recipe)
        self._find_work(recipe.key)
        self._find_known_content(recipe.key)

    def close(self) -> None:
        self._db.close()

    def summary(self) -> PlanSummary:
        source, published = self.inventory.source, f"JOIN row USING (path) WHERE {PUBLISHED}"
        why = "iif(verdict IS NULL OR unlisted, why, 'listed')"
        reasons = self._db.execute(f"SELECT {why}, count(*), min(path) {_TO_DO} GROUP BY 1 ORDER BY 2 DESC")
        return PlanSummary(
            files=self._count("FROM source WHERE wanted"),
            to_open=self.to_open,
            work={why: Some(count=count, example=path) for why, count, path in reasons},
            prune=self._prune,
            gone=self._some(f"FROM gone JOIN row USING (path) WHERE {INTACT}"),
            excluded=self._some(f"FROM excluded {published} AND path NOT IN gone"),
            refused=self._some(
                f"FROM doubted {published} AND path NOT IN (SELECT path FROM todo) AND NOT {self._is_pruned}"
            ),
            unmatched=[*source.include.unmatched, *source.exclude.unmatched],
        )

    def listing(self) -> Iterator[tuple[str, str]]:
        """Why, and which file, for all that the run would change."""
        yield from self._db.execute(f"SELECT why, path FROM todo ORDER BY {_ORDER}")
        pruned = (row for rows in self.obsolete() for row in rows if row.output and row.why != "copy_missing")
        yield from (("prune", row.path) for row in pruned)
        yield from (("set_aside", name) for name in self.strays())

    @property
    def to_open(self) -> int:
        return self._count(_TO_OPEN)

    @property
    def has_photos(self) -> bool:
        """False where SOURCE has only what an empty mount point may have: litter, empty files and notes."""
        paths = self._db.execute("SELECT path FROM source WHERE verdict IS NULL AND size")
        return any(format_from_name(path) for (path,) in paths) or bool(
            self._count("FROM same JOIN row USING (path) WHERE output NOTNULL")
        )

    def entries(self) -> Iterator[Entry]:
        """The files to open, the most urgent first."""
        query = f"SELECT path, size, version, is_refused, sha256 {_TO_OPEN} ORDER BY {_ORDER}"
        for path, size, version, is_refused, sha256 in self._db.execute(query):
            instructions = self.decisions.of(path, sha256).instructions if sha256 else None
            yield Entry(path, size, version, None, bool(is_refused), (sha256, instructions) if instructions else None)

    def listed(self) -> Iterator[Entry]:
        """The files that the listing alone decides."""
        query = f"SELECT path, size, version, verdict {_TO_DO} WHERE verdict NOTNULL ORDER BY path"
        return (
            Entry(path, size, version, pickle.loads(verdict))
            for path, size, version, verdict in self._db.execute(query)
        )

    def renames(self, most: int) -> list[Rename]:
        """The next ones. Each must be reported with `renamed`."""
        query = """SELECT source.path, size, version, row.path, part, output
            FROM todo CROSS JOIN source USING (path) CROSS JOIN row ON row.path = donor
            WHERE why = 'renamed' ORDER BY part LIMIT ?"""
        return [Rename(Entry(*row[:3]), OldRow(*row[3:])) for row in self._db.execute(query, [most])]

    def renamed(self, path: str, is_done: bool) -> None:
        """One whose old copy could not be used is opened like any new file."""
        change = "why = 'carried'" if is_done else "why = 'new', donor = NULL"
        self._db.execute(f"UPDATE todo SET {change} WHERE path = ?", [path])

    def unchanged(self) -> Iterator[Group]:
        for values in self._db.execute(f"SELECT status, cause, count(*), min(path), reason {_DONE} GROUP BY 1, 2"):
            yield Group(**dict(zip(Group.model_fields, values, strict=True)))

    def statuses(self) -> dict[Status, int]:
        """Of the rows that outlast the tidying."""
        return dict(self._db.execute(f"SELECT status, count(*) FROM row WHERE NOT {self._is_obsolete} GROUP BY 1"))

    def first_changed(self) -> str | None:
        """A file that has an output, and other content than that output was made from."""
        query = """SELECT min(path) FROM source JOIN row USING (path)
            WHERE wanted AND output NOTNULL AND path NOT IN same"""
        return self._db.execute(query).fetchone()[0]

    def touched(self) -> Iterator[tuple[str, dict[str, Row]]]:
        """By part, the new versions of files whose content turned out to be the same."""
        query = """SELECT part, path, version FROM hashed CROSS JOIN row USING (path) CROSS JOIN source USING (path)
            WHERE path IN same AND path NOT IN (SELECT path FROM todo) ORDER BY part"""
        for part, rows in groupby(self._db.execute(query), lambda row: row[0]):
            yield part, {path: {"source_version": version} for _, path, version in rows}

    def strays(self) -> Iterator[str]:
        """Files among the outputs that no row vouches for."""
        query = """SELECT name FROM found WHERE NOT EXISTS (SELECT 1 FROM claim JOIN row USING (path)
            WHERE claim.output = CAST(name AS TEXT) AND output_bytes = size)"""
        return (os.fsdecode(name) for (name,) in self._db.execute(query))

    def obsolete(self) -> Iterator[list[OldRow]]:
        """In batches, the rows to remove."""
        why = f"CASE WHEN NOT {INTACT} THEN 'copy_missing' WHEN path IN gone THEN 'gone' ELSE 'excluded' END"
        query = f"SELECT path, part, output, {why} FROM row WHERE {self._is_obsolete} ORDER BY part"
        rows = map(OldRow._make, self._db.execute(query))
        while batch := list(islice(rows, _ROWS_IN_A_REMOVAL)):
            yield batch

    def earlier(self, paths: Sequence[str]) -> dict[str, Earlier]:
        query = f"SELECT path, part, output, status, source_sha256, {INTACT}, path IN doubted FROM row WHERE path = ?"
        with self.inventory.lock:
            rows = [row for path in paths for row in self._db.execute(query, [path])]
        return {row[0]: Earlier(OldRow(*row[:3]), *row[3:]) for row in rows}

    @property
    def _is_pruned(self) -> str:
        return f"({self._prune} AND (path IN gone OR path IN excluded))"

    @property
    def _is_obsolete(self) -> str:
        """Without pruning, only rows that take no copy with them."""
        return f"""({self._is_pruned} OR (path IN gone AND output IS NULL)
            OR (output NOTNULL AND NOT {INTACT} AND path NOT IN (SELECT path FROM todo)))"""

    def _some(self, rows: str) -> Some:
        count, example = self._db.execute(f"SELECT count(*), min(path) {rows}").fetchone()
        return Some(count=count, example=example)

    def _find_unapplied(self) -> None:
        decisions = self.decisions
        if not decisions.all:
            return
        self.inventory.insert(
            "decided", ((one.source_sha256, one.source_bytes) for one in decisions.all if one.source_sha256)
        )
        self.inventory.insert("decided", ((path, None) for path in decisions.paths))

        def is_due(path: str, sha256: str, status: str, changes: str) -> bool:
            return is_unapplied(decisions.of(path, sha256), status, changes.split("\n"))

        query = "SELECT path, source_sha256, status, changes FROM row WHERE source_sha256 IN ({0}) OR path IN ({0})"
        rows = self._db.execute(query.format("SELECT key FROM decided"))
        self.inventory.insert("unapplied", (row[:1] for row in rows if is_due(*row)))

    def _find_work(self, key: str) -> None:
        self._db.execute(
            f"""INSERT INTO todo SELECT path, why, FALSE, NULL, NULL FROM (SELECT path, CASE
                WHEN unlisted THEN 'unreadable'
                WHEN status IS NULL THEN 'new'
                WHEN path NOT IN same THEN 'changed'
                WHEN path IN doubted THEN 'refused'
                WHEN path IN unapplied THEN 'decided'
                WHEN status = 'failed' THEN 'failed'
                WHEN output NOTNULL AND NOT {INTACT} THEN 'copy_missing'
                ELSE {OUTDATED} END AS why
            FROM source LEFT JOIN row USING (path) WHERE wanted LIMIT -1) WHERE why NOTNULL""",  # LIMIT: `why` once
            [key],
        )

    def _find_known_content(self, key: str) -> None:
        """Tells refused, decided and renamed photos by their content. Only files of a fitting size are read."""
        self._db.execute(
            f"""INSERT INTO donor SELECT path, source_bytes, source_sha256
            FROM (SELECT path FROM gone UNION ALL SELECT path FROM todo WHERE why = 'changed') JOIN row USING (path)
            WHERE status IN ('protected', 'weak', 'no_face', 'released') AND (output IS NULL OR {INTACT})
            AND path NOT IN doubted AND path NOT IN unapplied AND {OUTDATED} IS NULL""",
            [key],
        )
        if not self._count("FROM donor") + self._count("FROM refusal") + len(self.decisions.all):
            return
        known = "SELECT source_sha256 FROM same JOIN row USING (path) WHERE path = todo.path"
        hashed = "SELECT sha256 FROM hashed WHERE path = todo.path"
        sizes = "SELECT size FROM donor UNION SELECT source_bytes FROM refusal UNION SELECT size FROM decided"
        self.inventory.hash(f"{_TO_DO} WHERE size IN ({sizes}) AND ({known}) IS NULL")
        self._db.execute(f"UPDATE todo SET sha256 = coalesce(({hashed}), ({known}))")
        self._db.execute("UPDATE todo SET is_refused = TRUE WHERE sha256 IN (SELECT source_sha256 FROM refusal)")
        self._db.execute(  # not to a name that a decision is about, which may have lapsed
            """UPDATE todo SET donor = (SELECT min(path) FROM donor WHERE sha256 = todo.sha256)
            WHERE why IN ('new', 'changed', 'failed') AND path NOT IN (SELECT key FROM decided)"""
        )
        self._db.execute("UPDATE todo SET why = 'renamed' WHERE donor NOTNULL")
