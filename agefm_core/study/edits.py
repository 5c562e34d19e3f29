"""Which edits a study makes. Imports no torch."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agefm_core.errors import UsageError
from agefm_core.models.directions import SHIPPED, read_directions
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.study.releases import Release

STUDY_VERSION = 1  # raise it when the same request would give other scores
RECONSTRUCTION = "reconstruction"
AMOUNTS = (-2, -1, 1, 2)


class AttributeEdit(NamedTuple):
    editor: str
    name: str
    amount: float | None = None  # of a direction; the others toggle a label

    @property
    def label(self) -> str:
        """For a direction, what `--attribute` takes."""
        return self.name if self.amount is None else f"{self.name}:{self.amount:g}"

    @property
    def control(self) -> "AttributeEdit":
        """The same editor, changing nothing."""
        return self if self == ORIGINAL else AttributeEdit(self.editor, RECONSTRUCTION)

    def options(self, options: Options) -> Options:
        """Those of a protection run with this direction alone."""
        return options.model_copy(update={"attributes": {self.name: self.amount or 0} if self != self.control else {}})


ORIGINAL = AttributeEdit("none", "original")


def plan_edits(options: Options, releases: Sequence[Release], asked: Sequence[str]) -> list[AttributeEdit]:
    """The originals, then each editor's reconstruction and edits. The generator stands back for a release."""
    toggles = [AttributeEdit(release.kind, name) for release in releases for name in release.training.attributes]
    directions = _directions(options)
    chosen = [edit for text in asked for edit in _meant_by(text, toggles, directions)]
    if not chosen and not releases:
        chosen = [edit._replace(amount=amount) for edit in directions for amount in AMOUNTS]
    chosen += [edit for edit in toggles if edit.editor not in {each.editor for each in chosen}]
    if not chosen:
        raise UsageError(f"The {options.pack} pack has no generator: choose another, or give --attgan or --stgan.")
    if any(edit.amount for edit in chosen) and not options.method.startswith("age"):
        raise UsageError(f"The method {options.method} does not use the generator, so it has no attributes to study.")
    chosen.sort(key=lambda edit: edit.editor)
    return list(dict.fromkeys([ORIGINAL, *(each for edit in chosen for each in (edit.control, edit))]))


def _directions(options: Options) -> list[AttributeEdit]:
    if not (generator := pack_for(options).generator):
        return []
    names = {Path(file.name).stem for file in generator.directions} or {*read_directions(SHIPPED)}
    names |= {*read_directions(Path(options.directions))} if options.directions else set()
    return [AttributeEdit(generator.name, name) for name in sorted(names)]


def _meant_by(text: str, toggles: list[AttributeEdit], directions: list[AttributeEdit]) -> list[AttributeEdit]:
    name, has_amount, amount = (part.strip() for part in text.lower().partition(":"))
    found = [edit for edit in directions if edit.name == name]
    if not has_amount:
        found = [edit._replace(amount=amount) for edit in found for amount in AMOUNTS]
        found += [edit for edit in toggles if edit.name.lower() == name.replace(" ", "_")]
    if not found:
        known = [*(f"{edit.name}:AMOUNT" for edit in directions), *dict.fromkeys(edit.name for edit in toggles)]
        raise UsageError(f"No editor can make {text!r}. The attributes are: {', '.join(known) or 'none'}.")
    return [edit._replace(amount=_amount(text, amount)) for edit in found] if has_amount else found


def _amount(text: str, amount: str) -> float:
    try:
        if math.isfinite(number := float(amount)) and number:
            return number
    except ValueError:
        pass
    raise UsageError(f"An attribute's amount is a number other than 0, as in smile:0.5, and not {text!r}.")
