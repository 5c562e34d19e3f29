"""The closing summary, in words."""

from collections.abc import Iterator

from agefm.flows.text.audit import closing_lines
from agefm.flows.text.bottleneck import bottleneck_lines
from agefm.flows.text.plan import cautions
from agefm.flows.text.terminal import many, printable
from agefm.infra.dest import layout
from agefm.schemas.summary import Group, HeldOut, Summary

_ADVICE = {
    "weak": "A face still matches. --on-weak cover paints such faces over; another --seed may pass some.",
    "no_face": "A detector can miss a face. Look with `agefm review`; --keep-faceless copies them all.",
    "released": "Published by a decision, with no protected face.",
    "withheld": "Kept back by a decision.",
    "skipped": "These are never copied.",
    "failed": "The same command tries them again.",
}
_REMOVALS = {
    "gone": "pruned, as the source has gone",
    "excluded": "pruned, as excluded",
    "changed": "whose source has other content, which gave no copy",
    "withheld": "withheld by a decision",
    "refused": "that an evaluation matched",
    "weak": "that no longer pass the check",
    "no_face": "with no face, without --keep-faceless",
    "failed": "in which this run found faces that it cannot protect",
    "skipped": "that no longer count as photos",
    "interrupted": "that a stopped run had begun to replace",
}
_ALREADY_PROTECTED = "agefm made these, and neither changes them twice nor copies them. Run on the originals instead."
_CAUSES_SHOWN = 6


def summary_text(summary: Summary) -> str:
    lines = [*_counts(summary), "", *_ending(summary), *_notes(summary), *_checks(summary), "", *_places(summary)]
    return "\n".join(map(printable, lines))


def _ending(summary: Summary) -> Iterator[str]:
    if summary.state not in ("running", "finished"):
        how = "Stopped at the deadline" if summary.state == "out_of_time" else summary.state.capitalize()
        why = f" {summary.error}" if summary.error else ""
        yield f"{how}, with {many(summary.remaining, 'file')} left.{why} The same command goes on from there."
    yield from summary.notes
    yield from bottleneck_lines(summary)


def _counts(summary: Summary) -> Iterator[str]:
    counts = {status: summary.counted(status) for status in summary.statuses}
    files = many(sum(counts.values()), "file")
    earlier = f", {summary.unchanged:,} of them done by an earlier run" if summary.unchanged else ""
    yield f"{files} in {summary.seconds:,.0f} s{earlier}"
    advice = dict(_ADVICE)
    if summary.keep_faceless:
        advice["no_face"] = "Copied on request. A detector can miss a face, so look through them before you publish."
    if summary.on_weak == "keep":
        advice["weak"] += " These copies are in weak/: do not publish them."
    for status, count in counts.items():
        if not count and status in ("released", "withheld"):
            continue
        yield f"  {status:<10}{count:>9,}  {advice.get(status, '') if count else ''}".rstrip()
        if status != "protected":
            groups = sorted((each for each in summary.groups if each.status == status), key=lambda each: -each.count)
            yield from map(_cause, groups[:_CAUSES_SHOWN])
            if rest := groups[_CAUSES_SHOWN:]:
                yield f"{'':<23}{sum(group.count for group in rest):,} with other causes"
    if counts != summary.statuses:
        held = ", ".join(f"{count:,} {status}" for status, count in summary.statuses.items() if count)
        yield f"In all of DEST: {held or 'no rows'}."


def _cause(group: Group) -> str:
    reason = _ALREADY_PROTECTED if group.cause == "already_protected" else group.reason
    line = f"{group.count:,} {group.cause or group.status}" + (", such as" if group.count > 1 else ":")
    line += f" {group.example}" + (f" ({reason.rstrip('.')})" if reason else "")
    return " " * 23 + line


def _notes(summary: Summary) -> Iterator[str]:
    removed = (f"{count:,} {_REMOVALS.get(why, why)}" for why, count in summary.removed.items())
    yield f"Published copies removed: {'; '.join(removed) or 'none'}."
    if summary.kept:
        yield f"Earlier copies kept: those of {many(summary.kept, 'file')} that failed this time."
    yield from cautions(summary.plan)
    if summary.set_aside:
        folder = f"{summary.dest}/{layout.SET_ASIDE}{summary.run_id}"
        yield f"Moved to {folder}: {many(summary.set_aside, 'file')} that agefm did not write, or that changed since."
    if covered := summary.faces.get("covered"):
        yield f"Covered: {many(covered, 'face')}."
    if left := summary.faces.get("left"):
        yield f"Left alone by a decision, and NOT protected: {many(left, 'face')}."
    if softened := summary.faces.get("softened"):
        yield f"Softened: {many(softened, 'face')} too small, blurred or doubtful for the method."


def _checks(summary: Summary) -> Iterator[str]:
    if not summary.has_independent_model:
        yield (
            f"No independent model checked these photos: the {summary.pack} pack, as set, has no checker and no "
            "held-out model, so there is no black-box figure. Use the whole standard pack for real photos."
        )
    for name, counts in summary.held_out.items():
        yield from _held_out(name, counts, summary.has_target)
    if summary.fid.value is not None:
        yield f"FID: {summary.fid.value:.1f} on {summary.fid.faces:,} faces."
    elif summary.fid.failed:
        yield f"No FID: {summary.fid.reason}."
    if summary.facepp:
        yield from summary.facepp.lines
    if summary.checked:
        yield from closing_lines(summary.checked)


def _held_out(name: str, counts: HeldOut, has_target: bool) -> Iterator[str]:
    matched = f"{counts.match_original:,} of this run's {many(counts.faces, 'changed face')}"
    yield f"The independent recogniser {name} still matches {matched} to the original."
    if has_target and (total := counts.faces_with_target):  # to resemble a decoy is only a means
        after, before = counts.match_target / total, counts.clean_match_target / total
        yield f"It takes {after:.0%} of them for the target (ASR), against {before:.0%} before."


def _places(summary: Summary) -> Iterator[str]:
    yield f"Photos to publish: {summary.dest}/{layout.PHOTOS.rstrip('/')}"
    yield f"A row for each file: {summary.dest}/{layout.table_folder('photos').rstrip('/')}"
