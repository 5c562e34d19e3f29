"""Attribute directions in a generator's latent space."""

from agefm_core.arrays import Floats
from agefm_core.errors import UsageError
from agefm_core.options import Options


def attribute_offset(options: Options, alignment: str, size: int) -> Floats | None:
    """What the requested attributes add to the latent code of a crop with this alignment and size."""
    if options.attributes:
        raise UsageError(f"There is no direction for the attribute {next(iter(options.attributes))}.")
    return None
