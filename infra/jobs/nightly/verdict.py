"""The nightly evaluation's end: judge the counts, queue the matches and add the night to the history."""

from collections import Counter, defaultdict
from datetime import datetime

from agefm.infra.dest.retry_queue import enqueue
from agefm.infra.jobs.nightly.counts import archive_counts, labelled_counts, score_rows
from agefm.infra.jobs.nightly.history import NightlyHistory, Series, series_of
from agefm.infra.jobs.nightly.request import NightlyRequest
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.jobs.nightly.text import night_text
from agefm.schemas.nightly import GAPS, Night
from agefm_core.evaluation.drift import Count, against_baseline, on_first_night
from agefm_core.metrics.rates import wilson_interval
from agefm_core.results import Row


def close_night(
    request: NightlyRequest, sample: ArchiveSample, night: str, started_at: datetime, labelled_error: str | None
) -> Night:
    history, scores = NightlyHistory(request.dest), list(score_rows(sample))
    gaps = Counter(photo.gap for photo in sample.photos.values())
    scopes = {"archive": (list(archive_counts(scores)), _obstacle(sample, gaps, request))}
    if request.settings.dataset:
        counts = [] if labelled_error else list(labelled_counts(request))
        scopes["labelled"] = counts, labelled_error or (None if counts else "no labelled photo was released")
    baselines, comparisons = history.baselines(), sum(len(counts) for counts, _ in scopes.values())
    rows = []
    for scope, (counts, obstacle) in scopes.items():
        known = _known(sample, baselines, scope)
        for row in (_described(request, scope, count) for count in counts or [{}]):
            if obstacle:
                row |= {"verdict": "unscored", "reason": obstacle, "is_baseline": False}
            else:
                row |= _judged(row, baselines.get(series_of(row)), known, comparisons, request.settings.accept)
            rows.append(row)

    queued = _queue(request, sample, night, scores) if request.settings.queue else 0
    passed = not gaps["output_changed"] and all(row["verdict"] not in ("dropped", "unscored") for row in rows)
    about = {"seed": sample.seed, "population": sample.population, "sampled": len(sample.photos), "queued": queued}
    for row in rows:
        row |= {"started_at": started_at, "passed": passed}
        row |= about | {gap: gaps[gap] for gap in GAPS} if row["scope"] == "archive" else {}
    history.append(night, rows, scores)
    return Night(night=night, passed=passed, text=night_text(request, sample, rows, scores))


def _obstacle(sample: ArchiveSample, gaps: Counter[str | None], request: NightlyRequest) -> str | None:
    """Why the archive's figures, if there are any, cannot stand for it."""
    if not sample.photos:
        return "DEST has no protected photo"
    # What is left when most files are out of reach is no random sample.
    if sum(gaps[gap] for gap in GAPS if gap not in ("no_clear_face", "replaced")) > gaps[None] or not gaps[None]:
        return "most of the sample could not be scored"
    if not any(photo.similarities for photo in sample.photos.values()):
        return f"every recogniser of the {request.pack.name} pack had a part in these photos: give another --pack"
    return None


def _described(request: NightlyRequest, scope: str, counts: Row) -> Row:
    if not counts:
        return {"scope": scope, "photos": 0}
    name, count = counts["recogniser"], _count(counts)
    low, high = wilson_interval(*count)
    model = {"weights_sha256": request.digests[name], "threshold": request.thresholds[name]}
    return {"scope": scope, **counts, **model, "match_rate": count.rate, "low": low, "high": high}


def _judged(row: Row, baseline: Row | None, known: Count | None, comparisons: int, accept: bool) -> Row:
    if baseline:
        is_accepted = baseline["verdict"] == "accepted"
        judged = against_baseline(_count(row), _count(baseline), comparisons, known, is_accepted)._asdict()
        judged |= {"baseline_night": baseline["night"], "baseline_rate": baseline["match_rate"]}
    else:
        judged = on_first_night(_count(row), known, comparisons)._asdict() | {"baseline_rate": known and known.rate}
    return judged | ({"verdict": "accepted", "reason": "this is its baseline", "is_baseline": True} if accept else {})


def _known(sample: ArchiveSample, baselines: dict[Series, Row], scope: str) -> Count | None:
    """The highest match rate on record: in the manifest for the photos scored tonight, or else among the baselines."""
    recorded = defaultdict(list)
    for photo in sample.photos.values() if scope == "archive" else ():
        for name, matched in photo.recorded.items() if photo.similarities else ():
            recorded[name].append(matched)
    counts = [Count(sum(matches), len(matches)) for matches in recorded.values()]
    counts = counts or [_count(row) for row in baselines.values() if row["scope"] == scope]
    # By the interval's lower end, so that one match among two photos does not excuse everything.
    return max(counts, key=lambda count: (wilson_interval(*count)[0], count.photos), default=None)


def _queue(request: NightlyRequest, sample: ArchiveSample, night: str, scores: list[Row]) -> int:
    matches = {(score["path"], score["recogniser"]): score for score in scores if score.get("matches_original")}
    enqueue(request.dest, night, (sample.photos[path].row | score for (path, _), score in matches.items()))
    return len({path for path, _ in matches})


def _count(row: Row) -> Count:
    return Count(row["matched_photos"], row["photos"])
