"""The decisions that hold for the manifest's photos: who made them, and which still wait for a run."""

import heapq
from collections import Counter

from agefm.infra.audit.decided import check_decisions
from agefm.infra.dest.batch import ManifestBatch
from agefm.infra.dest.decisions import Decision, Decisions
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import Damaged


class Decided:
    def __init__(self, storage: Storage) -> None:
        self._in_force: set[Decision] = set()  # one decision holds for every identical file
        self.lapsed = self.waiting = 0  # photos
        self.faults: list[str] = []
        self._decisions = None
        try:
            self._decisions = Decisions(storage)
        except Damaged as error:
            self.faults.append(str(error))

    def add(self, batch: ManifestBatch) -> set[str | None]:
        """Returns the paths that are published against a decision, or without one that they need."""
        if not (decisions := self._decisions):
            return set()
        photos = batch.photos
        for photo in photos.where(
            photos.is_("source_sha256", *decisions.hashes) | photos.is_("path", *decisions.paths)
        ):
            holds = decisions.of(photo["path"], photo["source_sha256"])
            self._in_force.update(filter(None, (holds.photo, holds.lapsed, *holds.faces)))
            self.lapsed += holds.is_lapsed
            is_due = photo["status"] == "withheld" or not holds.is_applied(photo["changes"])
            self.waiting += is_due and not holds.is_withheld
        return {finding.path for finding in check_decisions(batch, decisions)}

    def __len__(self) -> int:
        return len(self._in_force)

    @property
    def by_person(self) -> dict[str, Counter[str]]:
        """The count of each action, from the person who has decided most."""
        people: dict[str, Counter[str]] = {}
        for decision in self._in_force:
            people.setdefault(decision.by, Counter())[decision.action] += 1
        return dict(sorted(people.items(), key=lambda person: (-person[1].total(), person[0])))

    def latest(self, count: int) -> list[Decision]:
        return heapq.nlargest(count, self._in_force, key=lambda decision: (decision.decided_at, decision.path))
