"""Where Face++ is and its keys, which come from the environment or a Prefect Secret block and go nowhere else."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import SecretStr

from agefm.schemas.facepp import checked_url
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from agefm_core.models.packs import pack_for

_VARIABLES = {"api_key": "FACEPP_API_KEY", "api_secret": "FACEPP_API_SECRET"}


class Account(NamedTuple):
    url: str
    keys: Mapping[str, SecretStr]  # by form field


def check_facepp(settings: Settings) -> Account | None:
    """None unless the settings ask for Face++. It calls nothing but the user's Prefect server."""
    if not settings.facepp:
        if settings.facepp_originals:
            raise UsageError("--facepp-originals adds to --facepp: give both.")
        return None
    if not (settings.target or pack_for(settings.options).decoy_sheets or settings.facepp_originals):
        raise UsageError(
            f"Face++ has nothing to compare with, as the {settings.pack} pack has no decoys: "
            "give --target, or --facepp-originals."
        )
    if not (url := settings.facepp_url or os.environ.get("FACEPP_URL")):
        raise UsageError(
            "--facepp needs the Compare API of your keys' region in FACEPP_URL or --facepp-url: "
            "https://api-us.faceplusplus.com/facepp/v3/compare, or the same with api-cn."
        )
    block = settings.facepp_secret_block
    return Account(checked_url(url), _from_block(block) if block else _from_environment())


def _from_environment() -> dict[str, SecretStr]:
    keys = {field: SecretStr(os.environ.get(variable, "").strip()) for field, variable in _VARIABLES.items()}
    if missing := [_VARIABLES[field] for field, key in keys.items() if not key]:
        raise UsageError(f"--facepp needs {' and '.join(missing)} in the environment, or facepp_secret_block.")
    return keys


def _from_block(name: str) -> dict[str, SecretStr]:
    import httpx
    from prefect import settings
    from prefect.blocks.system import Secret

    if not settings.PREFECT_API_URL.value():  # Prefect would start a server of its own, which holds no blocks
        raise UsageError("facepp_secret_block needs the Prefect server that holds it: set PREFECT_API_URL.")
    try:
        block: Secret = Secret.load(name, _sync=True)  # type: ignore[assignment, call-arg]
    except (ValueError, RuntimeError, httpx.HTTPError) as error:
        raise UsageError(f"Prefect gave no Secret block called {name} ({type(error).__name__}).") from None
    held = value if isinstance(value := block.get(), dict) else {}
    if not all(isinstance(held.get(field), str) and held[field].strip() for field in _VARIABLES):
        raise UsageError(f'The Secret block {name} must hold JSON: {{"api_key": "…", "api_secret": "…"}}.')
    return {field: SecretStr(held[field].strip()) for field in _VARIABLES}
