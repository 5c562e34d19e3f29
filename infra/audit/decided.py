"""Checks the published rows against the decisions, by their faces and not only by what they say they followed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from agefm.infra.dest.batch import ManifestBatch
from agefm.infra.dest.decisions import Decisions, InForce
from agefm.schemas.audit import Finding
from agefm.schemas.manifest import BOX
from agefm_core.instructions import Box, is_same_face
from agefm_core.results import Row

# The face statuses that fulfil each.
_FULFILLED = {
    "cover": ("covered",),
    "add": ("covered", "protected", "softened"),
    "strengthen": ("covered", "protected", "softened"),
}


def check_decisions(batch: ManifestBatch, decisions: Decisions) -> Iterator[Finding]:
    photos, link = batch.photos, batch.photo_of_face
    is_decided = photos.is_("source_sha256", *decisions.hashes) | photos.is_("path", *decisions.paths)
    needs_decision = photos.is_("status", "released") | (link.count(batch.faces.is_("status", "left")) > 0)
    chosen = photos.has("output_path") & (is_decided | needs_decision)
    faces = defaultdict(list)
    for face in batch.faces.where(link.down(chosen)):
        faces[face["part"], face["path"]].append(face)
    for photo in photos.where(chosen):
        in_force = decisions.of(photo["path"], photo["source_sha256"])
        for detail, number in _faults(photo, faces[photo["part"], photo["path"]], in_force):
            yield Finding("decisions", detail, photo["path"], number, photo["part"])


def _faults(photo: Row, faces: list[Row], in_force: InForce) -> Iterator[tuple[str, int | None]]:
    if in_force.is_withheld:
        yield "It is published, and a decision withholds it", None
    if photo["status"] == "released" and not (faces or in_force.is_released):
        yield "It is released, and no decision says so", None
    boxes = {face["face"]: cast(Box, tuple(face[side] or 0 for side in BOX)) for face in faces}
    for face in (face for face in faces if face["status"] == "left"):
        if not any(
            action == "leave" and is_same_face(box, boxes[face["face"]]) for action, box in in_force.instructions.faces
        ):
            yield "The face is left alone, and no decision says so", face["face"]
    for action, box in in_force.instructions.faces:
        statuses = {face["status"] for face in faces if is_same_face(box, boxes[face["face"]])}
        if action in _FULFILLED and statuses.isdisjoint(_FULFILLED[action]):
            yield (
                f"The decision to {action} the face at {', '.join(f'{side:.0f}' for side in box)} is not applied",
                None,
            )
