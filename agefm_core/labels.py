"""A labels file: a table with a header, one column that names people or photos, and columns of labels."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

from agefm_core.errors import UsageError

FEWEST_IN_A_CLASS = 5
_SEPARATORS = ",;\t|"
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_TRUTH = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}

Row = tuple[int, list[str]]  # its line, and its cells


def labels_for(paths: Sequence[str], file: bytes, column: str) -> dict[str, str]:
    """The label of each photo that has one, in lower case. A row for a photo wins over one for its folder."""
    place, rows = _table(file, column)
    by_name: dict[str, tuple[int, str]] = {}
    key = _key_column(rows, paths, place)
    spellings = {name for path in paths for name in _names_of(path)}
    loose = {_plain_number(name): name for name in spellings}
    for line, cells in rows:
        name, label = _as_path(cells[key]), _as_label(cells[place])
        name = name if name in spellings else loose.get(_plain_number(name), "")
        if name and label not in _NO_VALUE and by_name.setdefault(name, (line, label))[1] != label:
            raise UsageError(
                f"Lines {by_name[name][0]} and {line} of the labels file give {name} different labels in {column}: "
                "keep one."
            )
    found = {path: [by_name[name][1] for name in _names_of(path) if name in by_name] for path in paths}
    if not any(found.values()):
        raise UsageError(f"The column {column} of the labels file is empty for all of these photos.")
    return {path: labels[0] for path, labels in found.items() if labels}


def two_classes(labels: dict[str, str], column: str, positive: str = "") -> dict[str, bool]:
    """Who has the attribute. Of more than two numbers, the highest third has it and the lowest third has not."""
    if positive:
        classes = {path: label == _as_label(_fold(positive)) for path, label in labels.items()}
    else:
        values = {path: _number(label, column) for path, label in labels.items()}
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


def _number(label: str, column: str) -> float:
    if label in _TRUTH or re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", label):
        return float(_TRUTH.get(label, label))
    raise UsageError(
        f"The column {column} holds {label!r}, which is not a number (such as 1.5), yes or no. "
        f"To fit toward one value, write {column}=VALUE."
    )


def _table(file: bytes, column: str) -> tuple[int, list[Row]]:
    """The column's place, and the rows below the header. Whatever stands above the header is a title."""
    try:
        text = file.decode("utf-8-sig")
        readings = [_rows(text, separator) for separator in _SEPARATORS]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError("The labels file is not a table in UTF-8 text: save it as CSV UTF-8.") from error

    def places(cells: list[str]) -> list[int]:
        return [at for at, cell in enumerate(cells) if cell.replace("_", " ") == _fold(column).replace("_", " ")]

    rows = max(readings, key=lambda rows: (any(places(cells) for _, cells in rows), sum(len(c) for _, c in rows)))
    for at, (line, header) in enumerate(rows):
        if len(found := places(header)) > 1:
            raise UsageError(f"Line {line} of the labels file has two columns called {column}: rename one.")
        if found:
            body = [(line, cells) for line, cells in rows[at + 1 :] if cells != header]
            if long := next((line for line, cells in body if any(cells[len(header) :])), None):
                raise UsageError(f"Line {long} of the labels file has more cells than the header: quote its values.")
            return found[0], [(line, [*cells, *[""] * len(header)][: len(header)]) for line, cells in body]
    widest = max((cells for _, cells in rows), key=lambda cells: sum(map(bool, cells)), default=[])
    raise UsageError(f"The labels file has no column {column}. Its header is: {', '.join(widest) or 'empty'}.")


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [_fold(cell) for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if sum(map(bool, cells)) > 1]


def _key_column(rows: list[Row], paths: Sequence[str], labels_place: int) -> int:
    """The column that names most people or photos as they are spelled, or else as a spreadsheet respells numbers."""
    names = {name for path in paths for name in _names_of(path)}
    numbers = set(map(_plain_number, names))
    columns = {at: tuple(map(_as_path, cells)) for at, cells in enumerate(zip(*(c for _, c in rows), strict=True))}
    columns.pop(labels_place, None)
    fit = {at: (len(names & {*cells}), len(numbers & {*map(_plain_number, cells)})) for at, cells in columns.items()}
    best = [at for at in fit if fit[at] == max(fit.values()) and fit[at][1]]
    if not best:
        raise UsageError(f"No column of the labels file names a person's folder or a photo, such as {paths[0]}.")
    if len({tuple(map(_plain_number, columns[at])) for at in best}) > 1:
        raise UsageError(f"Columns {best[0] + 1} and {best[1] + 1} of the labels file both name people: remove one.")
    return best[0]


def _names_of(path: str) -> tuple[str, ...]:
    path = _fold(path)
    return path, str(PurePosixPath(path).with_suffix("")), path.partition("/")[0]


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_path(cell: str) -> str:
    return cell.replace("\\", "/").removeprefix("./").rstrip("/")


def _as_label(cell: str) -> str:
    return _plain_number(cell.removesuffix("."))


def _plain_number(text: str) -> str:
    """A spreadsheet turns 007 into 7 or 7.0."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text)
