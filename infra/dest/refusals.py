"""What becomes of a photo once an evaluation has matched a copy of it: a stronger change, and a stricter check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from agefm.schemas.outcome import Outcome
from agefm_core.models.choices import RecogniserChoice
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.results import FaceResult, PhotoResult, Row, Score

# In a row's `changes`.
SECOND_TRY = "done again after an evaluation"
PASSED_BY = "passed by "  # and a recogniser that had refused


class Refusal(NamedTuple):
    """It belongs to the source's content. A queue of the first release has no hash or size of that."""

    path: str  # at the time
    source_sha256: str | None = None
    source_bytes: int | None = None
    output_sha256: str | None = None
    recogniser: str | None = None  # None where only the second try is on record
    threshold: float | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(**{name: row[name] for name in cls._fields if name in row})


def stronger(options: Options) -> Options:
    """The held-out recognisers may refuse too. The paper's methods have one budget, and no more to give."""
    checker = RecogniserChoice(role="checker")
    held_out = (name for name, role in pack_for(options).roles.items() if role == "held_out")
    checkers = {
        name: options.recognisers.get(name, checker).model_copy(update={"role": "checker"}) for name in held_out
    }
    strength = "strong" if options.method == "age-plus" else options.strength
    return options.model_copy(update={"strength": strength, "recognisers": options.recognisers | checkers})


def judged(outcome: Outcome, refusals: Sequence[Refusal]) -> Outcome:
    """Withholds a copy of refused content unless every recogniser that refused has passed it."""
    if not refusals or outcome.result.status in ("failed", "skipped"):
        return outcome
    faces = tuple(_judged_by_all(face, refusals) for face in outcome.result.faces)
    result = replace(outcome.result, faces=faces, changes=(*outcome.result.changes, SECOND_TRY))
    if result.status == "weak":
        return replace(outcome, result=result)
    refusers = sorted({refusal.recogniser for refusal in refusals if refusal.recogniser})
    is_same_copy = any(refusal.output_sha256 == outcome.output_sha256 for refusal in refusals)
    if objection := _objection(result, refusers, is_same_copy):
        reason = f"An evaluation matched a copy of it, and {objection}."
        withheld = replace(result, status="weak", cause="refused", reason=reason, data=None)
        return Outcome(outcome.entry, withheld, outcome.source_sha256)
    return replace(outcome, result=replace(result, changes=(*result.changes, *(PASSED_BY + name for name in refusers))))


def _objection(result: PhotoResult, refusers: Sequence[str], is_same_copy: bool) -> str | None:
    if result.status == "no_face" or not result.faces:
        return "now no face is found in it"
    if matching := sorted(
        {score.recogniser for face in result.faces for score in face.scores if score.passed is False}
    ):
        return f"a stronger change still matches for {', '.join(matching)}"
    scored = [{score.recogniser for score in face.scores} for face in result.faces if face.status == "protected"]
    if absent := [name for name in refusers if any(name not in names for names in scored)]:
        return f"only {', '.join(absent)} can pass a new one: add that to the settings as held_out"
    return "its strongest change gives that very copy" if is_same_copy else None


def _judged_by_all(face: FaceResult, refusals: Sequence[Refusal]) -> FaceResult:
    def stricter(score: Score) -> Score:
        own = [refusal for refusal in refusals if refusal.recogniser == score.recogniser]
        if not own and score.role != "held_out":
            return score
        # A looser threshold in the settings does not lift a refusal.
        bounds = (score.threshold, score.limit, *(refusal.threshold for refusal in own))
        limit = min(bound for bound in bounds if bound is not None)
        # A recogniser that can refuse a face is a checker, and its figures are no longer black-box figures.
        return replace(score, role="checker" if score.role == "held_out" else score.role, limit=limit)

    if face.status not in ("protected", "weak"):  # nothing is left of it to match
        return face
    scores = tuple(map(stricter, face.scores))
    return replace(face, scores=scores, status="weak" if any(s.passed is False for s in scores) else face.status)
