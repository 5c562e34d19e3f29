"""From embeddings to similarities and ranks, which are all that is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from agefm_core.arrays import Floats
from agefm_core.evaluation.similarity import Vectors, similarities
from agefm_core.results import Role, Row

MEASURE_VERSION = 2  # raise it when a change alters a stored figure; the protected files are kept
SAVED = "saved"  # the view of a file that nothing has been done to
TWICE, UNDONE = "twice", "undone"


@dataclass(eq=False)
class Reading:
    """What the recognisers made of one saved file."""

    views: dict[str, Vectors] = field(default_factory=dict)  # empty where the face was not detected
    withheld_twice: bool = False  # the second protection published nothing
    readable: bool = True
    psnr: float | None = None
    ssim: float | None = None


class Gallery:
    """The clean photos that saved files are compared with. A search sees one other photo of each person."""

    def __init__(
        self,
        originals: Mapping[str, Vectors],
        others: Mapping[str, Sequence[Vectors]],
        distractors: Sequence[Vectors],
        targets: Mapping[str, Vectors],
    ) -> None:
        self.originals, self._others, self._targets = originals, others, targets
        self._places = {person: place for place, person in enumerate(others)}
        searched = [*(photos[0] for photos in others.values()), *distractors]
        self.size = len(searched)
        self._searched = {name: np.stack([photo[name] for photo in searched]) for name in searched[-1]}

    def scores(
        self, person: str, reading: Reading, linked: Reading | None, target: str | None, roles: Mapping[str, Role]
    ) -> Iterator[Row]:
        """One row for each recogniser and each view that it was shown."""
        for name, role in roles.items():
            is_judge = role != "surrogate"
            for view in reading.views if is_judge else [SAVED]:
                face = reading.views[view].get(name)
                row: Row = {"recogniser": name, "role": role, "view": view, "detected": face is not None}
                if view == TWICE:
                    row["withheld"] = reading.withheld_twice
                if target and view == SAVED:
                    row["clean_target_similarity"] = _alike(name, self.originals[person][name], self._targets[target])
                if face is not None:
                    row["owner_similarities"] = [_alike(name, face, other) for other in self._others[person]]
                    if target:
                        row["target_similarity"] = _alike(name, face, self._targets[target])
                    if is_judge:
                        search = similarities(name, face[None], self._searched[name])[0]
                        row["rank"] = 1 + int((search > search[self._places[person]]).sum())
                    if is_judge and view == SAVED and linked and linked.views[SAVED]:
                        row["linked_similarity"] = _alike(name, face, linked.views[SAVED])
                yield row


def _alike(name: str, face: Floats, other: Vectors) -> float:
    return float(similarities(name, face[None], other[name][None])[0, 0])
