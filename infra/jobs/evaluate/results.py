"""Writes what the latest call found to the top of DEST."""

from collections import Counter
from collections.abc import Iterator

from agefm.infra.jobs.evaluate.distances import distance_figures
from agefm.infra.jobs.evaluate.facepp import Comparisons
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.infra.storage import names
from agefm.infra.storage.parquet import write_rows
from agefm.schemas.evaluation import FACEPP, FACES, SCORES, SUMMARY, Report
from agefm_core.evaluation.figures import RELEASED, UNUSABLE, confidences, figures
from agefm_core.evaluation.runs import EvaluationRun
from agefm_core.evaluation.tables import Tables
from agefm_core.results import Row

_PROTOCOLS = {"aligned": "each file is detected and aligned afresh", "whole-frame": "the FFHQ frame, only resized"}
_MEASURED = (*RELEASED, "weak", UNUSABLE)


def write_results(request: EvaluationRequest, stores: list[RunStore], facepp: Comparisons | None = None) -> Report:
    faces, summary, replies = {}, {}, []
    for store in stores:
        faces[store.run] = [_identity(store) | face for face in store.faces()]
        summary[store.run] = [_identity(store) | row for row in (*figures(faces[store.run]), *distance_figures(store))]
        if facepp:
            replies += [_identity(store) | row for row in facepp.rows[store.name]]
            summary[store.run] += [_identity(store) | row for row in confidences(facepp.rows[store.name])]
    dest, everyone = request.dest.storage, [face for rows in faces.values() for face in rows]
    write_rows(dest, "faces.parquet", everyone, FACES)
    write_rows(dest, "scores.parquet", (face | score for face in everyone for score in face["scores"]), SCORES)
    write_rows(dest, "summary.parquet", (row for rows in summary.values() for row in rows), SUMMARY)
    if facepp:
        write_rows(dest, "facepp.parquet", replies, FACEPP)
    else:
        dest.delete("facepp.parquet")
    notes = [*_notes(request, faces, summary), *(_facepp_notes(request, facepp) if facepp else ())]
    heading, tables = _heading(request, faces[stores[0].run]), list(Tables(summary))

    def page(padded: bool) -> str:
        return "\n\n".join([heading, *(table.markdown(padded) for table in tables), "\n".join(notes)])

    dest.write("results.md", f"{page(padded=False)}\n".encode())
    failed = sum(face["status"] == "failed" for face in everyone)
    return Report(
        text=page(padded=True),
        heading=heading,
        tables=tables,
        notes=notes,
        dest=names.escape(dest.uri),
        failed=failed,
        facepp=facepp.summary if facepp else None,
    )


def _identity(store: RunStore) -> Row:
    run = store.run
    return {
        "run": store.name,
        "method": run.method,
        "strength": run.strength,
        "held_out": ",".join(name for name, role in run.roles.items() if role == "held_out") or None,
        "protocol": run.experiment.protocol,
    }


def _heading(request: EvaluationRequest, clean: list[Row]) -> str:
    settings, usable = request.settings, [face for face in clean if face["status"] != UNUSABLE]
    target = "a second photo of the target" if settings.second_target else "the target's photo"
    if not settings.target:
        target = "each face's own decoy, where it has one"
    return (
        f"{len(usable)} people, {settings.pack} pack, protocol **{settings.protocol}** "
        f"({_PROTOCOLS[settings.protocol]}). Rank-1 is among {usable[0]['gallery_size']:,} photos. "
        f"ASR is against {target}. Rates are percentages, with 95% intervals."
    )


def _facepp_notes(request: EvaluationRequest, facepp: Comparisons) -> Iterator[str]:
    yield f"- {'; '.join(map(str.strip, facepp.summary.lines)).rstrip('.')}."
    if not request.settings.facepp_originals:
        yield "- Face++ saw released faces only. --facepp-originals sends the clean, weak and given ones too."


def _notes(
    request: EvaluationRequest, faces: dict[EvaluationRun, list[Row]], summary: dict[EvaluationRun, list[Row]]
) -> Iterator[str]:
    clean, *changed = request.runs
    yield f"- Thresholds: {', '.join(f'{name} {value:g}' for name, value in request.thresholds.items())}."
    yield "- A face that is no longer detected (lost) is in no rate."
    if unusable := sum(face["status"] == UNUSABLE for face in faces[clean]):
        yield f"- People left out, because their clean photos give no pair of faces: {unusable}."
    for run in changed:
        if lacking := Counter(face["status"] for face in faces[run] if face["status"] not in _MEASURED):
            counts = ", ".join(f"{count} {status}" for status, count in lacking.items())
            yield f"- {run.name} has no file for some people, who count as not released: {counts}."
    if 0 < len(request.linked) < len(request.people):
        yield f"- Linked: the first {len(request.linked)} people only, and everyone in the clean row."
    if any("held_out" not in run.roles.values() for run in changed):
        yield f"- The {request.pack.name} pack has no held-out recogniser, so its methods have no black-box figures."
    if request.images:
        yield "- The figures for images are black-box only if their tool did not use that recogniser."
    distances = [row for rows in summary.values() for row in rows if "note" in row]
    if sizes := sorted({row["n"] for row in distances if not row["note"]}):
        yield (
            f"- Distances are to the originals, on {' or '.join(map(str, sizes))} faces. "
            "The clean row is the floor for unpaired sets: other photos of the same people."
        )
    for note in dict.fromkeys(row["note"] for row in distances if row["note"]):
        yield f"- No {', '.join(dict.fromkeys(row['measure'] for row in distances if row['note'] == note))}: {note}."
