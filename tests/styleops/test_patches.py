import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from styleops.painting import patches
from styleops.pixels import levelled
from styleops.transforms import cwft


def noise(seed, *shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def source_of(*paintings, shares=(1,)):
    own = [patches.Patches.of(painting) for painting in paintings]
    first = own[0].components
    return patches.Source(own, shares, cwft.colouring(first, torch.ones_like(first.scales)))


@given(st.integers(0, 99), st.integers(1, 300), st.integers(1, 300))
def test_nearest_finds_the_nearest(seed, queries, keys):
    asked, known = noise(seed, queries, 9), noise(seed + 100, keys, 9)
    distances = torch.cdist(asked.double(), known.double())
    found = distances[torch.arange(queries), patches.nearest(asked, known)]
    assert torch.allclose(found, distances.amin(1), atol=1e-4)


def test_an_area_that_is_used_often_makes_way():
    keys = noise(0, 256, 9) - 0.5
    queries, areas = keys[:1].expand(256, -1), torch.arange(256)
    assert len(patches.nearest(queries, keys).unique()) == 1
    assert len(patches.nearest(queries, keys, areas).unique()) >= 4


@given(*[st.integers(1, 60)] * 4)
def test_a_flat_painting_of_any_size_gives_a_flat_picture_twice_as_large(rows, columns, high, wide):
    colour = torch.tensor([51, 102, 204]).view(1, 3, 1, 1) / 255
    picture = patches.rebuilt(
        colour.expand(1, 3, rows, columns), source_of(colour.expand(1, 3, high, wide))
    )
    assert picture.shape == (1, 3, 2 * rows, 2 * columns)
    assert torch.allclose(picture, colour, atol=1e-4)


def test_a_painting_is_rebuilt_from_itself_with_the_detail_that_its_half_lacks():
    painting = noise(0, 1, 3, 72, 72)
    picture = patches.rebuilt(
        F.avg_pool2d(painting, 2), source_of(painting)._replace(colouring=None)
    )
    assert (picture - painting)[..., 12:-12, 12:-12].abs().max() < 0.01


def test_hidden_parts_and_styles_without_a_share_give_no_patch():
    grey, red = noise(0, 1, 1, 64, 64).expand(1, 3, -1, -1), noise(1, 1, 3, 64, 64)
    photo, visible = noise(2, 1, 1, 30, 30).expand(1, 3, -1, -1), torch.arange(128) < 64
    masked = patches.Patches.of(torch.cat([grey, red], 3), visible.expand(64, -1))
    for source in (source_of(grey, red, shares=(1, 0)), patches.Source([masked], [1], None)):
        assert patches.rebuilt(photo, source).std(1).max() < 0.01


@given(st.integers(0, 99), st.floats(0.6, 1.6))
def test_a_tone_curve_hardly_changes_the_levelled_lightness(seed, gamma):
    grey = noise(seed, 1, 1, 64, 64).expand(1, 3, -1, -1)
    assert (levelled(grey**gamma) - levelled(grey)).abs().mean() < 0.01
