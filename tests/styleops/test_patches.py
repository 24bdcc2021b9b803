import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleops import pixels
from styleops.painting.brush import Brush, tilt
from styleops.painting.look import FINE_MARKS, LOOK
from styleops.painting.matching import BLOCK, Source, nearest, rebuild
from styleops.painting.palette import palette_shift
from styleops.painting.patches import Patches
from styleops.pixels import PIECE, excerpt
from styleops.transforms.cwft import Band
from styleops.transforms.methods import WHOLE
from styleops.transforms.terms import Strengths

seeds, methods = st.integers(0, 99), st.sampled_from(["cwft", "projection", "adain"])
PLAIN = FINE_MARKS._replace(transform=0, boldness=1, noise=0, evenness=0, keys=2048)


def noise(seed, *shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def source_of(*paintings, shares=(1.0,), search=LOOK.collage, method="cwft", visible=None):
    mix = torch.tensor(shares)[None, :, None].expand(1, -1, 2)
    strengths = Strengths(torch.ones(1), torch.ones(1, 2), mix)
    brush = Brush(method, WHOLE, strengths, torch.ones(1, 1, 1, 1), torch.zeros(1).long(), None)
    patches = [Patches.of(painting, search, visible) for painting in paintings]
    gains = [brush.gains(one.keys.components, n) for n, one in enumerate(patches)]
    return Source(patches, gains, brush, search)


@given(seeds, st.integers(1, 3), st.integers(1, 300), st.integers(1, 4))
def test_nearest_finds_the_nearest(seed, batch, queries, blocks):
    asked, known = noise(seed, batch, queries, 9), noise(seed + 100, batch, BLOCK * blocks, 9)
    distances = torch.cdist(asked.double(), known.double())
    found = nearest(asked, known, known.square().sum(2) / -2)
    assert torch.allclose(
        distances.gather(2, found[..., None])[..., 0], distances.amin(2), atol=1e-4
    )


@given(*[st.integers(1, 60)] * 4, methods, st.sampled_from([LOOK.collage, FINE_MARKS]))
def test_a_flat_painting_of_any_size_gives_a_flat_picture_twice_as_large(
    rows, columns, high, wide, method, search
):
    colour = torch.tensor([51, 102, 204]).view(1, 3, 1, 1) / 255
    source = source_of(colour.expand(1, 3, high, wide), search=search, method=method)
    picture = rebuild(colour.expand(1, 3, rows, columns), source)
    assert picture.shape == (1, 3, 2 * rows, 2 * columns)
    assert torch.allclose(picture, colour, atol=1e-4)


def test_a_painting_is_rebuilt_from_itself_with_the_detail_that_its_half_lacks():
    painting = noise(0, 1, 3, 48, 48)
    picture = rebuild(pixels.halve(painting), source_of(painting, search=PLAIN))
    assert (picture - painting)[..., 8:-8, 8:-8].abs().max() < 0.01


def test_a_plain_sky_is_not_one_patch_repeated():
    sky, step = torch.full((1, 3, 48, 48), 0.5), LOOK.collage.patch // 2
    picture = rebuild(sky, source_of(pixels.resize(noise(0, 1, 3, 24, 24), (96, 96))))
    assert (picture[..., step:] - picture[..., :-step]).std() > picture.std() / 2


def test_hidden_parts_and_styles_without_a_share_give_no_patch():
    grey, red = noise(0, 1, 1, 64, 64).expand(1, 3, -1, -1), noise(1, 1, 3, 64, 64)
    photo, visible = noise(2, 1, 1, 30, 30).expand(1, 3, -1, -1), torch.arange(128) < 64
    masked = source_of(torch.cat([grey, red], 3), visible=visible.expand(64, -1))
    for source in (source_of(grey, red, shares=(1.0, 0.0)), masked):
        assert rebuild(photo, source).std(1).max() < 0.01


def test_betas_tilt_the_brush_towards_broad_shapes_or_fine_marks():
    halves = (Band(0, 0.5, True), Band(0.5, 1, True))
    assert [tilt(halves, beta, 0) for beta in ((1, 0), (1, 1), (0.5, 0.5), (0, 1))] == [1, 0, 0, -1]


@given(seeds, st.floats(0.6, 1.6))
def test_a_tone_curve_hardly_changes_the_levelled_lightness(seed, gamma):
    grey = noise(seed, 1, 1, 64, 64).expand(1, 3, -1, -1)
    assert (pixels.level_lightness(grey**gamma) - pixels.level_lightness(grey)).abs().mean() < 0.01


@given(seeds)
def test_colours_move_to_within_the_palettes_range_and_keep_their_order(seed):
    ramp = torch.linspace(0, 1, 64).expand(1, 3, 16, 64)
    palette = (0.3 + 0.4 * noise(seed, 1, 1, 384)) * torch.tensor([1, 0.8, 0.4])[:, None]
    moved = (ramp + palette_shift(ramp, palette, LOOK.palette))[0, :, 0]
    assert (moved >= palette[0].amin(1, True) - 0.03).all()
    assert (moved <= palette[0].amax(1, True) + 0.03).all()
    assert (moved.diff() > -1e-4).all() and moved[0, -1] - moved[0, 0] > 0.25


@pytest.mark.parametrize("side", [300, 3000])
def test_no_single_resize_shrinks_by_more_than_cuda_can(side, monkeypatch):
    interpolate, factors = torch.nn.functional.interpolate, []

    def recorded(maps, size, **options):
        factors.append(maps.shape[3] / size[1])
        return interpolate(maps, size, **options)

    monkeypatch.setattr(pixels.F, "interpolate", recorded)
    small = pixels.resize(torch.linspace(0, 1, side).expand(1, 1, 8, side), (8, 10))
    assert max(factors) < 47
    assert torch.allclose(small[0, 0, 0], torch.linspace(0.05, 0.95, 10), atol=0.02)


def test_an_excerpt_counts_no_hidden_pixel_and_no_seam():
    uint8, visible = torch.zeros(1, 900, 800, 3, dtype=torch.uint8), torch.zeros(90, 80).bool()
    uint8[:, :, 400:480], visible[:, 40:48] = 255, True
    pieces, counted = excerpt(uint8, 1000, visible)
    assert counted.sum() > 10_000 and (pieces[0, counted] == 255).all()
    assert not counted[::PIECE].any() and not counted[:, ::PIECE].any()
