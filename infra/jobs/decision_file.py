"""Reads a CSV file of decisions."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import product

from agefm.infra.jobs.decide import Request
from agefm.infra.source.listing import read_file
from agefm.schemas.errors import as_usage_error
from agefm_core.errors import UsageError

_TITLE_LINES = 20
_SIDES = ("left", "top", "right", "bottom")
_COLUMNS = ("path", "action", "face", "box", "note", *_SIDES)
_SYNONYMS = {"file": "path", "photo": "path", "decision": "action"} | {f"box_{side}": side for side in _SIDES}


def parse_box(text: str) -> list[float]:
    try:
        return [float(number) for number in re.split(r"[,;\s]+", text.strip(" ()[]"))]
    except ValueError:
        raise UsageError(f"A box is four numbers, LEFT,TOP,RIGHT,BOTTOM, and not {text!r}.") from None


def read_requests(address: str, note: str | None = None) -> list[Request]:
    """`note` is for the rows that have none."""
    try:
        with as_usage_error():
            rows = list(_rows(read_file(address).decode("utf-8-sig"), address))
    except csv.Error as error:
        raise UsageError(f"{address} cannot be read ({error}): check its quotes.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{address} is not a table in UTF-8 text: save it as CSV UTF-8.") from error
    if not rows:
        raise UsageError(f"{address} holds no decision.")
    return [_request(row, note, f"Line {line} of {address}: ") for line, row in rows]


def _rows(text: str, address: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Whatever stands above the header is a title."""
    lines = io.StringIO(text, newline="").readlines()
    for at, delimiter in product(range(min(len(lines), _TITLE_LINES)), ",;\t"):
        if {"path", "action"} <= set(header := _headings(next(csv.reader(lines[at : at + 1], delimiter=delimiter)))):
            break
    else:
        raise UsageError(
            f"{address} needs a header with the columns path and action, and optionally face, box and note."
        )
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise UsageError(f"{address} has two columns for {twice[0]}: keep one.")
    reader = csv.reader(lines[at + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in ([cell.strip() for cell in cells] for cells in reader):
        if any(cells[len(header) :]):
            raise UsageError(
                f"Line {at + 1 + reader.line_num} of {address} has more cells than the header: quote them."
            )
        if any(cells) and _headings(cells) != header:
            yield at + 1 + reader.line_num, dict(zip(header, cells, strict=False))


def _headings(cells: list[str]) -> list[str]:
    return [_SYNONYMS.get(name := cell.strip(' "').lower().replace(" ", "_"), name) for cell in cells]


def _request(row: dict[str, str], note: str | None, place: str) -> Request:
    face, box = row.get("face"), row.get("box") or " ".join(row.get(side, "") for side in _SIDES).strip()
    if face and not re.fullmatch(r"[0-9]{1,9}([.,]0+)?", face):  # as a spreadsheet saves a column with gaps
        raise UsageError(f"{place}A face's number is a whole number from 0, and not {face!r}.")
    try:
        sides = parse_box(box) if box else None
    except UsageError as error:
        raise UsageError(f"{place}{error}") from None
    number = int(re.split("[.,]", face)[0]) if face else None
    return Request(row.get("path", ""), row.get("action", ""), number, sides, row.get("note") or note, place)
