"""Abstraction, variants, bands as brushes, and `best`."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image

from stylegrid import Stylizer
from stylegrid.render import collage, painter, refining
from stylegrid.render.devices import Budget
from styleops import losses
from tests.helpers import distance, painting, photo, worst
from tests.servers import REPOSITORY

PHOTO, PAINTING = photo(0, (192, 176)), painting(3, (176, 176))


@pytest.fixture(scope="module")
def full():
    return Stylizer(quality="exact", device="cpu")


def contrast(image):
    return np.asarray(image.convert("L")).std()


def stray_share(picture, style):
    """The share of pixels that are far from every colour of the style."""
    ours, theirs = (
        torch.tensor(np.array(x.resize((48, 48), 0))).view(-1, 3) for x in (picture, style)
    )
    return (torch.cdist(ours.float(), theirs.float()).amin(1) > 24).float().mean()


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
def test_abstraction_moves_the_large_shapes_and_alpha_0_is_still_the_photo(method):
    sweep = Stylizer(method).sweep(PHOTO, PAINTING, abstraction=[0, 0.3, 1], alpha=[0, 1])
    at = {(point["abstraction"], point["alpha"]): picture for point, picture in sweep}
    assert worst(at[1, 0], PHOTO) == 0
    single, mild, bold = (at[abstraction, 1].reduce(4) for abstraction in (0, 0.3, 1))
    assert 2 < distance(mild, single) < distance(bold, single)


def test_pictures_keep_to_the_paintings_palette(full):
    single, painted = (full.stylize(PHOTO, PAINTING, abstraction=a) for a in (0, 0.7))
    assert stray_share(painted, PAINTING) <= min(0.02, stray_share(single, PAINTING))


@pytest.mark.parametrize("abstraction", [0, 0.7])
def test_a_grey_style_gives_a_grey_picture(full, abstraction):
    picture = full.stylize(PHOTO, PAINTING.convert("L"), abstraction=abstraction, variant=3)
    assert np.ptp(np.asarray(picture), axis=2).max() <= 2


def test_blends_masks_and_keep_colour_work_with_abstraction(full):
    other, mask = painting(0, (176, 176)), Image.new("L", PHOTO.size)
    alone = full.stylize(PHOTO, PAINTING)
    assert distance(full.stylize(PHOTO, [PAINTING, other], mix=[1, 0]), alone) < 1
    assert distance(full.stylize(PHOTO, [PAINTING, other]), alone) > 8
    mask.paste(255, (0, 0, 96, 176))
    right = (96, 0, 192, 176)
    assert worst(full.stylize(PHOTO, PAINTING, mask=mask).crop(right), PHOTO.crop(right)) == 0
    own, kept = (
        np.asarray(x.convert("YCbCr"))[..., 1:]
        for x in (PHOTO, full.stylize(PHOTO, PAINTING, keep_colour=1))
    )
    assert distance(own, kept) < 3


def test_a_large_picture_is_the_working_one_with_more_detail_tiled_or_not(full, monkeypatch):
    monkeypatch.setattr(painter, "WORKING_SIDE", 208)
    content = photo(0, (624, 624))
    small, large = (full.stylize(content, PAINTING, size=size) for size in (208, None))
    assert distance(large.resize(small.size, Image.Resampling.BICUBIC), small) < 8
    enlarged = small.resize(large.size, Image.Resampling.BICUBIC)
    assert (
        np.abs(np.diff(np.asarray(large, float), axis=0)).mean()
        > 1.2 * np.abs(np.diff(np.asarray(enlarged, float), axis=0)).mean()
    )
    monkeypatch.setattr(full.renderer, "budget", Budget(1, 170**2))
    monkeypatch.setattr(collage, "STRIP_PIXELS", 2**15)
    assert distance(full.stylize(content, PAINTING), large) < 1


@pytest.mark.parametrize("side", [32, 96])
def test_a_thumbnail_keeps_the_photo_as_a_larger_picture_does(full, side):
    content = photo(0, (256, 256))
    small, large = (full.stylize(content, PAINTING, size=size) for size in (side, None))
    assert distance(small.resize((16, 16)), large.resize((16, 16))) < 8


def test_a_masked_region_takes_no_statistics_from_the_rest(full):
    content, mask = photo(0, (1024, 256)), Image.new("L", (1024, 256))
    mask.paste(255, left := (0, 0, 256, 256))
    other = content.copy()
    other.paste(painting(0, (400, 256)), (624, 0))

    def change(**keys):
        return distance(*(full.stylize(x, PAINTING, **keys).crop(left) for x in (content, other)))

    assert change(mask=mask) < min(4, change() / 4)


def test_a_smooth_sky_shows_no_stripes_along_its_bands(full):
    ramp = np.linspace((90, 140, 210), (115, 160, 225), 256).astype(np.uint8)
    sky = Image.fromarray(np.repeat(ramp[:, None], 768, 1))
    picture = full.stylize(sky, REPOSITORY / "jobs/samples/contrasting/hokusai_great_wave.jpg")
    bends = np.diff(np.asarray(picture.convert("L").reduce(4), float), 2, axis=0)
    assert bends.mean(1).std() < 0.4 * bends.std()


def test_a_small_stroke_still_has_many_patches_to_choose_from(full):
    assert len(full.style(PAINTING).patches(0.125, 128).keys) > 1000


def test_a_draft_has_the_full_pictures_shapes(full):
    content, variants = photo(0, (352, 352)), {"variant": [0, 1, 2]}
    drafts, fulls = (
        [picture.reduce(4) for _, picture in stylizer.sweep(content, PAINTING, **variants)]
        for stylizer in (Stylizer(quality="draft"), full)
    )
    for draft, picture in zip(drafts, fulls, strict=True):
        others = (distance(other, picture) for other in drafts if other is not draft)
        assert distance(draft, picture) < min(others) / 2


@pytest.mark.parametrize("abstraction", [0, 0.7])
def test_bands_change_the_brush_and_keep_the_contrast(full, abstraction):
    betas = [{}, {"upper": 0.25}, {"lower": 0}, {"upper": 0, "lower": 0}]
    pictures = [full.stylize(PHOTO, PAINTING, beta=b, abstraction=abstraction) for b in betas]
    assert all(contrast(picture) > 0.7 * contrast(pictures[0]) for picture in pictures)
    assert all(distance(a, b) > 3 for a, b in itertools.combinations(pictures, 2))


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
@pytest.mark.parametrize("abstraction", [0, 0.7])
def test_variants_repeat_differ_and_keep_the_paintings_mean_colour(method, abstraction):
    stylizer = Stylizer(method)
    sweep = stylizer.sweep(PHOTO, PAINTING, variant=[0, 1, 2], abstraction=abstraction)
    pictures = [picture for _, picture in sweep]
    assert stylizer.stylize(PHOTO, PAINTING, variant=2, abstraction=abstraction) == pictures[2]
    assert all(distance(a, b) > 8 for a, b in itertools.combinations(pictures, 2))
    assert all(worst(np.mean(x, (0, 1)), np.mean(PAINTING, (0, 1))) < 12 for x in pictures)


@pytest.fixture
def best(monkeypatch):
    quick = refining.OVER_A_COLLAGE._replace(steps=(8, 13, 2))
    monkeypatch.setattr(refining, "OVER_A_COLLAGE", quick)
    return Stylizer(quality="best", device="cpu")


def style_distance(picture):
    pixels = (torch.tensor(np.array(x)).permute(2, 0, 1)[None] / 255 for x in (picture, PAINTING))
    seen = (painter.narrow_vgg(x.device, x.dtype).taps(x, ["relu3_3"])["relu3_3"] for x in pixels)
    return losses.wasserstein(*(losses.Gaussian(maps.relu().flatten(2)) for maps in seen))


def test_best_comes_nearer_to_the_style_stays_the_same_picture_and_shows_progress(best, full):
    shares = []
    best.renderer.on_progress = shares.append
    (_, none), (_, picture) = best.sweep(PHOTO, PAINTING, alpha=[0, 1])
    start, other = (full.stylize(PHOTO, PAINTING, variant=variant) for variant in (0, 1))
    assert worst(none, PHOTO) == 0 and style_distance(picture) < 0.9 * style_distance(start)
    assert distance(picture.reduce(4), start.reduce(4)) < distance(
        picture.reduce(4), other.reduce(4)
    )
    rising = [share for share in shares if share]
    assert rising == sorted(rising) and len(set(rising)) >= 20


def test_best_honours_betas_blends_and_masks_at_any_size(best):
    content, styles = photo(0, (64, 48)), [PAINTING, painting(0)]
    usual = best.stylize(content, PAINTING)
    assert distance(best.stylize(content, PAINTING, beta={"upper": 0.2}), usual) > 3
    assert (
        distance(best.stylize(content, styles, mix=[1, 0]), usual)
        < distance(best.stylize(content, styles), usual) / 2
    )
    mask = Image.new("L", content.size)
    mask.paste(255, (0, 0, 32, 48))
    masked = best.stylize(content, PAINTING, mask=mask, preview_size=32)
    assert worst(masked.crop((32, 0, 64, 48)), content.crop((32, 0, 64, 48))) == 0
    assert best.stylize(photo(0, (3, 2)), PAINTING).size == (3, 2)


def test_best_works_in_and_after_inference_mode(best):
    painter.narrow_vgg.cache_clear()
    with torch.inference_mode():
        Stylizer(device="cpu").stylize(PHOTO, PAINTING)
        inside = best.stylize(PHOTO, PAINTING, size=48)
    assert inside == best.stylize(PHOTO, PAINTING, size=48)
