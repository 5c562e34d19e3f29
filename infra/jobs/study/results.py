"""Writes what the latest call found to the top of DEST."""

from collections.abc import Iterator

from agefm.infra.jobs.study.request import StudyRequest
from agefm.infra.jobs.study.store import StudyStore
from agefm.infra.storage import names
from agefm.infra.storage.parquet import write_rows
from agefm.schemas.study import CURVES, RANKING, SUMMARY, StudyReport
from agefm_core.errors import UsageError
from agefm_core.evaluation.calibration import FEWEST_IMPOSTOR_PAIRS
from agefm_core.results import Row
from agefm_core.study.edits import ORIGINAL
from agefm_core.study.figures import FMRS, Figures
from agefm_core.study.plot import det_plot
from agefm_core.study.text import advice, tables


def study_results(request: StudyRequest, store: StudyStore) -> StudyReport:
    figures, dest = Figures(), request.dest.storage
    for edit, run in store.runs.items():  # one edit's scores are in memory at a time
        scores = run.scores()
        if not scores.genuine.any() or (~scores.genuine).sum() * min(FMRS) < 1:
            raise UsageError(
                f"A face was found in {scores.faces} of the {len(request.photos)} photos, which leaves too few pairs: "
                "add photos."
            )
        figures.add(edit, scores)
    runs = {(edit.editor, edit.label): run.name for edit, run in store.runs.items()}
    summary = (row | {"run": runs[row["editor"], row["edit"]]} for row in figures.summary)
    write_rows(dest, "summary.parquet", summary, SUMMARY)
    write_rows(dest, "det.parquet", figures.curves, CURVES)
    write_rows(dest, "ranking.parquet", figures.ranking, RANKING)
    dest.write("det.png", det_plot(figures.curves))

    def page(padded: bool) -> str:
        counts = figures.summary[0]
        heading = (
            f"{counts['faces']:,} photos, {counts['genuine_pairs']:,} genuine and {counts['impostor_pairs']:,} "
            "impostor pairs, the same for every edit. Figures are percentages, with 95% intervals."
        )
        body = (table.markdown(padded) for table in tables(figures.summary, figures.ranking))
        return "\n\n".join([heading, *body, "\n".join(_notes(request, store, counts)), advice(figures.ranking)])

    dest.write("results.md", f"{page(padded=False)}\n".encode())
    return StudyReport(text=page(padded=True), dest=names.escape(dest.uri))


def _notes(request: StudyRequest, store: StudyStore, counts: Row) -> Iterator[str]:
    yield f"- Intervals take the genuine pairs as {counts['trials']:,} trials, since one person's are not independent."
    yield "- Lost: faces that are no longer detected after the edit. Their pairs count as non-matches."
    yield "- Gap lost: the share of the originals' gap between mean genuine and impostor similarity that is gone."
    if unusable := store.runs[ORIGINAL].count("unusable"):
        yield f"- Photos left out because they cannot be decoded or show no face: {unusable:,}."
    if request.unnamed:
        yield f"- Photos left out because the identities file names no person for them: {request.unnamed:,}."
    if copies := len(request.listed) - len(request.photos):
        yield f"- Photos left out because they are copies of another: {copies:,}."
    if counts["impostor_pairs"] < FEWEST_IMPOSTOR_PAIRS:
        yield "- So few impostor pairs give rough thresholds, and the intervals do not include that."
