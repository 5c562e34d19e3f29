"""Gathers a result's figures and fills in the page."""

import math
from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agefm.infra.audit.rules import check_rows
from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.dest.reader import batches, list_parts, open_result, storage_for_output
from agefm.infra.dest.recipes import Recipes
from agefm.infra.jobs.nightly.history import series_of
from agefm.infra.report import charts
from agefm.infra.report.decided import Decided
from agefm.infra.report.figures import ManifestFigures
from agefm.infra.report.history import DestRecords
from agefm.infra.report.pictures import add_pictures
from agefm.infra.report.sample import Sample
from agefm.infra.report.settings import UsedSettings, is_restricted
from agefm.infra.storage import names, open_storage
from agefm.infra.storage.base import Storage
from agefm_core.errors import UsageError
from agefm_core.metrics.rates import wilson_interval

_LONGEST_TEXT = 300


def write_report(dest: str, show_originals: bool = False, output: str | None = None) -> str:
    """Returns the page's address."""
    result = open_result(dest)
    storage, name = _place(result.storage, output) if output else (result.storage, layout.REPORT)
    storage.write(name, _page(result, show_originals).encode())
    return storage.resolve(name)


def _place(result: Storage, output: str) -> tuple[Storage, str]:
    if not output.lower().endswith((".html", ".htm")):
        raise UsageError(f"--output names the page, so it must end in .html, and {output} does not.")
    folder, slash, name = output.rpartition("/")
    return storage_for_output(result, folder or slash or "."), name


def _page(result: Destination, show_originals: bool) -> str:
    storage, figures, sample = result.storage, ManifestFigures(), Sample()
    recipes, decided = Recipes(storage), Decided(storage)
    settings, damaged, doubted = UsedSettings(recipes), list(decided.faults), 0
    for batch, faults in batches(storage, list_parts(storage)[0]):
        paths = {finding.path for finding in check_rows(batch, recipes)} | decided.add(batch)
        damaged += [fault for part in faults.values() for fault in part]
        doubted += len(paths)
        figures.add(batch)
        settings.add(batch.photos)
        sample.add(batch, paths)
    source = open_storage(result.last_source) if show_originals and result.last_source else None
    add_pictures(chain(*sample.groups.values()), storage, source)
    history = DestRecords(storage)
    return (
        _template_environment()
        .get_template("page.html")
        .render(
            dest=names.escape(storage.uri),
            now=datetime.now(UTC),
            show_originals=show_originals,
            figures=figures,
            settings=settings,
            decided=decided,
            sample=sample.groups,
            history=history,
            trends=_trends(history),
            damaged=damaged,
            doubted=doubted,
        )
    )


def _trends(history: DestRecords) -> dict[tuple[str, str], list[charts.Point]]:
    """By kind and recogniser. A line starts again when its recogniser gets other weights or another threshold."""
    lines = defaultdict(list)
    latest = {series_of(night)[:2]: series_of(night) for night in history.nights}
    for night in history.nights:
        if series_of(night) in latest.values() and night["match_rate"] is not None:
            figures = (night[column] for column in ("started_at", "match_rate", "low", "high"))
            point = charts.Point(*figures)._replace(alarm=night["verdict"] == "dropped")
            lines[night["scope"], night["recogniser"]].append(point)
    for run in history.runs:
        if run.state == "finished":
            lines["protected", ""].append(charts.Point(run.started_at, run.statuses.get("protected", 0)))
        for name, counts in run.held_out.items():
            if 0 <= counts.match_original <= counts.faces > 0:
                interval = wilson_interval(counts.match_original, counts.faces)
                lines["run", name].append(charts.Point(run.started_at, counts.match_original / counts.faces, *interval))
    return lines


def _template_environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"text": _text, "n": "{:,.0f}".format, "share": _share, "fixed": _fixed}
    environment.tests["restricted"] = is_restricted
    environment.globals |= {"histogram": charts.histogram, "trend": charts.trend}
    return environment


def _text(text: object) -> str:
    """Spells out characters that are invisible or that reorder their neighbours, and shortens what is very long."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text or ""))
    half = _LONGEST_TEXT // 2
    return shown if len(shown) <= _LONGEST_TEXT else f"{shown[:half]}…{shown[-half:]}"


def _share(count: float, total: float = 1) -> str:
    """Never rounds to none or to all."""
    share = count / total if total else 0
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{round(100 * share, 1):g}%"


def _fixed(number: float | None, digits: int = 2) -> str:
    return "none" if number is None or not math.isfinite(number) else f"{number:,.{digits}f}"
