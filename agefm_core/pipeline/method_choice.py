"""Which method the settings and the pack make."""

from dataclasses import replace

from agefm_core.methods import age_plus, paper
from agefm_core.methods.method import Method
from agefm_core.models.packs import pack_for
from agefm_core.models.specs import Protocol
from agefm_core.options import Options
from agefm_core.pipeline.experiment import Experiment


def plain_method_for(options: Options, protocol: Protocol = "aligned") -> Method:
    """Without the step rule, so with the generator wherever the pack has one."""
    if options.method != "age-plus":
        return paper.METHODS[options.method]
    method = age_plus.plain(options.strength, has_generator=pack_for(options).generator is not None)
    # The canvas has to hold all that the recognisers see.
    return method if protocol == "aligned" else replace(method, canvas=replace(method.canvas, alignment="ffhq"))


def method_for(options: Options, experiment: Experiment = Experiment()) -> Method:  # noqa: B008
    pack = pack_for(options)
    rule = replace(pack, roles=experiment.roles(pack.roles)).usable_step_rule
    if rule and options.method == "age-plus" and experiment.protocol == "aligned":
        return age_plus.learned(options.strength, rule, has_attributes=bool(options.attributes))
    return plain_method_for(options, experiment.protocol)
