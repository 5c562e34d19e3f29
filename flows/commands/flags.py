"""Flags that commands share. Each is None when it is not given, so that the settings file can speak."""

from typing import Annotated

from typer import Option

from agefm_core import options
from agefm_core.errors import UsageError


def _choice(help: str, default: str) -> object:
    return Option(help=f"{help} [default: {default}]", case_sensitive=False, show_default=False)


_defaults = options.Options()

Pack = Annotated[options.PackName | None, _choice("The set of models.", _defaults.pack)]
Method = Annotated[options.MethodName | None, _choice("How faces are changed.", _defaults.method)]
Strength = Annotated[options.Strength | None, _choice("How much they change.", _defaults.strength)]
OnWeak = Annotated[
    options.OnWeak | None,
    _choice(
        "When a face still matches: leave the photo out, paint the face over, or keep it in DEST/weak.", "withhold"
    ),
]
Format = Annotated[options.OutputFormat | None, _choice("Convert every photo.", "keep each photo's own")]
Target = Annotated[str | None, Option(metavar="PHOTO", help="Move faces toward this person, who has agreed to it.")]
Attributes = Annotated[
    list[str] | None,
    Option("--attribute", metavar="NAME:AMOUNT", help="Guide the change, as in smile:0.5. Repeatable."),
]
Directions = Annotated[str | None, Option(metavar="FILE", help="Further attributes, from `agefm models directions`.")]
Seed = Annotated[int | None, Option(help="Another seed gives other changes. [default: 0]")]
Workers = Annotated[int | None, Option(help="Use at most this many workers. [default: one for each GPU or core]")]
Config = Annotated[str | None, Option(metavar="FILE", help="A TOML settings file. Flags win over it.")]


def parse_attributes(flags: list[str] | None) -> dict[str, float] | None:
    attributes = {}
    for flag in flags or ():
        name, _, amount = flag.partition(":")
        try:
            attributes[name] = float(amount)
        except ValueError:
            raise UsageError(f"--attribute takes a name and a number, as in smile:0.5, and not {flag!r}.") from None
    return attributes or None
