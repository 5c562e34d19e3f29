"""A night in words."""

from collections.abc import Iterator

from agefm.infra.dest import layout
from agefm.infra.jobs.nightly.request import NightlyRequest
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.storage import names
from agefm_core.results import Row

_GAPS = {
    "source_changed": "the original has changed",
    "source_gone": "the original is not in {source}",
    "output_changed": "THE PUBLISHED FILE IS NOT THE ONE THAT WAS CHECKED; run `agefm audit`",
    "output_gone": "the published file has gone",
    "replaced": "a protection run replaced it meanwhile",
    "unreadable": "a file could not be read",
    "no_clear_face": "its faces are covered, softened, indistinct or not found again",
}
_HEADINGS = {"archive": "Photos that match their original", "labelled": "Labelled photos that match their owner"}


def night_text(request: NightlyRequest, sample: ArchiveSample, rows: list[Row], scores: list[Row]) -> str:
    lines = [f"Sampled {len(sample.photos):,} of {sample.population:,} protected photos, with seed {sample.seed}."]
    for gap, meaning in _GAPS.items():
        if paths := [path for path, photo in sample.photos.items() if photo.gap == gap]:
            why = meaning.format(source=names.escape(request.source.uri))
            lines.append(f"  {len(paths):,} not scored, such as {paths[0]}: {why}.")
    for scope in dict.fromkeys(row["scope"] for row in rows):
        lines += [f"{_HEADINGS[scope]}, by held-out recogniser:", *(_line(r) for r in rows if r["scope"] == scope)]
    lines += _advice(request, sample, rows, scores)
    where = names.escape(request.dest.resolve(layout.EVALUATIONS.rstrip("/")))
    return "\n".join([*lines, f"The night {'passed' if rows[0]['passed'] else 'FAILED'}. Its rows are in {where}"])


def _line(row: Row) -> str:
    verdict = f"{row['verdict']}: {row['reason'].rstrip('.')}."
    if not row["photos"]:
        return f"  {verdict}"
    rate = f"{row['match_rate']:.1%} (95% interval {row['low']:.1%} to {row['high']:.1%})"
    return f"  {row['recogniser']}: {row['matched_photos']:,} of {row['photos']:,}, {rate}; {verdict}"


def _advice(request: NightlyRequest, sample: ArchiveSample, rows: list[Row], scores: list[Row]) -> Iterator[str]:
    if absent := sorted({name for photo in sample.photos.values() for name in photo.recorded} - {*request.digests}):
        yield f"Not used tonight: {', '.join(absent)}. Give the --config or --pack that protected these photos."
    if matching := len({score["path"] for score in scores if score.get("matches_original")}):
        yield (
            f"Photos queued for the next `agefm protect`: {matching:,}."
            if request.settings.queue
            else f"Photos that --queue would have the next `agefm protect` redo: {matching:,}."
        )
    if any(row["verdict"] == "dropped" for row in rows):
        yield "If this level is what you expect, --accept makes it the baseline."
