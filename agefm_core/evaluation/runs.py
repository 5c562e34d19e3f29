"""The runs of an evaluation: each is one set of files to measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agefm_core.errors import UsageError
from agefm_core.models.packs import pack_for
from agefm_core.models.specs import Protocol
from agefm_core.options import MethodName, Options, Strength
from agefm_core.pipeline.experiment import Experiment
from agefm_core.results import Role

CLEAN, IMAGES = "clean", "images"


@dataclass(frozen=True, eq=False)
class EvaluationRun:
    method: MethodName | Literal["clean", "images"]
    options: Options
    experiment: Experiment
    roles: dict[str, Role]

    @property
    def protects(self) -> bool:
        return self.method not in (CLEAN, IMAGES)

    @property
    def strength(self) -> Strength | None:
        return self.options.strength if self.method == "age-plus" else None

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.method, self.strength)))

    @property
    def name(self) -> str:
        held_out = self.experiment.held_out
        return self.label.replace(" ", "-") + (f"-without-{held_out}" if held_out else "")

    @property
    def unseen(self) -> list[str]:
        """The recognisers that gave no gradients. Only they get the costly measures."""
        return [name for name, role in self.roles.items() if role != "surrogate"]


def plan_runs(
    options: Options,
    methods: Sequence[MethodName] = (),
    strengths: Sequence[Strength] = (),
    hold_out: Sequence[str] = (),
    protocol: Protocol = "aligned",
    images: bool = False,
) -> list[EvaluationRun]:
    """The clean photos first, then each method at each strength without each recogniser, then another tool's files."""
    roles = pack_for(options).roles
    methods = methods or (() if images else (options.method,))
    if unknown := [name for name in hold_out if name not in roles]:
        raise UsageError(f"The {options.pack} pack has no recogniser {unknown[0]}, only {', '.join(roles)}.")
    if methods and hold_out and len(roles) == 1:
        raise UsageError(f"The {options.pack} pack has one recogniser, so none can be left out.")
    if strengths and "age-plus" not in methods:
        raise UsageError("Only age-plus has strengths: add --method age-plus.")
    if options.attributes and not any(method.startswith("age") for method in methods):
        raise UsageError("Attributes need the generator, which none of these methods uses.")

    # The pack's own held-out recogniser comes first, and its run is the same one however it is asked for.
    left_out = dict.fromkeys([None if roles[name] == "held_out" else name for name in hold_out] or [None])
    runs = []
    for method in dict.fromkeys(methods):
        unguided: dict[str, object] = {} if method.startswith("age") else {"attributes": {}, "directions": None}
        for strength in dict.fromkeys(strengths or [options.strength]) if method == "age-plus" else ["balanced"]:
            chosen = {"method": method, "strength": strength, "on_weak": "keep", "keep_faceless": False} | unguided
            for name in sorted(left_out, key=bool):
                experiment = Experiment(protocol, name, central_face_only=method != "age-plus")
                runs.append(
                    EvaluationRun(method, options.model_copy(update=chosen), experiment, experiment.roles(roles))
                )

    def untouched(method: Literal["clean", "images"], names: Sequence[str]) -> EvaluationRun:
        return EvaluationRun(method, options, Experiment(protocol), dict.fromkeys(names, "held_out"))

    if images:
        runs.append(untouched("images", hold_out or [n for n in roles if roles[n] == "held_out"] or list(roles)))
    return [untouched("clean", [n for n in roles if any(n in run.unseen for run in runs)]), *runs]
