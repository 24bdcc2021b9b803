"""Abstraction, variants, bands as brushes, and `best`."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image

from stylegrid import Stylizer
from stylegrid.config.axes import Point
from stylegrid.models import networks
from stylegrid.render.compositing import Compositor
from stylegrid.render.devices import Budget
from styleops import losses
from styleops.painting.look import LOOK
from tests.helpers import distance, painting, photo, shorten_best, worst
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


def test_a_large_picture_has_finer_marks_tiled_or_not(full, monkeypatch):
    content, style = photo(0, (900, 900)), full.style(painting(3, (600, 600)))
    small, large = (full.stylize(content, style, size=size) for size in (384, None))
    enlarged = small.resize(large.size, Image.Resampling.BICUBIC)
    assert (
        np.abs(np.diff(np.asarray(large, float), axis=0)).mean()
        > 1.2 * np.abs(np.diff(np.asarray(enlarged, float), axis=0)).mean()
    )
    monkeypatch.setattr(full.renderer, "budget", Budget(1, 400**2))
    assert distance(full.stylize(content, style), large) < 1


def test_a_picture_is_the_same_from_256_px_up(full):
    content, style = photo(0, (700, 600)), full.style(painting(3, (500, 400)))
    draft = Stylizer(quality="draft").stylize(content, style, size=256)
    for size in (384, None):
        picture = full.stylize(content, style, size=size)
        assert (
            distance(*(x.resize((149, 128), Image.Resampling.LANCZOS) for x in (draft, picture)))
            < 7
        )


@pytest.mark.parametrize("method", ["cwft", "projection", "adain"])
def test_a_picture_does_not_depend_on_its_batch(method, monkeypatch):
    stylizer = Stylizer(method, quality="exact", device="cpu")
    monkeypatch.setattr(stylizer.renderer, "budget", Budget(2**20, 2**20))
    photos = [photo(number, (96, 96)) for number in range(3)]
    styles = [stylizer.style(painting(n, (120 + 30 * n, 140))) for n in (0, 1)]
    blends, pixels = (
        [styles[:1], styles[1:], styles[:1]],
        networks.uint8_of(photos).permute(0, 3, 1, 2),
    )
    axes = [
        {"abstraction": 0.3},
        {"abstraction": 0.9, "variant": 2},
        {"abstraction": 0.5, "alpha": 0.6, "stroke": 2},
    ]
    together = stylizer.render(pixels, blends, list(map(stylizer.point, axes)))
    for content, blend, keys, uint8 in zip(photos, blends, axes, together, strict=True):
        assert (
            distance(uint8.permute(1, 2, 0).numpy(), stylizer.stylize(content, blend, **keys)) < 0.5
        )
    grid = {"beta": {"upper": [0.3, 1]}} if method == "cwft" else {"variant": [0, 1]}
    swept = [picture for _, picture in stylizer.sweep(photos[0], styles, **grid)]
    monkeypatch.setattr(stylizer.renderer, "budget", Budget(1, 2**20))
    for picture, (_, alone) in zip(swept, stylizer.sweep(photos[0], styles, **grid), strict=True):
        assert distance(picture, alone) < 0.5


@pytest.mark.parametrize("keys", [{}, {"alpha": 0.5}, {"abstraction": 0.0}], ids=str)
def test_a_print_follows_the_stored_picture_whatever_drew_that(full, keys):
    content, point = (
        photo(0, (480, 440)),
        Point(abstraction=0.3, beta=(1, 1, 1), mix=((1, 1, 1),))._replace(**keys),
    )
    stored = full.stylize(content, PAINTING, size=220, **{"variant": 5, **keys})
    compositor, styles = Compositor(full.renderer, content, None, None), [full.style(PAINTING)]
    followed, fresh = (
        next(compositor.paint(styles, [point], start=start)).resize(
            (60, 55), Image.Resampling.LANCZOS
        )
        for start in (stored, None)
    )
    small = stored.resize((60, 55), Image.Resampling.LANCZOS)
    assert distance(followed, small) < min(3, distance(fresh, small) / 2)


def test_a_face_is_found_and_keeps_its_features_at_any_abstraction(full):
    content, face = photo(0, (384, 384)), (135, 55, 205, 130)

    def likeness(picture, box):
        edges = (
            np.diff(np.asarray(x.crop(box).convert("L").reduce(2), float), axis=0)
            for x in (content, picture)
        )
        return np.corrcoef(*(x.ravel() for x in edges))[0, 1]

    picture = full.stylize(content, painting(0, (384, 384)), abstraction=1, variant=1)
    assert likeness(picture, face) > max(0.75, likeness(picture, (0, 150, 384, 384)) + 0.1)
    assert distance(picture.crop(face), content.crop(face)) > 15


def test_the_methods_give_pictures_of_their_own():
    pictures = [
        Stylizer(method).stylize(photo(0, (384, 384)), painting(3, (384, 384)))
        for method in ("cwft", "projection", "adain")
    ]
    assert min(distance(a, b) for a, b in itertools.combinations(pictures, 2)) > 6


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
    assert (
        len(full.style(PAINTING).patches(0.125, 256, LOOK.collage).keys.starts.unique())
        > 0.75 * LOOK.collage.keys
    )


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
    shorten_best(monkeypatch, (8, 13, 2), side=176)
    return Stylizer(quality="best", device="cpu")


def style_distance(picture, style=PAINTING):
    pixels = (torch.tensor(np.array(x)).permute(2, 0, 1)[None] / 255 for x in (picture, style))
    seen = (
        networks.frozen(networks.narrow_vgg, x.device).taps(x, ["relu3_3"])["relu3_3"]
        for x in pixels
    )
    return losses.wasserstein(*(losses.Gaussian(maps.relu().flatten(2)) for maps in seen))


def test_the_finisher_brings_a_draft_nearer_to_the_painting_and_keeps_its_tones(full, monkeypatch):
    content, style = photo(0, (384, 384)), painting(3, (384, 384))
    finished = full.stylize(content, style)
    monkeypatch.setattr("stylegrid.render.enlarging._finish", lambda uint8, *_: uint8)
    plain = full.stylize(content, style)
    assert style_distance(finished, style) < style_distance(plain, style)
    assert distance(finished.reduce(16), plain.reduce(16)) < 3


def test_best_takes_a_batch_and_a_picture_does_not_depend_on_it(monkeypatch):
    monkeypatch.setattr("stylegrid.render.devices.has_bfloat16", lambda device: False)
    shorten_best(monkeypatch, (1, 2, 1), side=64)
    best, photos = Stylizer(quality="best", device="cpu"), [photo(n, (96, 80)) for n in (0, 1)]
    styles, pixels = [PAINTING, painting(0)], networks.uint8_of(photos).permute(0, 3, 1, 2)

    grid, steps = {"abstraction": [0, 0.8], "variant": [0, 1]}, []
    alone = [picture for _, picture in best.sweep(photos[0], styles, **grid)]
    monkeypatch.setattr(best.renderer, "budget", Budget(2**22, 2**22))
    best.renderer.on_progress = steps.append
    for picture, (_, batched) in zip(alone, best.sweep(photos[0], styles, **grid), strict=True):
        assert distance(picture, batched) < 1
    assert len(list(filter(None, steps))) == 2 * 4

    # A CPU rounds a batch of one differently, and Adam's first steps can magnify that.
    def first_beside(other):
        pair = pixels[[0, other]], [styles[0], styles[other]]
        return best.batch(*pair, per_image=True, abstraction=0.5)[0].numpy()

    assert distance(first_beside(0), first_beside(1)) < 0.1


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


def test_best_honours_betas_blends_and_masks_at_any_size(best, monkeypatch):
    shorten_best(monkeypatch, (8, 13, 2), side=48)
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


def test_best_works_in_and_after_inference_mode(best, monkeypatch):
    shorten_best(monkeypatch, (2, 2, 2), side=32)
    networks._frozen.cache_clear()
    with torch.inference_mode():
        Stylizer(device="cpu").stylize(PHOTO, PAINTING)
        inside = best.stylize(PHOTO, PAINTING, size=48)
    assert inside == best.stylize(PHOTO, PAINTING, size=48)
