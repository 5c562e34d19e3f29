from typing import Annotated

from typer import Argument, Option, echo

from agefm.flows.cli import flags


def study(
    dataset: flags.Dataset,
    dest: Annotated[str, Argument(metavar="DEST", help="A new folder, or an earlier study to add to.")],
    attribute: Annotated[
        list[str] | None,
        Option(metavar="NAME[:AMOUNT]", help="An edit, such as smile:1 or Eyeglasses. Repeatable. [default: all]"),
    ] = None,
    attgan: Annotated[str | None, Option(metavar="DIR", help="A trained folder of AttGAN's PyTorch release.")] = None,
    stgan: Annotated[str | None, Option(metavar="DIR", help="A trained folder of STGAN's TensorFlow release.")] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="For those two: each photo's attributes, as in list_attr_celeba.txt.")
    ] = None,
    identities: Annotated[
        str | None,
        Option(metavar="FILE", help="In place of subfolders: each photo's person, as in identity_CelebA.txt."),
    ] = None,
    people: Annotated[int | None, Option(metavar="N", help="Only the first N people.")] = None,
    pairs: Annotated[
        int | None, Option(metavar="N", help="At most N genuine and N impostor pairs. [default: 1000000]")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Give the generator this method's crop. [default: age-plus]")
    ] = None,
    directions: flags.Directions = None,
    pack: flags.Pack = None,
    seed: Annotated[int | None, Option(help="Another seed draws other pairs. [default: 0]")] = None,
    workers: flags.Workers = None,
    config: flags.Config = None,
) -> None:
    """Measure how much each attribute edit hurts recognition, and rank the edits.

    Run it again with the same DEST to go on after a stop or to add edits. Only what is missing is done.
    """
    from agefm.schemas.study import StudySettings

    settings = flags.settings_from(StudySettings, locals(), edits=attribute or None)
    from agefm.flows.launch import launch
    from agefm.infra.jobs.study.request import StudyRequest

    report = launch("agefm.flows.study:study_flow", StudyRequest, [dataset, dest], settings)
    echo(f"{report.text}\n\nThese tables, their scores, the DET curves and a sheet of the edits are in {report.dest}")
