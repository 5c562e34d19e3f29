import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from agefm_core.metrics.look import psnr, ssim

CROP = data.astronaut()[64:176, 170:282]


def test_identical_crops_score_the_maximum():
    assert (psnr(CROP, CROP), ssim(CROP, CROP)) == (100, 1)


def test_psnr_does_not_wrap_around():
    assert psnr(np.zeros_like(CROP), np.full_like(CROP, 255)) == 0
    assert psnr(CROP, CROP[::-1]) == pytest.approx(peak_signal_noise_ratio(CROP, CROP[::-1]))


def test_ssim_of_flat_crops_is_the_luminance_term():
    c = (0.01 * 255) ** 2
    expected = (2 * 100 * 150 + c) / (100**2 + 150**2 + c)
    assert ssim(np.full_like(CROP, 100), np.full_like(CROP, 150)) == pytest.approx(expected)


@pytest.mark.parametrize("measure", [psnr, ssim])
@pytest.mark.parametrize("other", [CROP / 255, CROP[:1]])
def test_another_scale_or_size_is_refused(measure, other):
    with pytest.raises(ValueError, match="uint8 crops of one size"):
        measure(CROP, other)
