"""Gets the models that a command needs."""

from collections.abc import Iterable

from rich.console import Console

from agefm_core.errors import ModelError
from agefm_core.models import weights


def fetch_missing(files: Iterable[weights.WeightFile], announce: bool) -> None:
    for file in files:
        try:
            weights.locate(file)
        except ModelError:
            Console(stderr=True, quiet=not announce).out(f"Fetching {file.name} ({file.licence})", highlight=False)
            weights.fetch(file)
