"""A photo, its faces and the decisions about them, in the page's words."""

from collections.abc import Sequence
from typing import Any

from agefm.infra.dest.decisions import Decision, InForce
from agefm.infra.dest.takedown import UNDECIDABLE, is_unapplied
from agefm.infra.review.index import PhotoRows
from agefm.infra.review.queues import SURE_CONFIDENCE, Hit, version_of
from agefm.schemas.manifest import BOX
from agefm_core.instructions import Box, is_same_face
from agefm_core.results import Row

Words = tuple[str, str, str]  # a label, its tone and an explanation

_FACES: dict[str, Words] = {
    "protected": ("Protected", "good", "It was changed, and passed the check."),
    "weak": ("Failed the check", "bad", "It stayed too like the original, which keeps the photo from being published."),
    "covered": ("Covered", "good", "It is painted over or blurred."),
    "left": ("Left alone", "calm", "It is as it was, and is not protected."),
    "softened": ("Softened", "warn", "It was too small or unclear to change, so it was blurred a little."),
    "indistinct": ("Indistinct", "warn", "It was too unclear for the usual check, and passed a looser one."),
    "too_small": ("Too small", "warn", "It is too small for a recogniser, and is as it was."),
}
_DECIDED = {  # as it will be, and as it was decided
    "withhold": ("", "Withheld the photo"),
    "release": ("", "Released the photo"),
    "cover": ("To be covered", "Covered"),
    "strengthen": ("To be strengthened", "Strengthened"),
    "leave": ("To be left alone", "Left alone"),
    "add": ("Added", "Added"),
    "clear": ("", "Took back the decision on"),
}


def described(rows: PhotoRows, in_force: InForce, history: Sequence[Decision], hit: Hit | None) -> dict[str, Any]:
    photo = rows.photo
    has_copy = bool(photo["output_path"] or photo["weak_path"])
    has_copy = has_copy and not in_force.objection(photo["changes"], has_copy)  # a run may not have noted it yet
    is_published = has_copy and bool(photo["output_path"])
    is_pending = is_unapplied(in_force, photo["status"], photo["changes"])
    faces = _faces(rows, in_force)
    label, tone, why = _photo(photo, in_force, faces, is_published, is_pending)
    waits = "A new copy is made when you apply." if is_pending else "There is no copy: nothing of it is published."
    return {
        **{name: photo[name] for name in ("path", "source_sha256", "width", "height")},
        **{"label": label, "tone": tone, "why": why, "version": version_of(photo), "is_published": is_published},
        "no_copy": None if has_copy else waits,
        "copy_label": "Published copy" if is_published else "Refused copy, not published" if has_copy else "Copy",
        "faces": faces,
        "actions": _actions(photo, in_force),
        "history": [_entry(decision, faces) for decision in reversed(history)],
        "found": face_at(faces, hit.box) if hit else None,
        "likeness": hit and _likeness(hit),
    }


def face_at(faces: Sequence[dict[str, Any]], box: Box | None) -> str | None:
    """The name of the face that a box stands for."""
    return next((face["name"] for face in faces if box and is_same_face(face["box"], box)), None)


def _photo(photo: Row, in_force: InForce, faces: list[dict[str, Any]], is_published: bool, is_pending: bool) -> Words:
    status, reason = photo["status"], photo["reason"] or ""
    if in_force.photo and in_force.photo.action == "withhold":
        return "Withheld", "calm", f"By {in_force.photo.by}. {in_force.photo.note or ''}"
    if in_force.lapsed:
        advice = "Its faces need deciding again. Then take back the hold, or withhold it."
        return "Withheld", "bad", f"The file has changed since {in_force.lapsed.by} decided about it. {advice}"
    if status in UNDECIDABLE:
        return ("Failed", "bad", reason) if status == "failed" else ("Skipped", "warn", reason)
    if is_pending:
        return "Waiting for Apply", "calm", "The earlier copy is still published." if is_published else "Not published."
    if status == "weak":
        failed = [face["name"] for face in faces if face["status"] == "weak"]
        which = f"Face{'s' * (len(failed) > 1)} {', '.join(failed)} stayed too like the original."
        return "Not published", "bad", which if failed else reason
    if not is_published:
        return "Not published", "warn", reason
    if status != "protected":
        return "Published, unprotected", "warn", "Released by a decision." if status == "released" else reason
    matched, left = (sum(face[key] for face in faces) for key in ("is_matched", "is_left"))
    notes = [(matched, "still recognised"), (left, "left unprotected")]
    why = " ".join(f"{count} {'face is' if count == 1 else 'faces are'} {what}." for count, what in notes if count)
    return "Published", "warn" if why else "good", why


def _actions(photo: Row, in_force: InForce) -> list[str]:
    held = in_force.photo and in_force.photo.action
    is_faceless = photo["width"] and (photo["status"] == "no_face" or not photo["face_count"]) and not in_force.faces
    offered = {"withhold": held != "withhold", "release": is_faceless and not held, "clear": held or in_force.is_lapsed}
    return [action for action, is_offered in offered.items() if is_offered]


def _faces(rows: PhotoRows, in_force: InForce) -> list[dict[str, Any]]:
    """Those of the manifest, the riskiest first, and then those that only a decision knows so far."""
    faces, unplaced = [], list(in_force.faces)
    for row in sorted(rows.faces, key=lambda row: row["face"]):
        box = tuple(row[side] for side in BOX)
        decision = next((one for one in in_force.faces if one.box and is_same_face(one.box, box)), None)
        unplaced = [one for one in unplaced if one is not decision]
        scores = [score for score in rows.scores if score["face"] == row["face"]]
        faces.append(_face(str(row["face"]), box, row, scores, decision, rows.photo))
    faces.sort(key=lambda face: (face["status"] != "weak", not face["is_matched"]))
    return faces + [_face(f"+{at}", one.box, None, [], one, rows.photo) for at, one in enumerate(unplaced, 1)]


def _face(
    name: str, box: Box | None, row: Row | None, scores: list[Row], decision: Decision | None, photo: Row
) -> dict[str, Any]:
    status = row["status"] if row else ""
    label, tone, why = _FACES.get(status, (status.replace("_", " ").capitalize(), "warn", ""))
    matches = [score for score in scores if score["role"] == "held_out" and score["matches_original"]]
    if matches and status != "weak":
        score = max(matches, key=lambda score: score["original_similarity"] - score["threshold"])
        label, tone = "Still recognised", "bad"
        why = f"An independent recogniser, {score['recogniser']}, still takes it for the original: "
        why += f"{score['original_similarity']:.2f}, where over {score['threshold']:.2f} is a match."
    elif row and status == "protected" and (row["confidence"] or 0) < SURE_CONFIDENCE:
        label, tone, why = "Protected, if a face", "warn", f"The detector was unsure that this is a face. {why}"
    if decision:
        if not row or not set(InForce(faces=(decision,)).instructions.labels) <= set(photo["changes"] or ()):
            label, tone, why = _DECIDED[decision.action][0], "calm", "This takes effect when you apply."
        why += f" Decided by {decision.by}." + (f" {decision.note}" if decision.note else "")
    return {
        **{"name": name, "box": box, "status": status, "label": label, "tone": tone, "why": why},
        **{"is_matched": bool(matches), "is_left": status == "left", "decided": decision and decision.action},
    }


def _entry(decision: Decision, faces: Sequence[dict[str, Any]]) -> dict[str, Any]:
    text = _DECIDED[decision.action][1]
    if decision.box:
        name = face_at(faces, decision.box)
        text += f"{'' if decision.action == 'clear' else ':'} {f'face {name}' if name else 'a face'}"
    elif decision.action == "clear":
        text += " the photo"
    return {"text": text, "by": decision.by, "at": decision.decided_at.isoformat(), "note": decision.note}


def _likeness(hit: Hit) -> str:
    if not hit.box:
        return "It could not be searched, so look for yourself."
    return (
        f"{'Likely' if hit.is_likely else 'Less likely'} this person: {hit.votes} of {hit.voters} recognisers say so."
    )
