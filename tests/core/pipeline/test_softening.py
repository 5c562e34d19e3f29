import numpy as np
import pytest
from PIL import Image, ImageFilter

from agefm_core.faces.detection import Detection
from agefm_core.faces.soften import CELLS, detail, detail_left, softening
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.pipeline import save
from agefm_core.results import DETAIL, MOST_DETAIL_LEFT
from tests.core.pipeline.test_protector import UNREACHABLE, Protector, dlibs_own_descriptors, portrait, protect, saved


def shrunk(size):
    """A face of about this size on a plain ground."""
    ground = Image.new("RGB", (160, 160), (90, 110, 130))
    ground.paste(portrait().resize((size * 230 // 100,) * 2, Image.Resampling.LANCZOS), (20, 20))
    return ground


@pytest.mark.parametrize(
    ("format", "mode"), [("PNG", "RGB"), ("JPEG", "RGB"), ("JPEG", "CMYK"), ("WEBP", "RGB"), ("GIF", "P"), ("PNG", "L")]
)
def test_a_speck_is_softened_without_the_method(model_dir, format, mode):
    result = protect(saved(shrunk(16).convert(mode), format), pack="standard")
    (face,) = result.faces
    assert (result.status, face.status, face.attempts) == ("protected", "softened", 0)
    assert [(score.recogniser, score.passed) for score in face.scores] == [(DETAIL, True)]


def test_softening_removes_the_identity_and_stays_in_place(model_dir):
    source = shrunk(18)
    result = protect(saved(source), pack="standard")
    rows, columns = np.nonzero((decode(result.data).rgb != np.asarray(source)).any(2))
    left, top, right, bottom = result.faces[0].box
    assert left - 5 < columns.min() < columns.max() < right + 5
    assert top - 6 < rows.min() < rows.max() < bottom + 6
    protector = Protector(Options())
    (face,), held_out = protector.finder.find(np.asarray(source)), protector.ensemble.members[-1]
    (large,), judge = protector.finder.find(np.asarray(portrait())), held_out.recogniser
    seen = ((np.asarray(portrait()), large), (np.asarray(source), face), (decode(result.data).rgb, face))
    owner, before, after = judge.embed([judge.crop(*one) for one in seen])
    assert judge.similarity(owner, before) > held_out.threshold > judge.similarity(owner, after)


def test_the_verdict_on_a_softened_face_comes_from_the_saved_bytes(model_dir, monkeypatch):
    source = saved(shrunk(14))
    monkeypatch.setattr(save, "encode_copy", lambda photo, options: encode(decode(source)))
    result = protect(source, pack="standard")
    assert (result.status, result.faces[0].status, result.data) == ("weak", "weak", None)
    assert result.faces[0].scores[0].original_similarity > 0.95


@pytest.mark.parametrize(
    ("image", "statuses"),
    [
        (shrunk(50), ("protected", "softened")),
        (portrait(), ("weak", "weak")),
        (portrait().point(lambda value: value // 4), ("weak", "weak")),
    ],
    ids=["small", "large and clear", "large and dark"],
)
def test_only_a_poor_face_is_softened_when_the_method_fails(image, statuses):
    result = protect(saved(image), thresholds=UNREACHABLE)
    assert (result.status, result.faces[0].status) == statuses
    assert result.faces[0].attempts == (3 if result.faces[0].status == "softened" else 6)


def test_a_blurred_face_is_not_clear_however_large(model_dir):
    files = [(str(sigma), saved(portrait().filter(ImageFilter.GaussianBlur(sigma)))) for sigma in (0, 1, 5)]
    assert [face.is_clear for face in Protector(Options()).align(files).faces] == [True, True, False]


@pytest.mark.parametrize("box", [(75, 50, 165, 165), (-40, -50, 50, 60), (100, 100, 106, 107), (225, 225, 260, 270)])
def test_detail_left_is_the_share_of_the_original_that_shows_through(box):
    rgb, face = np.asarray(portrait()), Detection(np.float32(box), 1, np.zeros((5, 2)), np.zeros((5, 2)))
    top, left, change = softening(rgb, face, CELLS[0])

    def left_after(share):
        copy = rgb.astype(np.float32)
        copy[top : top + change.shape[0], left : left + change.shape[1]] += share * change
        return detail_left(detail(rgb, face), detail(copy, face))

    assert left_after(1) < MOST_DETAIL_LEFT
    if box[0] < 200:  # the last box has no pixel of the photo in its ellipse
        assert [left_after(0), left_after(0.5), left_after(2)] == pytest.approx([1, 0.5, 1], abs=0.2)


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_face_on_the_seam_of_a_panorama_is_protected_whole(format):
    def around(image, shift):
        return Image.fromarray(np.roll(image, shift, axis=1))

    middle = Image.new("RGB", (920, 300), (90, 110, 130))
    middle.paste(portrait(), (345, 35))
    source = saved(around(middle, 460), format)
    result = protect(source)
    (face,) = result.faces
    assert face.status == "protected"
    assert face.box[0] < 0 < face.box[2] or face.box[0] < 920 < face.box[2]
    before, after = decode(source).rgb, decode(result.data).rgb
    assert np.abs(before.astype(int) - after)[:, 150:-150].mean() < 0.5
    old, new = (dlibs_own_descriptors(saved(around(rgb, 460))) for rgb in (before, after))
    assert np.linalg.norm(old - new) > 0.6
