"""Measures how much each attribute edit hurts recognition."""

from prefect import flow

from agefm.flows.crew import Crew
from agefm.infra import names
from agefm.infra.study_request import StudyRequest
from agefm.infra.study_store import StudyStore
from agefm.schemas.study import StudyReport, StudySettings
from agefm.tasks.study_results import study_results
from agefm.tasks.study_scores import Sitters, draw_edits, read_references, score_edits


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
    crew = Crew(len(request.photos), settings, request.dest, request.models, show_progress)
    with request.dest.claim():
        with StudyStore(request) as store, crew:
            crew.run("Drawing edits.jpg", request.photos[:1], draw_edits, request)
            for at in range(cohorts):
                sitters, part = Sitters(request, store, at), f", cohort {at + 1} of {cohorts}" * (cohorts > 1)
                if sitters.missing:
                    crew.run(f"Reading the originals{part}", list(sitters.places), read_references, sitters)
                    crew.run(f"Editing{part}", list(sitters.missing), score_edits, sitters, store)
        return study_results(request, store)
