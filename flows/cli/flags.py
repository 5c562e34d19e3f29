"""Flags that commands share. Each is None when it is not given, so that the settings file can speak."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from agefm.schemas.settings import Settings
from agefm_core import options
from agefm_core.errors import UsageError


def _choice(help: str, default: str) -> object:
    return Option(help=f"{help} [default: {default}]", case_sensitive=False, show_default=False)


S = TypeVar("S", bound=Settings)
_defaults = options.Options()

Dataset = Annotated[str, Argument(metavar="DATASET", help="A folder with one subfolder of photos for each person.")]
Result = Annotated[str, Argument(metavar="DEST", help="A result of `agefm protect`: a folder or s3://bucket/prefix.")]
Pack = Annotated[options.PackName | None, _choice("The set of models.", _defaults.pack)]
Method = Annotated[options.MethodName | None, _choice("How faces are changed.", _defaults.method)]
Strength = Annotated[options.Strength | None, _choice("How much they change.", _defaults.strength)]
CoverStyle = Annotated[options.CoverStyle | None, _choice("How a covered face looks.", _defaults.cover_style)]
OnWeak = Annotated[
    options.OnWeak | None,
    _choice(
        "When a face still matches: leave the photo out, paint the face over, or keep it in DEST/weak.", "withhold"
    ),
]
Format = Annotated[
    options.FormatChoice | None,
    _choice("Convert every photo, or with web only those that browsers cannot show.", "keep each photo's own"),
]
Target = Annotated[str | None, Option(metavar="PHOTO", help="Move faces toward this person, who has agreed to it.")]
Attributes = Annotated[
    list[str] | None,
    Option("--attribute", metavar="NAME:AMOUNT", help="Guide the change, as in smile:0.5. Repeatable."),
]
Directions = Annotated[str | None, Option(metavar="FILE", help="Further attributes, from `agefm models directions`.")]
Seed = Annotated[int | None, Option(help="Another seed gives other changes. [default: 0]")]
Workers = Annotated[int | None, Option(help="Use at most this many workers. [default: one for each GPU or core]")]
Config = Annotated[str | None, Option(metavar="FILE", help="A TOML settings file. Flags win over it.")]

Facepp = Annotated[bool | None, Option(help="Upload crops of the protected faces and their target to Face++.")]
FaceppOriginals = Annotated[bool | None, Option(help="Upload crops of the unprotected faces too, to compare with.")]
FaceppUrl = Annotated[str | None, Option(metavar="URL", help="Your region's Compare API. [default: FACEPP_URL]")]
FaceppRate = Annotated[float | None, Option(metavar="N", help="Face++ calls a second. [default: 1]")]
FaceppMaxCalls = Annotated[int | None, Option(metavar="N", help="At most this many in one run. [default: 1000]")]


def settings_from(kind: type[S], arguments: Mapping[str, Any], **others: Any) -> S:
    """Takes a command's `locals()`, in which each flag is named after its setting. `others` are the exceptions."""
    named = {name: value for name, value in arguments.items() if name in kind.names() and value != []}
    return kind.load(arguments["config"], **named | others)


def parse_attributes(flags: list[str] | None) -> dict[str, float] | None:
    attributes = {}
    for flag in flags or ():
        name, _, amount = flag.partition(":")
        try:
            attributes[name] = float(amount)
        except ValueError:
            raise UsageError(f"--attribute takes a name and a number, as in smile:0.5, and not {flag!r}.") from None
    return attributes or None
