"""Packs: sets of models that work together, and each recogniser's role.

`pack_for(options)` is the way in. `PACKS` and `RECOGNISERS` know nothing of what the settings change or add.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from agefm_core.errors import UsageError
from agefm_core.models import catalogue
from agefm_core.models.chosen import spec_of
from agefm_core.models.specs import GENERATORS, GUARD_PROBES, HAIR_PARSERS, RECOGNISERS, GeneratorSpec, RecogniserSpec
from agefm_core.models.weights import WeightFile
from agefm_core.options import Options, PackName
from agefm_core.results import Role

TEACHERS = ("mobilefacenet", "edgeface-xs", "sface-int8", "facenet")  # of the step rule; the first two guide it
INFLUENCED_THE_RULE = (*TEACHERS, "sface")  # which is the same model as sface-int8


@dataclass(frozen=True)
class Pack:
    name: PackName
    detector: str  # the module under agefm_core.faces whose `load` takes `detector_files`
    detector_files: tuple[WeightFile, ...]
    roles: dict[str, Role]
    hair_parser: WeightFile | None = None
    generator: GeneratorSpec | None = None
    decoy_sheets: tuple[WeightFile, ...] = ()
    step_rule: WeightFile | None = None
    guard: WeightFile | None = None
    chosen: dict[str, RecogniserSpec] = field(default_factory=dict)  # specs as the settings have made them

    @property
    def recognisers(self) -> dict[str, RecogniserSpec]:
        """In the order of `roles`. Each one's `threshold` has the settings' value where they give one."""
        return {name: self.chosen.get(name) or RECOGNISERS[name] for name in self.roles}

    @property
    def surrogates(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "surrogate"]

    @property
    def usable_step_rule(self) -> WeightFile | None:
        """None if one of its teachers is held out, which must have no influence, through training either."""
        return None if any(self.roles.get(name) == "held_out" for name in INFLUENCED_THE_RULE) else self.step_rule

    @property
    def purifier(self) -> GeneratorSpec | None:
        """The generator, if it is an autoencoder of any picture and not only of FFHQ crops."""
        return None if self.generator and self.generator.ffhq_size else self.generator

    @property
    def working_bytes(self) -> int:
        return self.generator.working_bytes if self.generator else 0

    @property
    def files(self) -> tuple[WeightFile, ...]:
        recognisers = (spec.weights for spec in self.recognisers.values())
        parser = (self.hair_parser,) if self.hair_parser else ()
        generator = self.generator.files if self.generator else ()
        own = filter(None, (self.step_rule, self.guard))
        probes = (RECOGNISERS[name].weights for name in GUARD_PROBES if self.guard and name not in self.roles)
        return (*self.detector_files, *parser, *generator, *recognisers, *probes, *self.decoy_sheets, *own)


PACKS: dict[PackName, Pack] = {
    "standard": Pack(
        "standard",
        "detector_pair",
        (catalogue.YUNET, catalogue.CENTERFACE, catalogue.DLIB_5_POINTS),
        {
            "mobilefacenet": "surrogate",
            "edgeface-xs": "surrogate",
            "edgeface-xxs": "held_out",
            "dlib": "held_out",
        },
        catalogue.HAIR,
        GENERATORS["taef2"],
        (catalogue.DECOY_SHEET_4X8, catalogue.DECOY_SHEET_3X6, *catalogue.VARIED_DECOY_SHEETS),
        step_rule=catalogue.STEP_RULE,
        guard=catalogue.GUARD,
    ),
    "builtin": Pack(
        "builtin", "dlib_faces", (catalogue.DLIB_5_POINTS, catalogue.DLIB_68_POINTS), {"dlib": "surrogate"}
    ),
}
_PLAIN = replace(PACKS["standard"], step_rule=None, guard=None)
PACKS["commercial"] = replace(_PLAIN, name="commercial", roles={"sface-int8": "surrogate", "dlib": "surrogate"})
PACKS["paper"] = replace(
    _PLAIN,
    name="paper",
    roles={"irse50": "surrogate", "ir152": "surrogate", "facenet-vggface2": "surrogate", "mobileface": "held_out"},
    hair_parser=catalogue.BISENET,
    generator=GENERATORS["hfgi"],
)


def pack_for(options: Options) -> Pack:
    """The named pack with the settings' changes. Reads no model file."""
    pack = PACKS[options.pack]
    asked = pack.roles | {name: choice.role for name, choice in options.recognisers.items()}
    specs = {name: spec_of(name, options) for name in asked}
    roles: dict[str, Role] = {name: role for name, role in asked.items() if role != "off"}
    if "surrogate" not in roles.values():  # surrogates judge too, so this also refuses a pack without a judge
        raise UsageError("The settings leave no surrogate, so nothing could guide or judge a change: make one.")
    return replace(
        pack,
        roles=roles,
        chosen=specs,
        hair_parser=HAIR_PARSERS[options.hair_parser] if options.hair_parser else pack.hair_parser,
        generator=GENERATORS[options.generator] if options.generator else pack.generator,
    )


def files_for(options: Options) -> tuple[WeightFile, ...]:
    """Every model file of a run, the user's own included. `locate` finds each by name or hash in a model folder."""
    return pack_for(options).files


def by_content(options: Options) -> dict[str, Any]:
    """The options for a resume key, in place of `model_dump()`: a user's model counts by its hash, not its path."""
    return options.model_dump(exclude={"recognisers": {"__all__": {"file"}}})
