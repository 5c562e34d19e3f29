from typing import Annotated, Any

from typer import Argument, Exit, Option

from agefm.flows.cli import flags


def _many(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} Repeatable.")


def evaluate(
    dataset: flags.Dataset,
    dest: Annotated[str, Argument(metavar="DEST", help="A new folder, or an earlier evaluation to add to.")],
    method: Annotated[list[str] | None, _many("NAME", "A method of `agefm protect`. [default: age-plus]")] = None,
    strength: Annotated[list[str] | None, _many("NAME", "Of age-plus: subtle, balanced or strong.")] = None,
    images: Annotated[str | None, Option(metavar="DIR", help="Another tool's outputs, laid out as DATASET.")] = None,
    people: Annotated[int | None, Option(metavar="N", help="Only the first N people.")] = None,
    linked: Annotated[
        int | None, Option(metavar="N", help="Protect a second photo of the first N people only. [default: all]")
    ] = None,
    distractors: Annotated[str | None, Option(metavar="DIR", help="Photos of other people, for rank-1.")] = None,
    labels: Annotated[str | None, Option(metavar="FILE", help="A CSV file with a row for each person.")] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Break the figures down by this column of it.")] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="aligned, or the papers' whole-frame. [default: aligned]")
    ] = None,
    leave_one_out: Annotated[bool | None, Option("--leave-one-out", help="Hold out each recogniser in turn.")] = None,
    hold_out: Annotated[list[str] | None, _many("NAME", "Hold out this recogniser.")] = None,
    target: flags.Target = None,
    second_target: Annotated[
        str | None, Option(metavar="PHOTO", help="Another photo of the target, against which ASR is measured.")
    ] = None,
    attribute: flags.Attributes = None,
    directions: flags.Directions = None,
    pack: flags.Pack = None,
    seed: flags.Seed = None,
    workers: flags.Workers = None,
    config: flags.Config = None,
    facepp: flags.Facepp = None,
    facepp_originals: flags.FaceppOriginals = None,
    facepp_url: flags.FaceppUrl = None,
    facepp_rate: flags.FaceppRate = None,
    facepp_max_calls: flags.FaceppMaxCalls = None,
) -> None:
    """Measure methods: protect each person's first photo, and compare the saved file with their other photos.

    Run it again with the same DEST to go on after a stop or to add methods. Only what is missing is done.
    """
    from agefm.schemas.evaluation import EvaluationSettings

    lists = {"methods": _lower(method), "strengths": _lower(strength), "hold_out": _lower(hold_out)}
    others = {"protocol": protocol and protocol.lower(), "attributes": flags.parse_attributes(attribute)}
    settings = flags.settings_from(EvaluationSettings, locals(), method=None, strength=None, **lists, **others)
    from rich.console import Console

    from agefm.flows.launch import launch
    from agefm.flows.text.evaluation import print_evaluation
    from agefm.infra.jobs.evaluate.request import EvaluationRequest

    report = launch("agefm.flows.evaluate:evaluate_flow", EvaluationRequest, [dataset, dest], settings)
    print_evaluation(report, Console())
    if report.failed or (report.facepp and not report.facepp.ok):
        raise Exit(1)


def _lower(names: list[str] | None) -> list[str] | None:
    return [name.lower() for name in names] if names else None
