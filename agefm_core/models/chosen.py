"""A recogniser's spec as the settings make it."""

import difflib
from dataclasses import replace
from pathlib import Path

from agefm_core.errors import UsageError
from agefm_core.models.choices import RecogniserChoice
from agefm_core.models.specs import ONNX, RECOGNISERS, Channels, RecogniserSpec
from agefm_core.models.weights import WeightFile
from agefm_core.options import Options


def spec_of(name: str, options: Options) -> RecogniserSpec:
    spec, choice = RECOGNISERS.get(name), options.recognisers.get(name)
    if choice and choice != RecogniserChoice(role=choice.role):
        spec = _onnx_spec(name, choice, spec)
    if spec is None:
        raise _unknown(name)
    return replace(spec, calibrated=options.calibrated.get(name), fixed_threshold=options.thresholds.get(name))


def _onnx_spec(name: str, choice: RecogniserChoice, ready: RecogniserSpec | None) -> RecogniserSpec:
    if ready and ready.loader != ONNX:
        raise UsageError(f"{name} is one of agefm's own recognisers, which takes only a role: give yours another name.")
    if choice.file:
        others = (Path(choice.file).name,)
        weights = WeightFile(
            name=f"{name}.onnx", url="", sha256=choice.sha256, licence="your own", other_names=others, path=choice.file
        )
    elif ready:
        weights = replace(ready.weights, sha256=choice.sha256 or ready.weights.sha256)
    else:
        raise _unknown(name)
    # No default: a slightly wrong normalisation weakens a model without any sign.
    if not ready and (missing := [key for key in ("channels", "mean", "std") if getattr(choice, key) is None]):
        raise UsageError(
            f"[recognisers.{name}] must give {' and '.join(missing)}. The model gets (pixel - mean) / std, for pixels "
            'from 0 to 255; InsightFace\'s take channels = "rgb", mean = 127.5 and std = 127.5.'
        )
    spec = ready or RecogniserSpec(name, weights, ONNX)
    bgr = choice.channels == "bgr" if choice.channels else spec.bgr

    def as_rgb(values: Channels) -> Channels:
        red, green, blue = values[::-1] if bgr else values
        return red / 255, green / 255, blue / 255

    return replace(
        spec,
        weights=weights,
        size=choice.size or spec.size,
        alignment=choice.crop or spec.alignment,
        bgr=bgr,
        mean=as_rgb(choice.mean) if choice.mean else spec.mean,
        std=as_rgb(choice.std) if choice.std else spec.std,
    )


def _unknown(name: str) -> UsageError:
    known = ", ".join(difflib.get_close_matches(name, RECOGNISERS) or RECOGNISERS)
    return UsageError(f"There is no recogniser called {name}: choose from {known}, or give it an ONNX `file`.")
