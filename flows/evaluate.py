"""Measures methods on a folder with one subfolder per person."""

from prefect import flow

from agefm.flows.protect import run_stages
from agefm.infra.executor.executor import Executor
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.evaluate.distances import MEASURES, Features, compared, feature_files, is_due
from agefm.infra.jobs.evaluate.in_actor import core_seconds
from agefm.infra.jobs.evaluate.measure import References
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.infra.storage import names
from agefm.schemas.evaluation import EvaluationSettings, Report
from agefm.tasks import evaluate as tasks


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
    with (
        request.dest.claim(),
        Executor(len(request.digests), settings, request.dest.marker_file, models, show_progress) as executor,
    ):
        stores = [RunStore(request, run) for run in request.runs]
        for store in stores:
            for entry, error in executor.attempt(
                f"Protecting, {store.run.name}", store.to_protect(), _make_copies, store
            ):
                store.add_copies([{"path": entry.path, "status": "failed", "reason": str(error)}])
        if any(store.to_measure() or any(is_due(name, store) for name in MEASURES) for store in stores):
            clean = References(request.source, list(request.pack.roles))
            photos = [entry for photos in request.people.values() for entry in photos]
            executor.run("Reading the clean photos", photos, tasks.read_references, request, clean)
            _measure(executor, request, [store for store in stores if store.to_measure()], clean)
            _compare_sets(executor, request, stores, clean)
        executor.close()  # the rest needs no GPU, and Face++ can take long
        report = tasks.write_results(request, stores, tasks.facepp_comparisons(request, stores, show_progress))
        tasks.draw_sheet(request, stores)
    return report


def _make_copies(shard: ShardHandle, store: RunStore) -> None:
    shard.worker.load(*store.recipe)  # before the clock starts
    started = shard.call("commit", core_seconds)
    tasks.commit_copies(run_stages(shard, store.request.source, *store.recipe), store, started)


def _measure(executor: Executor, request: EvaluationRequest, stores: list[RunStore], clean: References) -> None:
    if not stores:
        return
    unseen = [name for name in request.pack.roles if any(name in store.run.unseen for store in stores)]
    strangers, targets = References(request.strangers or request.source, unseen), References(request.source, ())
    executor.run("Reading the distractors", request.distractors, tasks.read_references, request, strangers)
    executor.run("Reading the targets", request.firsts[:1], tasks.read_targets, request, targets)
    gallery = tasks.enrol(request, clean, strangers, targets)
    for store in stores:
        executor.run(f"Measuring, {store.run.name}", store.to_measure(), tasks.measure_copies, store, clean, gallery)


def _compare_sets(executor: Executor, request: EvaluationRequest, stores: list[RunStore], clean: References) -> None:
    for name in MEASURES:
        if due := [compared(name, store) for store in stores if is_due(name, store)]:
            originals = Features(name, stores[0], request.firsts)
            for features in (originals, *due):
                executor.run(
                    f"Features by {name}, {features.store.run.name}",
                    features.entries,
                    tasks.read_features,
                    clean,
                    features,
                )
                if features is not originals:
                    tasks.add_distances(originals, features)
