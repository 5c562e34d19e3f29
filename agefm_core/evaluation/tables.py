"""The summary's rows as Markdown tables. Only a held-out recogniser's figures get into a black-box table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agefm_core.evaluation.runs import CLEAN, EvaluationRun
from agefm_core.evaluation.scoring import SAVED, TWICE, UNDONE
from agefm_core.results import Row

_MATCHES = {
    "asr": "ASR",
    "owner_match": "Owner match",
    "owner_match_any": "Any photo of owner",
    "rank_1": "Rank-1",
    "linked": "Linked",
}
_REVERSALS = {"Twice": ("owner_match", TWICE), "Held back": ("withheld", TWICE), "Undone": ("owner_match", UNDONE)}
_DISTANCES = {"fid": "FID", "kid": "KID", "fd_dinov2": "FD-DINOv2"}
_LOOK = {"psnr": "PSNR", "ssim": "SSIM", "ssim_p5": "SSIM 5th pct."}
_DECIMALS = {"psnr": 1, "ssim": 3, "ssim_p5": 3, "fid": 2, "kid": 4, "fd_dinov2": 1, "core_seconds": 2}
_SCOPES = {"all": "all saved files", "released": "released files only"}
_FACEPP = {"facepp_clean_target": "Clean to target", "facepp_target": "To target", "facepp_original": "To original"}
_NONE = "-"
_LABELS = ("Method", "Held out", "Group", "People", "n")


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    @property
    def has_figures(self) -> bool:
        """Beyond the columns that only say who was measured."""
        cells = (cell for row in self.rows for name, cell in zip(self.header, row, strict=True) if name not in _LABELS)
        return any(cell != "0" and any(map(str.isdigit, cell)) for cell in cells)

    def columns(self) -> list[tuple[str, ...]]:
        """Each under its heading. Those without any figure are left out."""
        return [column for column in zip(self.header, *self.rows, strict=True) if set(column[1:]) != {_NONE}]

    def markdown(self, padded: bool) -> str:
        columns = [(column[0], "---", *(cell.replace("|", "\\|") for cell in column[1:])) for column in self.columns()]
        cells = [[cell.ljust(max(map(len, column)) * padded) for cell in column] for column in columns]
        return "\n".join([f"**{self.title}**", "", *(f"| {' | '.join(row)} |" for row in zip(*cells, strict=True))])


class Tables:
    def __init__(self, summary: dict[EvaluationRun, list[Row]]) -> None:
        self._summary = summary
        self._rows = {
            (run, row["measure"], row.get("recogniser"), row.get("view"), row["scope"], row.get("group")): row
            for run, rows in summary.items()
            for row in rows
        }
        self._changed = [run for run in summary if run.method != CLEAN]
        unseen = dict.fromkeys(name for run in self._changed for name, role in run.roles.items() if role == "held_out")
        self._unseen = list(unseen)
        self._black_box = [(run, name) for name in unseen for run in summary if run.roles.get(name) == "held_out"]

    def __iter__(self) -> Iterator[Table]:
        tables = [self._asr(), self._look()]
        for scope in _SCOPES:
            tables += [self._matches(scope), self._survival(scope), self._reversal(scope)]
        return (table for table in (*tables, self._groups(), self._facepp(), self._white_box()) if table.has_figures)

    def _asr(self) -> Table:
        rows = []
        for label in dict.fromkeys(run.label for run, _ in self._black_box):
            runs = {name: run for run, name in self._black_box if run.label == label}
            asr = [self._cell(runs[name], "asr", name) if name in runs else _NONE for name in self._unseen]
            rows.append([label, *asr, *(self._cell(next(iter(runs.values())), each) for each in _DISTANCES)])
        header = ["Method", *self._unseen, *_DISTANCES.values()]
        return Table("Table 1. Black-box ASR by held-out recogniser, and image quality", header, rows)

    def _look(self) -> Table:
        rows = []
        for run in self._changed:
            unseen = next((name for each, name in self._black_box if each is run), None)
            cells = (self._cell(run, measure) for measure in (*_LOOK, *_DISTANCES, "released", "core_seconds"))
            rows.append([run.label, unseen or _NONE, self._cell(run, "asr", unseen), *cells])
        header = ["Method", "Held out", "ASR", *_LOOK.values(), *_DISTANCES.values(), "Released", "Core s a face"]
        return Table("Table 2. Look and cost, all saved files", header, rows)

    def _matches(self, scope: str) -> Table:
        rows = []
        for run, name in self._having(scope):
            owner, look = self._row(run, "owner_match", name, scope=scope), _LOOK if run.method != CLEAN else {}
            cells = [self._cell(run, measure, name, scope=scope) for measure in _MATCHES]
            cells += [self._cell(run, each, scope=scope) if look and scope != "all" else _NONE for each in _LOOK]
            rows.append([run.label, name, str(owner["n"]), str(owner["undetected"]), *cells])
        header = ["Method", "Held out", "n", "Undetected", *_MATCHES.values(), *_LOOK.values()]
        return Table(f"Black-box matches, {_SCOPES[scope]}", header, rows)

    def _survival(self, scope: str) -> Table:
        seen = dict.fromkeys(row.get("view") for rows in self._summary.values() for row in rows)
        views = [view for view in seen if view not in (None, SAVED, TWICE, UNDONE)]
        rows = [
            [run.label, name, group or _NONE]
            + [self._cell(run, "owner_match", name, str(view), scope=scope, group=group) for view in views]
            for run, name in self._having(scope)
            for group in dict.fromkeys(row.get("group") for row in self._summary[run])
        ]
        header = ["Method", "Held out", "Group", *map(str, views)]
        return Table(f"Black-box owner match after each treatment, {_SCOPES[scope]}", header, rows)

    def _reversal(self, scope: str) -> Table:
        rows = [[run.label, name, *self._reversed(run, name, scope=scope)] for run, name in self._having(scope)]
        title = f"Black-box owner match after a second protection, and after undoing, {_SCOPES[scope]}"
        return Table(title, ["Method", "Held out", *_REVERSALS], [row for row in rows if set(row[2:]) != {_NONE}])

    def _reversed(self, run: EvaluationRun, name: str, **of: Any) -> list[str]:
        return [self._cell(run, measure, name, view, **of) for measure, view in _REVERSALS.values()]

    def _groups(self) -> Table:
        rows = []
        for run, name in self._black_box or [(run, "") for run in self._changed]:
            for group in dict.fromkeys(filter(None, (row.get("group") for row in self._summary[run]))):
                cells = [self._cell(run, each, name, group=group) for each in _MATCHES]
                cells += self._reversed(run, name, group=group)
                cells += [
                    self._cell(run, e, group=group) if run.method != CLEAN else _NONE for e in ("released", *_LOOK)
                ]
                people = self._row(run, "released", group=group)["n"]
                rows.append([run.label, name or _NONE, group, str(people), *cells])
        header = ["Method", "Held out", "Group", "People", *_MATCHES.values(), *_REVERSALS, "Released", *_LOOK.values()]
        return Table("By group, all saved files", header, rows)

    def _facepp(self) -> Table:
        def cell(row: Row) -> str:
            lost = f" [{row['undetected']} lost]" if row.get("undetected") else ""
            if row.get("value") is None:
                return _NONE + lost
            interval = f" ({row['low']:.1f}-{row['high']:.1f})" if "low" in row else ""
            return f"{row['value']:.2f}{interval}, n={row['n']}{lost}"

        rows = [[run.name, *(cell(self._row(run, measure)) for measure in _FACEPP)] for run in self._changed]
        rows = [row for row in rows if set(row[1:]) != {_NONE}]
        return Table("Face++: mean confidence, from 0 to 100", ["Method", *_FACEPP.values()], rows)

    def _white_box(self) -> Table:
        def cell(run: EvaluationRun, name: str) -> str:
            if run.roles[name] == "held_out":
                return "held out"
            figures = (self._cell(run, measure, name).partition(" ")[0] for measure in ("asr", "owner_match"))
            return " / ".join(figures) + (" (checker)" if run.roles[name] == "checker" else "")

        runs = [run for run in self._changed if run.protects]
        names = list(runs[0].roles) if runs else []
        title = "Not black-box: ASR / owner match on the recognisers that shaped these files"
        return Table(title, ["Method", *names], [[run.label, *(cell(run, name) for name in names)] for run in runs])

    def _having(self, scope: str) -> Sequence[tuple[EvaluationRun, str]]:
        pairs = (pair for pair in self._black_box if scope == "all" or pair[0].protects)
        return [(run, name) for run, name in pairs if self._row(run, "owner_match", name, scope=scope)]

    def _row(
        self,
        run: EvaluationRun,
        measure: str,
        name: str | None = None,
        view: str = SAVED,
        scope: str = "all",
        group: str | None = None,
    ) -> Row:
        if run.method == CLEAN and measure == "asr":  # a clean photo has a decoy only within a run
            rows = (self._row(other, "clean_asr", name, view, scope, group) for other in self._changed)
            return next(filter(None, rows), {})
        return self._rows.get((run, measure, name, view if name else None, scope, group), {})

    def _cell(self, run: EvaluationRun, measure: str, name: str | None = None, view: str = SAVED, **of: Any) -> str:
        row, group = self._row(run, measure, name, view, **of), of.get("group")
        lost = f" [{row['undetected']} lost]" if row.get("undetected") and (view != SAVED or group) else ""
        if row.get("value") is None:
            return _NONE + lost
        if measure in _DECIMALS:
            return f"{row['value']:.{_DECIMALS[measure]}f}"
        return f"{100 * row['value']:.1f} ({100 * row['low']:.0f}-{100 * row['high']:.0f}){lost}"
