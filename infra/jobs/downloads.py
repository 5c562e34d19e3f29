"""Gets the models that a command needs."""

from collections.abc import Iterable

from rich.console import Console

from agefm_core.errors import ModelError
from agefm_core.models import weights


def fetch_missing(files: Iterable[weights.WeightFile], announce: bool, even_in_part: bool = False) -> None:
    """Names every file that stays missing. Downloads nothing if that cannot complete the set, unless `even_in_part`."""
    problems = {file: problem for file in files if (problem := weights.problem_with(file))}
    wanted = list(filter(weights.is_ours_to_fetch, problems))
    retry = True
    for file in wanted if even_in_part or len(wanted) == len(problems) else ():
        Console(stderr=True, quiet=not announce).out(f"Fetching {file.name} ({file.licence})", highlight=False)
        try:
            weights.fetch(file, retry)
            del problems[file]
        except ModelError as error:
            problems[file], retry = str(error), False  # a machine without a network should not wait for every file
    weights.raise_together(problems.values())
