"""The geometry of the page's charts, in per cent, so that a chart fits any width while its text keeps its size."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from agefm.infra.report.figures import Spread


class Histogram(NamedTuple):
    outlines: dict[str, str]  # SVG paths in a box of 100 by 100, by CSS class
    ticks: list[tuple[float, str]]
    marks: list[tuple[float, float]]  # place and value


class Point(NamedTuple):
    when: datetime
    value: float
    low: float | None = None
    high: float | None = None
    alarm: bool = False


class Trend(NamedTuple):
    points: list[dict[str, Any]]  # x, y, low and high in per cent from the top left
    top: float


def histogram(
    spreads: Mapping[str, Spread], low: float, high: float, step: float, marks: Iterable[float] = ()
) -> Histogram:
    """Covers `low` to `high`, widened by whole steps to take in every value."""
    marks = list(marks)
    filled = [spread.edges[np.flatnonzero(spread.counts) + end] for spread in spreads.values() for end in (0, 1)]
    reach = np.concatenate([*filled, np.clip(marks, -1, 1), [low, high]]) / step
    first, last = np.floor(reach.min() + 1e-6), np.ceil(reach.max() - 1e-6)
    tallest = max(spread.counts.max() for spread in spreads.values())

    def across(value: float) -> float:
        return round(100 * (value / step - first) / (last - first), 2)

    def outline(spread: Spread) -> str:
        # A lone face among a million must still show.
        bars = (
            (spread.edges[i], spread.edges[i + 1], max(2, 100 * n / tallest)) for i, n in enumerate(spread.counts) if n
        )
        return "".join(f"M{across(left)} 100v-{height:.1f}H{across(right)}V100z" for left, right, height in bars)

    ticks = np.arange(first, last + 1, np.ceil((last - first) / 7)) * step + 0.0
    return Histogram(
        {name: outline(spread) for name, spread in spreads.items()},
        [(across(tick), f"{tick:g}") for tick in ticks.round(6)],
        [(across(mark), mark) for mark in marks],
    )


def trend(points: Sequence[Point], least_top: float) -> Trend:
    """Evenly spaced, on a scale from zero to a round number."""
    highest = max(least_top, *(max(point.value, point.high or 0) for point in points))
    unit = 10 ** np.floor(np.log10(highest))
    top = float(next(unit * size for size in (1, 2, 4, 6, 8, 10) if unit * size >= highest * (1 - 1e-9)))

    def down(value: float | None) -> float | None:
        return None if value is None else round(100 - 100 * value / top, 2)

    places = np.linspace(3, 97, len(points)) if len(points) > 1 else np.array([50.0])
    return Trend(
        [
            {"x": round(x, 2), "y": down(point.value), "low": down(point.low), "high": down(point.high), "of": point}
            for x, point in zip(places, points, strict=True)
        ],
        top,
    )
