"""The Face++ flags of `protect` and `evaluate`. Each is named after its setting, and is None when it is not given."""

from typing import Annotated

from typer import Option

Facepp = Annotated[bool | None, Option(help="Upload crops of the protected faces and their target to Face++.")]
FaceppOriginals = Annotated[bool | None, Option(help="Upload crops of the unprotected faces too, to compare with.")]
FaceppUrl = Annotated[str | None, Option(metavar="URL", help="Your region's Compare API. [default: FACEPP_URL]")]
FaceppRate = Annotated[float | None, Option(metavar="N", help="Face++ calls a second. [default: 1]")]
FaceppMaxCalls = Annotated[int | None, Option(metavar="N", help="At most this many in one run. [default: 1000]")]
