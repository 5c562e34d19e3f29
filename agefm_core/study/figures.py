"""From each edit's scores to the rows of the summary, the curves and the ranking."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats
from agefm_core.results import Row
from agefm_core.study.det import det_curve, rate_interval, rise_interval, trials_among
from agefm_core.study.edits import ORIGINAL, RECONSTRUCTION, AttributeEdit

FMRS = (0.01, 0.1)  # the first decides the ranking
_CURVE = np.geomspace(1e-4, 0.8, 118)


class Scores(NamedTuple):
    """One edit's pairs, in an order that all edits share. NaN is a pair with a lost face."""

    people: NDArray[np.integer]  # of the genuine pairs
    genuine: NDArray[np.bool_]
    similarities: Mapping[tuple[str, str], Floats]  # by the kind of reference and the recogniser
    faces: int
    lost: int


class Figures:
    """Takes the originals first, and each editor's reconstruction before its edits."""

    def __init__(self) -> None:
        self.summary: list[Row] = []
        self.curves: list[Row] = []
        self._ranking: list[Row] = []
        self._misses: dict[tuple[AttributeEdit, str, str, float], NDArray[np.bool_]] = {}
        self._gaps: dict[str, float] = {}

    def add(self, edit: AttributeEdit, scores: Scores) -> None:
        trials, genuine = trials_among(scores.people), scores.genuine
        about = {"editor": edit.editor, "edit": edit.label, "faces": scores.faces, "lost": scores.lost}
        about |= {"genuine_pairs": int(genuine.sum()), "impostor_pairs": int((~genuine).sum()), "trials": trials}
        over_recognisers = defaultdict[str, list[Any]](list)
        for (reference, recogniser), values in scores.similarities.items():
            row = about | {"reference": reference, "recogniser": recogniser}
            own, others = (np.where(np.isnan(part), -np.inf, part) for part in (values[genuine], values[~genuine]))
            means = {"genuine_mean": _mean(own), "impostor_mean": _mean(others)}
            curve = det_curve(own, others, np.concatenate([FMRS, _CURVE]))
            points = [
                dict(zip(("threshold", "fmr", "fnmr"), map(float, at), strict=True)) for at in zip(*curve, strict=True)
            ]
            self.curves += [row | point for point in {at["fmr"]: at for at in points[len(FMRS) :]}.values()]
            for fmr, point in zip(FMRS, points, strict=False):
                misses, key = own <= point["threshold"], (reference, recogniser, fmr)
                if edit == edit.control:
                    self._misses[edit, *key] = misses
                change = _change(self._misses[edit.control if reference == RECONSTRUCTION else ORIGINAL, *key], misses)
                interval = _named("fnmr", (point["fnmr"], *rate_interval(point["fnmr"], trials)))
                rise = _named("rise", rise_interval(*change, trials))
                self.summary.append(row | point | means | interval | rise | {"fmr": fmr})
                if reference != RECONSTRUCTION and fmr == FMRS[0]:
                    gap = means["genuine_mean"] - means["impostor_mean"]
                    over_recognisers["gap_lost"].append(1 - gap / (self._gaps.setdefault(recogniser, gap) or np.nan))
                    over_recognisers["fnmr"].append(point["fnmr"])
                    over_recognisers["rise"].append(change)
                    over_recognisers["own_rise"].append(_change(self._misses[edit.control, *key], misses))
        if edit != ORIGINAL:
            mean = {name: np.mean(values, axis=0).tolist() for name, values in over_recognisers.items()}
            for name in ("rise", "own_rise"):
                mean |= _named(name, rise_interval(*mean[name], trials))  # type: ignore[call-arg]
            self._ranking.append(about | mean | {"attribute": edit.label if edit.amount else None})

    @property
    def ranking(self) -> list[Row]:
        """The most harmful first. Reconstructions keep their place in it, without a rank."""
        rows = sorted(self._ranking, key=lambda row: (-round(row["fnmr"], 9), -np.nan_to_num(row["gap_lost"])))
        ranks = iter(range(1, len(rows) + 1))
        return [row | {"rank": None if row["edit"] == RECONSTRUCTION else next(ranks)} for row in rows]


def _mean(values: Floats) -> float:
    found = values[np.isfinite(values)]
    return float(found.mean(dtype=np.float64)) if len(found) else np.nan


def _change(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> tuple[float, float]:
    """The shares of pairs that are newly missed, and newly matched."""
    return float((after & ~before).mean()), float((before & ~after).mean())


def _named(name: str, figure: tuple[float, float, float]) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figure, strict=True))
