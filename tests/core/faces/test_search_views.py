import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from agefm_core.faces.views import GRAIN, TILE, Pyramid, View

quick = settings(derandomize=True, deadline=None, max_examples=60)
turns = st.floats(0, 2 * np.pi).map(lambda angle: np.exp(1j * angle))
shares = st.floats(0, 1)


@quick
@given(st.integers(12, 20000), st.integers(12, 10000), st.floats(1, 30), turns, shares, shares)
def test_every_spot_is_well_inside_a_tile_of_bounded_size(width, height, scale, turn, across, down):
    photo = Pyramid(np.broadcast_to(np.uint8(0), (height, width, 3)))
    tiles = list(photo.tiles(scale * turn, 64))
    assert all(side <= TILE and side % GRAIN == 0 for tile in tiles for side in (tile.width, tile.height))
    spot = complex(across * (width - 1), down * (height - 1))
    to_edge = min(spot.real, spot.imag, width - 1 - spot.real, height - 1 - spot.imag) / scale

    def depth(tile):
        at = (spot - tile.origin) / tile.step
        return min(at.real, at.imag, tile.width - 1 - at.real, tile.height - 1 - at.imag)

    assert max(map(depth, tiles)) >= min(32, to_edge) - 2


@quick
@given(st.floats(0.3, 8), turns, st.integers(100, 300), st.integers(100, 200))
def test_a_view_shows_a_spot_where_its_map_says(scale, turn, x, y):
    rows, columns = np.ogrid[:301, :403]
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * (3 * scale + 1) ** 2))
    view = View.around(complex(x, y) + 3 * scale, scale * turn, 64)
    seen = Pyramid(np.dstack([spot.astype(np.uint8)] * 3)).render(view)[..., 0]
    rows, columns = np.mgrid[:64, :64]
    assert abs(view.origin + view.step * np.average(columns + 1j * rows, weights=seen) - complex(x, y)) < 0.1 * scale


def test_the_far_end_of_a_very_wide_photo_and_beyond():
    rgb = np.zeros((40, 70000, 3), np.uint8)
    rgb[:, -32:] = 200
    photo = Pyramid(rgb)
    assert (photo.render(View(70000 - 32, 1, 32, 32)) == 200).all()
    assert not photo.render(View(80000, 1, 32, 32)).any()
