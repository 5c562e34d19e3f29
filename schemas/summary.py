"""What a run did, as stored in its summary.json and returned by the flow."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel

from agefm.schemas.audit import Checked
from agefm.schemas.facepp import FaceppSummary
from agefm.schemas.manifest import FORMAT_VERSION
from agefm.schemas.outcome import Outcome
from agefm_core.options import OnWeak, PackName
from agefm_core.results import Role, Score, Status

RunState = Literal["running", "finished", "out_of_time", "interrupted", "stopped", "crashed"]


class Group(BaseModel):
    """The files that share a status and a cause."""

    status: Status
    cause: str | None
    count: int
    example: str
    reason: str | None  # the example's


class Some(BaseModel):
    """Some files."""

    count: int = 0
    example: str | None = None


class PlanSummary(BaseModel):
    """What a run sets out to do."""

    files: int = 0  # of SOURCE, that the patterns leave
    to_open: int = 0
    work: dict[str, Some] = {}  # by why they need it
    prune: bool = False
    # Copies whose source has gone; published ones that are excluded; and that an evaluation matched, out of reach.
    gone: Some = Some()
    excluded: Some = Some()
    refused: Some = Some()
    unmatched: list[str] = []  # patterns
    forgotten: list[str] = []  # exclusions that the last run had
    remembered: dict[str, Any] = {}  # photo settings that came from DEST

    @property
    def to_do(self) -> int:
        return sum(some.count for some in self.work.values())


class HeldOut(BaseModel):
    """One held-out recogniser's counts over the faces this run released."""

    faces: int = 0
    match_original: int = 0
    faces_with_target: int = 0
    match_target: int = 0
    clean_match_target: int = 0

    def add(self, score: Score) -> None:
        self.faces += 1
        self.match_original += score.matches_original
        if score.matches_target is not None and score.clean_target_similarity is not None:
            self.faces_with_target += 1
            self.match_target += score.matches_target
            self.clean_match_target += score.clean_target_similarity > score.threshold


class Fid(BaseModel):
    value: float | None = None
    faces: int = 0
    reason: str | None = None  # why there is no value
    failed: bool = False  # it was due, and went wrong


class Heartbeat(BaseModel):
    """The driver's latest sign of life."""

    at: datetime
    host: str
    pid: int
    pid_space: str  # the same only for processes that can see each other


class Summary(BaseModel):
    format_version: int = FORMAT_VERSION
    run_id: str
    state: RunState = "running"
    error: str | None = None
    source: str
    dest: str
    pack: PackName
    roles: dict[str, Role] = {}  # by recogniser, as the settings have made the pack; empty in older records
    keep_faceless: bool
    on_weak: OnWeak
    has_target: bool = False  # of the user's choice, and no decoy
    started_at: datetime
    seconds: float = 0
    deadline: datetime | None = None
    pulse: Heartbeat | None = None
    photos_a_second: float | None = None  # over the last half hour of work
    workers: int = 0  # these two as of the latest shard
    gpus: int = 0
    gpus_busy: dict[str, float] = {}  # by GPU: the share of its time that went on the shards that are done
    stage_seconds: dict[str, float] = {}  # summed over the workers, with their waits for a GPU
    notes: list[str] = []  # about nodes that were lost or left out
    plan: PlanSummary = PlanSummary()
    statuses: dict[Status, int] = dict.fromkeys(get_args(Status), 0)  # of every row in the manifest
    groups: list[Group] = []  # of the files that this run was given and that are done, by it or an earlier one
    removed: dict[str, int] = {}  # published copies that went without a replacement, by why
    kept: int = 0  # files that failed, and keep their earlier row and copy
    unchanged: int = 0
    processed: int = 0
    remaining: int = 0
    gone: int = 0
    pruned: int = 0
    set_aside: int = 0
    faces: dict[str, int] = {}  # by status, in the photos this run released as protected
    held_out: dict[str, HeldOut] = {}
    fid: Fid = Fid(reason="the run did not finish")
    facepp: FaceppSummary | None = None
    checked: Checked | None = None

    @property
    def ok(self) -> bool:
        closing_steps = [step for step in (self.facepp, self.checked) if step]
        return self.state == "finished" and not self.counted("failed") and all(step.ok for step in closing_steps)

    @property
    def has_independent_model(self) -> bool:
        return set(self.roles.values()) != {"surrogate"} if self.roles else self.pack != "builtin"

    def counted(self, status: Status) -> int:
        return sum(group.count for group in self.groups if group.status == status)

    def count(self, new: Group) -> None:
        group = next((old for old in self.groups if (old.status, old.cause) == (new.status, new.cause)), None)
        if group:
            group.count += new.count
        else:
            self.groups.append(new)

    def add(self, outcome: Outcome, replaced: Status | None = None, is_kept: bool = False) -> None:
        """`replaced` is the status of the file's earlier row, which stays if `is_kept`."""
        result, path = outcome.result, outcome.entry.path
        self.kept += is_kept
        if not is_kept:
            self.statuses[result.status] += 1
            if replaced in self.statuses:
                self.statuses[replaced] -= 1
        self.count(Group(status=result.status, cause=result.cause, count=1, example=path, reason=outcome.reason))
        self.processed += 1
        self.remaining -= 1
        for face in result.faces if result.status in ("protected", "released") else ():
            self.faces[face.status] = self.faces.get(face.status, 0) + 1
            for score in face.scores:
                if score.role == "held_out" and face.status == "protected":
                    self.held_out.setdefault(score.recogniser, HeldOut()).add(score)
