from collections import Counter

import pytest
import torch
from skimage.metrics import structural_similarity

from agefm_core.methods.age_plus import UNIT_ALLOWANCE, age_plus
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import Target
from agefm_core.methods.filters import look_of
from agefm_core.methods.optimiser import run_attempt
from agefm_core.models.specs import RECOGNISERS
from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.targets import NEAREST_DECOYS, Targets
from agefm_core.samples import sample_path

ASTRONAUT = sample_path("astronaut").read_bytes()


def noise(seed):
    return torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(3))
def test_what_a_change_spends_is_its_ssim(seed):
    before = 0.5 + 0.05 * noise(seed)
    after = before + 0.01 * (seed + 1) * noise(seed + 9)
    expected = structural_similarity(before[0, 0].numpy(), after[0, 0].numpy(), data_range=1)
    assert look_of(before, after)[0].item() == pytest.approx(1 - expected, rel=0.03)


def test_a_gathered_change_marks_more_than_a_spread_one_of_the_same_cost():
    before, patch = 0.5 + 0.05 * noise(0), torch.zeros(1, 1, 128, 128)
    patch[..., 48:80, 48:80] = 1
    (gathered_cost, gathered), (spread_cost, spread) = (
        look_of(before, before + size * noise(1)) for size in (0.05 * patch, 0.0135)
    )
    assert gathered_cost <= spread_cost
    assert gathered > 2 * spread


def test_added_contrast_marks_more_than_the_same_contrast_removed():
    smooth, rough = torch.full((1, 1, 128, 128), 0.5), 0.5 + 0.03 * noise(0)
    assert look_of(smooth, rough)[1] > 1.5 * look_of(rough, smooth)[1]


def test_a_sparse_guide_has_half_the_margin_unless_it_guides_alone():
    method = age_plus("balanced", has_generator=True)
    facenet, edgeface, dlib = (RECOGNISERS[name] for name in ("facenet", "edgeface-xs", "dlib"))
    assert method.margins([facenet, edgeface, dlib]) == {"facenet": 0.075, "edgeface-xs": 0.15, "dlib": 0.0375}
    assert method.margins([dlib]) == {"dlib": 0.075}


def test_the_first_attempt_spends_its_allowance_in_few_passes_of_the_dear_networks(model_dir):
    protector = Protector(Options())
    batch, attacker, passes = protector.align([("a.png", ASTRONAUT)]), protector.attacker, Counter()
    for stage in (protector.parse, protector.mask, protector.invert):
        stage(batch)
    networks = {one.name: one.network for one in protector.ensemble.surrogates} | {
        "decoder": attacker.generator._decoder
    }
    hooks = [net.register_forward_hook(lambda *_, name=name: passes.update([name])) for name, net in networks.items()]
    batch = FaceBatch(batch.faces, attacker.device, "aligned", attacker.generator, None, as_light=True)
    image = run_attempt(protector.method, batch, protector.ensemble.surrogates, seed=0)
    for hook in hooks:
        hook.remove()
    assert passes == {"edgeface-xs": 12, "mobilefacenet": 12, "facenet": 4, "dlib": 4, "decoder": 5}
    assert look_of(batch.image, image)[0].item() == pytest.approx(UNIT_ALLOWANCE * batch.tolerance.item(), rel=0.05)


def test_a_decoy_that_a_surrogate_takes_for_the_owner_is_passed_over(model_dir):
    protector = Protector(Options())
    (face,) = protector.align([("a.png", ASTRONAUT)]).faces
    targets = Targets(protector.aligner._pack, protector.ensemble, None)
    targets.candidates.append(Target("twin", face.original))
    chosen = set()
    for face.seed in range(NEAREST_DECOYS):
        chosen.add(targets.choose(face).name)
    assert len(chosen) == NEAREST_DECOYS
    assert "twin" not in chosen
