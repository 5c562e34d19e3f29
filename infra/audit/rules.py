"""The checks that a part's own rows settle. Each works from the figures, and trusts no stored verdict."""

from collections.abc import Iterator

import numpy as np

from agefm.infra.dest.batch import ManifestBatch, Mask, Rows
from agefm.infra.dest.recipes import Recipes
from agefm.schemas.audit import Finding
from agefm_core.faces.detection import SMALLEST_FACE
from agefm_core.instructions import LABEL
from agefm_core.results import DETAIL, MOST_DETAIL_LEFT

Rule = tuple[Rows, Mask, str]  # the rows that break it, and how to say so in terms of their columns


def findings(check: str, *rules: Rule) -> Iterator[Finding]:
    for rows, broken, detail in rules:
        for row in rows.where(broken):
            yield Finding(check, detail.format_map(row), row["path"], row.get("face"), row["part"])


def check_rows(batch: ManifestBatch, recipes: Recipes) -> Iterator[Finding]:
    yield from findings("agreement", *_structure(batch), *_places(batch), *_verdicts(batch))
    yield from findings("backed", *_evidence(batch), *_instructions(batch, recipes))


def _structure(batch: ManifestBatch) -> Iterator[Rule]:
    photos, faces, scores = batch.photos, batch.faces, batch.scores
    photo, face = batch.photo_of_face, batch.face_of_score
    yield faces, photo.orphans, "The face has no row in photos"
    yield scores, face.orphans, "The score of {recogniser} has no row in faces"
    yield photos, photo.count() != photos["face_count"], "face_count is {face_count}, and faces disagrees"
    numbered = (faces["face"] >= 0) & (faces["face"] < photo.down(photos["face_count"]))
    yield faces, ~photo.orphans & ~numbered, "The face's number is outside the photo's face_count"
    yield faces, ~photo.orphans & faces.repeats(photo.parent, faces["face"]), "The face has two rows"
    twice = scores.repeats(face.parent, scores.codes("recogniser"), scores.codes("facepp_against"))
    yield scores, ~face.orphans & twice, "The face has two scores of {recogniser}"
    real = photo.count(~faces.is_("status", "too_small")) > 0
    yield (
        photos,
        real & ~photos.is_("status", "protected", "weak", "withheld", "released"),
        "It is {status}, yet has a face",
    )


def _places(batch: ManifestBatch) -> Iterator[Rule]:
    photos = batch.photos
    published, kept = photos.has("output_path"), photos.has("weak_path")
    yield (
        photos,
        published & ~photos.is_("status", "protected", "no_face", "released"),
        "It is {status}, yet is in photos/",
    )
    yield photos, kept & ~photos.is_("status", "weak"), "It is {status}, yet is in weak/"
    described = photos.has("output_sha256") & photos.has("output_bytes") & photos.has("source_sha256")
    yield photos, (published | kept) & ~described, "It has a copy, yet a hash or the copy's size is missing"


def _verdicts(batch: ManifestBatch) -> Iterator[Rule]:
    photos, scores, local = batch.photos, batch.scores, batch.local_scores
    for verdict, figure, bound, above in (
        ("passed", "original_similarity", "similarity_limit", False),
        ("matches_original", "original_similarity", "threshold", True),
        ("matches_target", "target_similarity", "threshold", True),
    ):
        known, holds = scores.has(figure) & scores.has(bound), (scores[figure] > scores[bound]) == above
        agrees = np.where(known, scores.is_(verdict, True) == holds, True) & (scores.has(verdict) == known)
        yield scores, local & ~agrees, f"{verdict} is {{{verdict}}} for {{recogniser}}, against its own figures"
    aimed = local & scores.is_("role", "held_out") & scores.has("target_similarity")
    tries, hits = map(batch.photo_of_score.count, (aimed, aimed & (scores["target_similarity"] > scores["threshold"])))
    asr = hits / np.where(tries, tries, np.nan)
    yield photos, ~np.isclose(photos["asr"], asr, equal_nan=True), "asr is {asr}, and its scores disagree"


def _evidence(batch: ManifestBatch) -> Iterator[Rule]:
    photos, faces, scores = batch.photos, batch.faces, batch.scores
    protected, photo, face = photos.is_("status", "protected"), batch.photo_of_face, batch.face_of_score
    yield photos, protected & ~photos.has("output_path"), "It is protected, yet has no copy"
    yield photos, protected & (photo.count(~faces.is_("status", "too_small")) == 0), "It is protected, yet has no face"
    is_left, released = faces.is_("status", "left"), photos.is_("status", "released")
    yield photos, protected & (photo.count(is_left) == photo.count()) & (photo.count() > 0), "Its faces are all left"
    yield faces, photo.down(released) & ~is_left, "The face is {status}, in a released photo"
    allowed = is_left | faces.is_("status", "protected", "softened", "indistinct", "covered", "too_small")
    yield faces, photo.down(protected) & ~allowed, "The face is {status}, in a protected photo"
    area = (faces["box_right"] - faces["box_left"]) * (faces["box_bottom"] - faces["box_top"])
    tiny = np.abs(area) < SMALLEST_FACE**2 + 0.01  # the detector's own sums are in float32
    yield faces, faces.is_("status", "too_small") & ~tiny, "The face is too_small, yet its box is not"
    softened, detail = faces.is_("status", "softened"), scores.is_("recogniser", DETAIL)
    yield faces, softened & (face.count(detail) == 0), f"The face is softened, yet has no score of {DETAIL}"
    sharp = detail & face.down(softened) & ~(np.abs(scores["original_similarity"]) <= MOST_DETAIL_LEFT)
    yield scores, sharp, "The face is softened, yet {original_similarity} of its detail is left"
    judging = ~scores.is_("role", "held_out") & face.down(batch.released_faces)
    passes = scores["original_similarity"] <= scores["similarity_limit"]
    yield scores, judging & ~passes, "{recogniser} gives {original_similarity}, and the limit is {similarity_limit}"
    clear = face.down(faces.is_("status", "protected"))
    yield scores, judging & passes & clear & batch.matches, "{recogniser} still matches it to the original"


def _instructions(batch: ManifestBatch, recipes: Recipes) -> Iterator[Rule]:
    """What only the run's record can tell: who had to judge, and what the user allowed."""
    photos, faces, scores = batch.photos, batch.faces, batch.scores
    published = photos.has("output_path")
    unknown = published.copy()
    unasked = faces.is_("status", "covered") & ~batch.photo_of_face.down(photos.lists("changes", LABEL))
    for key in photos.values("settings_key", published):
        made = published & photos.is_("settings_key", key)
        if not (recipe := recipes.find(key, photos.table["run_id"][made.argmax()].as_py())):
            continue
        unknown &= ~made
        its_faces = batch.photo_of_face.down(made)
        for name, role in recipe.roles.items():
            roles = (role, "checker") if role == "held_out" else (role,)  # it judges a photo that was queued
            scored = batch.face_of_score.count(scores.is_("recogniser", name) & scores.is_("role", *roles)) > 0
            who = f"{name} as {role}".replace("{", "{{").replace("}", "}}")
            yield faces, its_faces & batch.released_faces & ~scored, f"The face has no score of {who}"
        if recipe.options.on_weak != "cover":
            yield faces, its_faces & unasked, "The face is covered, without --on-weak cover or a decision"
        if not recipe.options.keep_faceless:
            yield photos, made & photos.is_("status", "no_face"), "It is in photos/, without --keep-faceless"
    yield photos, unknown, "DEST has no record of its settings ({settings_key}), so its judges are unknown"
