"""The study's tables, as the paper lays them out, and the advice that follows from them."""

import math
from collections.abc import Iterator

from agefm_core.evaluation.tables import Table
from agefm_core.results import Row
from agefm_core.study.edits import ORIGINAL, RECONSTRUCTION
from agefm_core.study.figures import FMRS

_REFERENCES = {ORIGINAL.name: "against the originals", RECONSTRUCTION: "against the reconstructions (control)"}
_MOST_LOST = 0.01  # an edit that costs more faces than this has spoiled them, which is no protection


def tables(summary: list[Row], ranking: list[Row]) -> Iterator[Table]:
    recognisers = list(dict.fromkeys(row["recogniser"] for row in summary))
    for reference, title in _REFERENCES.items():
        for fmr in FMRS:
            lines: dict[tuple[str, str], list[str]] = {}
            for row in summary:
                if (row["reference"], row["fmr"]) == (reference, fmr):
                    line = lines.setdefault((row["editor"], row["edit"]), [row["editor"], row["edit"]])
                    line.append(_with_interval(row, "fnmr"))
            yield Table(f"FNMR at FMR {fmr:g}, {title}", ["Editor", "Edit", *recognisers], list(lines.values()))
    header = ["Rank", "Editor", "Edit", "FNMR", "Rise over originals", "Rise over reconstruction", "Gap lost", "Lost"]
    title = f"Ranking by FNMR at FMR {FMRS[0]:g}, mean of the recognisers"
    yield Table(title, [*header, "For protection"], [_ranked(row) for row in ranking])


def advice(ranking: list[Row]) -> str:
    directions = [row for row in ranking if row["attribute"]]
    if not directions:
        return "Protection cannot use AttGAN or STGAN: `agefm models directions` fits an attribute for it."
    if not (best := next((row for row in directions if row["lost"] <= _MOST_LOST * row["faces"]), None)):
        return "Every direction left faces that are no longer detected, so none is advised: try smaller amounts."
    if best["own_rise_low"] > 0:
        return f"`--attribute {best['attribute']}` hurts recognition most of the edits that protection can use."
    return (
        f"`--attribute {best['attribute']}` comes first of the edits that protection can use, but its rise over the "
        "reconstruction is within the uncertainty."
    )


def _ranked(row: Row) -> list[str]:
    return [
        str(row["rank"] or "-"),
        row["editor"],
        row["edit"],
        f"{100 * row['fnmr']:.1f}",
        _with_interval(row, "rise", "+"),
        _with_interval(row, "own_rise", "+") if row["rank"] else "-",
        "-" if math.isnan(row["gap_lost"]) else f"{100 * row['gap_lost']:.1f}",
        str(row["lost"]),
        f"`--attribute {row['attribute']}`" if row["attribute"] else "-",
    ]


def _with_interval(row: Row, name: str, sign: str = "") -> str:
    value, low, high = (100 * row[key] for key in (name, f"{name}_low", f"{name}_high"))
    return f"{value:{sign}z.1f} ({low:z.1f} to {high:z.1f})"
