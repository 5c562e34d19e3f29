"""The user's own floors. Rows that count against a rate are noted as they pass, and withdrawn if the rate is met."""

from collections.abc import Iterator

import pyarrow.compute as pc

from agefm.infra.audit.index import Index
from agefm.infra.audit.rules import findings
from agefm.infra.dest.batch import ManifestBatch, Mask, Rows
from agefm.schemas.audit import Check, Finding, Floors


def tally(rows: Rows, mask: Mask, name: str) -> Iterator[tuple[str, str, int]]:
    for counted in pc.value_counts(rows.table["part"].filter(mask)).to_pylist():
        yield counted["values"], name, counted["counts"]


def measure(batch: ManifestBatch, floors: Floors, index: Index) -> None:
    photos, faces, scores = batch.photos, batch.faces, batch.scores
    if floors.min_release_rate is not None:
        withheld = photos.is_("status", "weak", "failed")
        index.add_tallies(tally(photos, photos.is_("status", "protected"), "released"))
        index.add_tallies(tally(photos, withheld, "withheld"))
        index.add(findings("release_rate", (photos, withheld, "Its status is {status}. {reason}")))
    if floors.max_held_out_match is not None:
        black_box = batch.clear_scores & scores.is_("role", "held_out")
        for name in scores.values("recogniser", black_box):
            its = black_box & scores.is_("recogniser", name)
            index.add_tallies([*tally(scores, its, f"seen {name}"), *tally(scores, its & batch.matches, f"hit {name}")])
        matched = black_box & batch.matches
        index.add(findings("held_out_match", (scores, matched, "{recogniser} still matches it to the original")))
    if floors.min_ssim is not None:
        index.add_tallies(tally(faces, batch.released_faces, "changed"))
        low = batch.released_faces & ~(faces["ssim"] >= floors.min_ssim)
        index.add(findings("ssim", (faces, low, "Its SSIM is {ssim}")))


def judge(floors: Floors, index: Index) -> Iterator[Check]:
    totals = index.totals()

    def verdict(check: str, figure: str, met: bool) -> Check:
        if met:
            index.withdraw(check)
        return index.check(check, figure)

    def unmeasured(check: str, why: str) -> Check:
        index.add([Finding(check, f"This floor cannot be measured: {why}")])
        return index.check(check)

    if (floor := floors.min_release_rate) is not None:
        released = totals.get("released", 0)
        if tried := released + totals.get("withheld", 0):
            figure = f"{_share(released, tried)}; the floor is {floor * 100:g}%"
            yield verdict("release_rate", figure, released / tried >= floor)
        else:
            yield unmeasured("release_rate", "no photo has a face")
    if (ceiling := floors.max_held_out_match) is not None:
        seen = {name.removeprefix("seen "): count for name, count in totals.items() if name.startswith("seen ")}
        if hits := {name: totals.get(f"hit {name}", 0) for name in seen}:
            shares = "; ".join(f"{name} {_share(hits[name], seen[name])}" for name in seen)
            met = all(hits[name] / seen[name] <= ceiling for name in seen)
            yield verdict("held_out_match", f"{shares}; the most allowed is {ceiling * 100:g}%", met)
        else:
            yield unmeasured("held_out_match", "no held-out recogniser scored a released face")
    if floors.min_ssim is not None:
        if changed := totals.get("changed"):
            yield index.check("ssim", f"{changed:,} faces; the floor is {floors.min_ssim:g}")
        else:
            yield unmeasured("ssim", "no changed face was released")


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,}, {count / total:.2%}"
