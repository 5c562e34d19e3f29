"""A labels file: a table with a header, one column that names people or photos, and columns of labels."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from posixpath import basename, splitext

from agefm_core.errors import UsageError

FEWEST_IN_A_CLASS = 5
_SEPARATORS = ",;\t| "
_TOP_ROWS = 200  # that hold the header and show the separator
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_TRUTH = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.0+)?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")

Row = tuple[int, list[str]]  # its line, and its cells


def labels_for(paths: Sequence[str], file: bytes, column: str) -> dict[str, str]:
    """The label of each photo that has one, in lower case. A row for a photo wins over one for its folder."""
    return next(_labels(paths, file, [column]))


def truths_for(paths: Sequence[str], file: bytes, columns: Sequence[str]) -> list[list[bool]]:
    """For each column, whether each photo has the attribute. Every photo must have every label."""
    table = []
    for column, labels in zip(columns, _labels(paths, file, columns), strict=True):
        if missing := [path for path in paths if path not in labels]:
            raise UsageError(
                f"The labels file gives no {column} for {len(missing):,} of the photos, such as {missing[0]}: "
                "label them or leave them out."
            )
        values = {label: _number(label.replace("\N{MINUS SIGN}", "-")) for label in {*labels.values()}}
        if odd := sorted(label for label, value in values.items() if value not in (1, 0, -1)):
            raise UsageError(f"The column {column} holds {odd[0]!r}: write 1 or yes, and -1, 0 or no.")
        if {0, -1} <= {*values.values()}:
            raise UsageError(f"The column {column} holds both 0 and -1, so 0 may mean unknown: use one of them for no.")
        table.append([values[labels[path]] == 1 for path in paths])
    return table


def identities_for(paths: Sequence[str], file: bytes) -> dict[str, str]:
    """The person in each photo that a list of photos and people names, with or without a header."""
    names = _Names(paths, "identities")
    _, rows = _split(file, "identities", lambda cells: any(map(names.knows, cells)))
    pairs = [(line, cells[:2]) for line, cells in rows]
    key = names.key_column(pairs, ())
    if wide := next((line for _, (line, cells) in names.owners(rows, key) if any(cells[2:])), None):
        raise UsageError(f"Line {wide} of the identities file has more than two cells: give a photo and a person.")
    return names.labels(names.owners(pairs, key), 1 - key, "the person's column")


def two_classes(labels: dict[str, str], column: str, positive: str = "") -> dict[str, bool]:
    """Who has the attribute. Of more than two numbers, the highest third has it and the lowest third has not."""
    if positive:
        classes = {path: label == _as_label(_fold(positive)) for path, label in labels.items()}
    else:
        values = {path: _amount(label, column) for path, label in labels.items()}
        ranked = sorted(values.values())
        low, high = ranked[(len(ranked) - 1) // 3], ranked[-1 - (len(ranked) - 1) // 3]
        if low == high:  # one value fills the middle, and joins the smaller side
            above, below = sum(value > low for value in ranked), sum(value < low for value in ranked)
            low, high = (low, math.nextafter(low, math.inf)) if above > below else (math.nextafter(low, -math.inf), low)
        classes = {path: value >= high for path, value in values.items() if not low < value < high}
    if min(has := sum(classes.values()), len(classes) - has) < FEWEST_IN_A_CLASS:
        raise UsageError(
            f"By the column {column}, {has} usable photos have the attribute and {len(classes) - has} do not: "
            f"a direction takes at least {FEWEST_IN_A_CLASS} of each."
        )
    return classes


def _number(label: str) -> float | None:
    return float(_TRUTH.get(label, label)) if label in _TRUTH or _NUMBER.fullmatch(label) else None


def _amount(label: str, column: str) -> float:
    if (number := _number(label)) is not None:
        return number
    raise UsageError(
        f"The column {column} holds {label!r}, which is not a number (such as 1.5), yes or no. "
        f"To fit toward one value, write {column}=VALUE."
    )


def _labels(paths: Sequence[str], file: bytes, columns: Sequence[str]) -> Iterator[dict[str, str]]:
    places, rows = _table(file, columns)
    names = _Names(paths, "labels")
    owners = names.owners(rows, names.key_column(rows, places))
    return (names.labels(owners, place, f"the column {column}") for place, column in zip(places, columns, strict=True))


def _table(file: bytes, columns: Sequence[str]) -> tuple[list[int], list[Row]]:
    """The columns' places, and the rows below the header. Whatever stands above the header is a title."""

    def places(cells: list[str], column: str) -> list[int]:
        return [at for at, cell in enumerate(cells) if cell.replace("_", " ") == _fold(column).replace("_", " ")]

    def is_header(cells: list[str]) -> bool:
        return any(places(cells, column) for column in columns)

    separator, rows = _split(file, "labels", is_header)
    widest = max(range(len(rows[:_TOP_ROWS])), key=lambda at: sum(map(bool, rows[at][1])), default=0)
    top = next((at for at, (_, cells) in enumerate(rows[:_TOP_ROWS]) if is_header(cells)), widest)
    line, header = rows[top] if rows else (0, [])
    for column in columns:
        if len(found := places(header, column)) > 1:
            raise UsageError(f"Line {line} of the labels file has two columns called {column}: rename one.")
        if not found:
            raise UsageError(f"The labels file has no column {column}. Its header is: {', '.join(header) or 'empty'}.")
    body = [(line, cells) for line, cells in rows[top + 1 :] if cells != header]
    if separator == " " and body:
        header = [""] * (len(body[0][1]) == len(header) + 1) + header  # CelebA's file names have no heading
        if short := next((line for line, cells in body if len(cells) < len(header)), None):
            raise UsageError(f"Line {short} of the labels file lacks a value, and spaces do not show which: add it.")
    if long := next((line for line, cells in body if any(cells[len(header) :])), None):
        raise UsageError(f"Line {long} of the labels file has more cells than the header: quote its values.")
    for _, cells in body:
        cells[len(header) :] = [""] * (len(header) - len(cells))
    return [places(header, column)[0] for column in columns], body


def _split(file: bytes, kind: str, fits: Callable[[list[str]], bool]) -> tuple[str, list[Row]]:
    """By the separator that gives a row near the top that fits, or else the most cells. Spaces come last."""

    def merit(separator: str) -> tuple[bool, bool, int]:
        top = [cells for _, cells in _rows(islice(io.StringIO(text, newline=""), _TOP_ROWS), separator)]
        return any(map(fits, top)), bool(top) and separator != " ", sum(map(len, top))

    try:
        text = file.decode("utf-8-sig")
        separator = max(_SEPARATORS, key=merit)
        return separator, _rows(io.StringIO(text, newline=""), separator)
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"The {kind} file is not a table in UTF-8 text: save it as CSV UTF-8.") from error


def _rows(lines: Iterable[str], separator: str) -> list[Row]:
    spaced = separator == " "
    lines = (" ".join(line.split()) for line in lines) if spaced else lines
    reader, fold = csv.reader(lines, delimiter=separator, skipinitialspace=not spaced), cache(_fold)
    rows = [(reader.line_num, list(map(fold, cells))) for cells in reader]
    return [(line, cells) for line, cells in rows if len(cells) - cells.count("") > 1]


class _Names:
    """What a file may call each photo, the most exact last."""

    def __init__(self, paths: Sequence[str], kind: str) -> None:
        self._kind, self._example = kind, paths[0]
        folded = list(map(_fold, paths))
        files = list(map(basename, folded))
        uses = Counter(files)
        self._of = {
            path: (own.partition("/")[0], file if uses[file] == 1 else own, splitext(own)[0], own)
            for path, own, file in zip(paths, folded, files, strict=True)
        }
        self._spellings = {name for names in self._of.values() for name in names}
        self._loose = {_plain_number(name): name for name in self._spellings}

    def knows(self, cell: str) -> str | None:
        name = _as_path(cell)
        return name if name in self._spellings else self._loose.get(_plain_number(name))

    def key_column(self, rows: list[Row], others: Sequence[int]) -> int:
        """The column that names most people or photos as they are spelled, or else as a spreadsheet respells them."""
        width = min((len(cells) for _, cells in rows), default=0)
        held = {at: {*map(_as_path, {cells[at] for _, cells in rows})} for at in range(width) if at not in others}
        fit = {
            at: (len(self._spellings & cells), len(self._loose.keys() & map(_plain_number, cells)))
            for at, cells in held.items()
        }
        best = [at for at in fit if fit[at] == max(fit.values()) and fit[at][1]]
        file = f"the {self._kind} file"
        if not best:
            raise UsageError(f"No column of {file} names a person's folder or a photo, such as {self._example}.")
        if best[1:] and len({tuple(_plain_number(_as_path(cells[at])) for _, cells in rows) for at in best}) > 1:
            raise UsageError(f"Columns {best[0] + 1} and {best[1] + 1} of {file} both name people: remove one.")
        return best[0]

    def owners(self, rows: list[Row], key: int) -> list[tuple[str, Row]]:
        """The rows that are about one of the photos or folders, each with its name."""
        return [(name, row) for row in rows if (name := self.knows(row[1][key]))]

    def labels(self, owners: list[tuple[str, Row]], place: int, column: str) -> dict[str, str]:
        by_name: dict[str, tuple[int, str]] = {}
        as_label = cache(_as_label)
        for name, (line, cells) in owners:
            label = as_label(cells[place])
            if label not in _NO_VALUE and by_name.setdefault(name, (line, label))[1] != label:
                raise UsageError(
                    f"Lines {by_name[name][0]} and {line} of the {self._kind} file give {name} different labels in "
                    f"{column}: keep one."
                )
        if not by_name:
            raise UsageError(f"In the {self._kind} file, {column} is empty for all of these photos.")
        return {path: by_name[name][1] for path, names in self._of.items() for name in names if name in by_name}


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_path(cell: str) -> str:
    return cell.replace("\\", "/").removeprefix("./").rstrip("/")


def _as_label(cell: str) -> str:
    return _plain_number(cell.removesuffix("."))


def _plain_number(text: str) -> str:
    """A spreadsheet turns 007 into 7 or 7.0."""
    match = _WHOLE_NUMBER.fullmatch(text)
    return match[1] + match[2] if match else text
