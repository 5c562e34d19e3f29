"""Draws the first people of an evaluation under each method."""

from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.jobs.evaluate.store import RunStore
from agefm_core.evaluation.figures import RELEASED, UNUSABLE
from agefm_core.evaluation.sheet import Shown, contact_sheet

PEOPLE = 6


def draw_sheet(request: EvaluationRequest, stores: list[RunStore]) -> None:
    clean, *changed = stores
    paths = [face["path"] for face in clean.faces() if face["status"] != UNUSABLE][:PEOPLE]

    def shown(store: RunStore, path: str) -> Shown:
        copy = store.copies[path]
        remark = "" if copy["status"] in RELEASED else f"({copy['status']})"
        return Shown(store.read_copy(copy) if copy["output"] else None, remark)

    methods = {store.run.name: [shown(store, path) for path in paths] for store in changed}
    originals = [request.source.read(path) for path in paths]
    request.dest.storage.write("contact-sheet.jpg", contact_sheet(request.pack, originals, methods))
