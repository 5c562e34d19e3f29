"""Measures how much each attribute edit hurts recognition."""

from prefect import flow

from agefm.infra.executor.executor import Executor
from agefm.infra.jobs.study.request import StudyRequest
from agefm.infra.jobs.study.scores import CohortScorer
from agefm.infra.jobs.study.store import StudyStore
from agefm.infra.storage import names
from agefm.schemas.study import StudyReport, StudySettings
from agefm.tasks.study import draw_edits, read_references, score_edits, study_results


@flow(name="agefm-study", persist_result=False)
def study_flow(
    dataset: str,
    dest: str,
    settings: StudySettings = StudySettings(),  # noqa: B008
    show_progress: bool = False,
) -> StudyReport:
    """Scores whatever `dest` does not hold yet, and reports on all that `settings` ask for."""
    request = StudyRequest(names.unescape(dataset), names.unescape(dest), settings)
    request.prepare()
    cohorts = len(request.design.cohorts)
    executor = Executor(len(request.photos), settings, request.dest.marker_file, request.models, show_progress)
    with request.dest.claim():
        with StudyStore(request) as store, executor:
            executor.run("Drawing edits.jpg", request.photos[:1], draw_edits, request)
            for at in range(cohorts):
                cohort, part = CohortScorer(request, store, at), f", cohort {at + 1} of {cohorts}" * (cohorts > 1)
                if cohort.missing:
                    executor.run(f"Reading the originals{part}", list(cohort.places), read_references, cohort)
                    executor.run(f"Editing{part}", list(cohort.missing), score_edits, cohort, store)
        return study_results(request, store)
