"""Gets the models that a command needs."""

from collections.abc import Iterable

from rich.console import Console

from agefm_core.errors import ModelError
from agefm_core.models import weights


def fetch_missing(files: Iterable[weights.WeightFile], announce: bool) -> None:
    """Gets what can be got, then names every file that is still missing."""
    console, problems, retry = Console(stderr=True, quiet=not announce), [], True
    for file in filter(weights.problem_with, dict.fromkeys(files)):
        if file.downloadable:
            console.out(f"Fetching {file.name} ({file.licence})", highlight=False)
        try:
            weights.fetch(file, retry)
        except ModelError as error:
            problems.append(str(error))
            retry = retry and not file.downloadable  # a machine without a network should not wait for every file
    weights.raise_together(problems)
