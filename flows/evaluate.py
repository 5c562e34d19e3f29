"""Measures methods on a folder with one subfolder per person."""

from prefect import flow

from agefm.flows.crew import Crew
from agefm.infra import names
from agefm.infra.evaluation_request import EvaluationRequest
from agefm.infra.evaluation_store import RunStore
from agefm.schemas.evaluation import EvaluationSettings, Report
from agefm.tasks.copies import make_copies
from agefm.tasks.distances import MEASURES, Features, compared, distances, feature_files, is_due, read_features
from agefm.tasks.facepp_evaluation import facepp_comparisons
from agefm.tasks.measure import References, enrol, measure, read_references, read_targets
from agefm.tasks.results import results
from agefm.tasks.sheet import draw_sheet


@flow(name="agefm-evaluate", persist_result=False)
def evaluate_flow(
    dataset: str,
    dest: str,
    settings: EvaluationSettings = EvaluationSettings(),  # noqa: B008
    show_progress: bool = False,
) -> Report:
    """Protects and measures whatever `dest` does not hold yet, and reports on all that `settings` ask for."""
    request = EvaluationRequest(names.unescape(dataset), names.unescape(dest), settings)
    request.prepare()
    models = (*request.pack.files, *feature_files())
    with request.dest.claim(), Crew(len(request.digests), settings, request.dest, models, show_progress) as crew:
        stores = [RunStore(request, run) for run in request.runs]
        for store in stores:
            for entry, error in crew.attempt(f"Protecting, {store.run.name}", store.to_protect(), make_copies, store):
                store.add_copies([{"path": entry.path, "status": "failed", "reason": str(error)}])
        if any(store.to_measure() or any(is_due(name, store) for name in MEASURES) for store in stores):
            clean = References(request.source, list(request.pack.roles))
            photos = [entry for photos in request.people.values() for entry in photos]
            crew.run("Reading the clean photos", photos, read_references, request, clean)
            _measure(crew, request, [store for store in stores if store.to_measure()], clean)
            _compare_sets(crew, request, stores, clean)
        crew.close()  # the rest needs no GPU, and Face++ can take long
        report = results(request, stores, facepp_comparisons(request, stores, show_progress))
        draw_sheet(request, stores)
    return report


def _measure(crew: Crew, request: EvaluationRequest, stores: list[RunStore], clean: References) -> None:
    if not stores:
        return
    judges = [name for name in request.pack.roles if any(name in store.run.judges for store in stores)]
    strangers, targets = References(request.strangers or request.source, judges), References(request.source, ())
    crew.run("Reading the distractors", request.distractors, read_references, request, strangers)
    crew.run("Reading the targets", request.firsts[:1], read_targets, request, targets)
    gallery = enrol(request, clean, strangers, targets)
    for store in stores:
        crew.run(f"Measuring, {store.run.name}", store.to_measure(), measure, store, clean, gallery)


def _compare_sets(crew: Crew, request: EvaluationRequest, stores: list[RunStore], clean: References) -> None:
    for name in MEASURES:
        if due := [compared(name, store) for store in stores if is_due(name, store)]:
            originals = Features(name, stores[0], request.firsts)
            for features in (originals, *due):
                crew.run(
                    f"Features by {name}, {features.store.run.name}", features.entries, read_features, clean, features
                )
                if features is not originals:
                    distances(originals, features)
