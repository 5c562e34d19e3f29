"""What happens to a photo that an evaluation queued: a stronger change, and a stricter check."""

from dataclasses import replace

from agefm.schemas.outcome import SECOND_TRY, Outcome
from agefm_core.options import Options
from agefm_core.results import FaceResult


def stronger(options: Options) -> Options:
    """The paper's methods have one budget. They give the same copy again, which `judged` withholds."""
    return options.model_copy(update={"strength": "strong"}) if options.method == "age-plus" else options


def judged(outcome: Outcome) -> Outcome:
    """Withholds a queued photo that still matches. Any other outcome stays as it is."""
    if not (flag := outcome.entry.flag):
        return outcome
    faces = tuple(map(_judged_by_all, outcome.result.faces))
    result = replace(outcome.result, faces=faces, changes=(*outcome.result.changes, SECOND_TRY))
    if result.status != "protected":
        return replace(outcome, result=result)
    if matching := sorted({score.recogniser for face in faces for score in face.scores if score.passed is False}):
        reason = f"An evaluation found it matching, and a stronger change still matches for {', '.join(matching)}."
    elif flag.is_repeat or outcome.output_sha256 in flag.refused:
        reason = f"An evaluation found that its strongest change matches for {', '.join(flag.recognisers)}."
    else:
        return replace(outcome, result=result)
    withheld = replace(result, status="weak", cause="still_matches", reason=reason, data=None)
    return Outcome(outcome.entry, withheld, outcome.source_sha256)


def _judged_by_all(face: FaceResult) -> FaceResult:
    # A recogniser that can refuse a face is a checker, and its figures are no longer black-box figures.
    scores = tuple(
        replace(score, role="checker", limit=score.threshold) if score.role == "held_out" else score
        for score in face.scores
    )
    return replace(face, scores=scores, status="weak" if any(s.passed is False for s in scores) else face.status)
