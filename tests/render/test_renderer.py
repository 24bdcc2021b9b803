import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from stylegrid import Stylizer
from stylegrid.bench.plain import Plain
from stylegrid.errors import Refused
from stylegrid.io.textures import psnr
from stylegrid.models import editions, networks
from stylegrid.models import files as models
from stylegrid.render import cache, renderer
from stylegrid.render.devices import Budget, Precision
from stylegrid.render.inputs import inside_border
from tests.helpers import distance, file_of, painting, photo, worst

METHODS = ["cwft", "projection", "adain"]
PHOTO, PAINTING = photo(0, (128, 96)), painting(0, (96, 96))


class SinglePass(Stylizer):
    def _points(self, axes, styles, defaults):
        return super()._points(axes, styles, {})


@pytest.fixture(
    scope="module", params=[*METHODS, "cwft edition 1", "cwft paper", "projection paper"]
)
def each(request):
    method, _, kind = request.param.partition(" ")
    keys = {"": {}, "edition 1": {"edition": 1}, "paper": {"model": "paper"}}[kind]
    return SinglePass(method, quality="exact", device="cpu", **keys)


@pytest.fixture(scope="module")
def stylizer():
    return SinglePass(quality="exact", style_size=96)


def plain_for(method):
    return Plain(
        models.with_encoder(models.read_model(editions.paper(method))),
        method,
        torch.device("cpu"),
    )


def test_a_grid_gives_the_plain_loops_pictures():
    plain, stylizer = plain_for("cwft"), Stylizer(quality="exact", model="paper")
    pictures = list(
        stylizer.sweep(PHOTO, PAINTING, alpha=[0.5, 1], beta={"upper": [0.3, 1], "lower": [0, 1]})
    )
    assert len(pictures) == 8
    for point, picture in pictures:
        beta = torch.tensor([point["beta"]["upper"], point["beta"]["lower"]]).repeat_interleave(128)
        assert worst(picture, plain(PHOTO, PAINTING, point["alpha"], beta)) <= 1


@pytest.mark.parametrize("method", ["projection", "adain"])
def test_the_other_methods_give_the_plain_loops_pictures(method):
    picture = Stylizer(method, quality="exact", model="paper").stylize(PHOTO, PAINTING, alpha=0.8)
    assert psnr(picture, plain_for(method)(PHOTO, PAINTING, 0.8)) > 45


@pytest.mark.parametrize("size", [(3, 2), (1, 1), (37, 101)])
def test_a_picture_has_exactly_its_contents_size(each, size):
    assert each.stylize(photo(0, size), painting(0, size)).size == size


def test_alpha_0_is_the_photo_and_alpha_1_is_not(each):
    (_, none), (_, full) = each.sweep(PHOTO, PAINTING, alpha=[0, 1])
    if each.config.model == "paper":  # it decodes the content's features, whatever the style
        assert distance(none, PHOTO) < distance(full, PHOTO) / 1.5
        assert worst(none, each.stylize(PHOTO, painting(1), alpha=0)) <= 1
    else:
        assert worst(none, PHOTO) == 0
    assert distance(full, PHOTO) > 15


def test_a_flat_colour_stays_flat_with_no_frame_stripes_or_ramp(each):
    picture = np.asarray(each.stylize(Image.new("RGB", (90, 70), "skyblue"), PAINTING))
    assert worst(picture, picture[35, 45]) <= 1


def test_a_blend_at_either_end_is_that_style_alone(each):
    styles = [PAINTING, painting(1)]
    ends = each.sweep(PHOTO, styles, mix=[[1, 0], [0, 1]])
    for style, (_, picture) in zip(styles, ends, strict=True):
        assert worst(picture, each.stylize(PHOTO, style)) <= 1


def test_components_in_no_band_stay_at_full_strength(stylizer):
    partial = SinglePass(quality="exact", bands={"middle": [4, 20]})
    whole = SinglePass(quality="exact", bands={"a": [0, 4], "middle": [4, 20], "z": [20, 64]})
    picture = partial.stylize(PHOTO, PAINTING, beta={"middle": 0.2})
    assert worst(picture, whole.stylize(PHOTO, PAINTING, beta={"middle": 0.2})) <= 1
    assert distance(picture, stylizer.stylize(PHOTO, PAINTING)) > 2


@pytest.mark.parametrize("kept_bytes", [0, 2**30])
def test_tiles_leave_no_seams(each, monkeypatch, kept_bytes):
    monkeypatch.setattr(models, "MAX_SAMPLE_VALUES", 2**18)
    monkeypatch.setattr(renderer, "MAX_KEPT_FEATURE_BYTES", kept_bytes)
    content, style = photo(0, (301, 283)), each.style(PAINTING)
    whole = each.stylize(content, style)
    monkeypatch.setattr(each.renderer, "budget", Budget(1, 280**2))
    assert len(each.renderer.encode(networks.uint8_of([content])).tiles) >= 4
    assert worst(each.stylize(content, style), whole) <= 1


def test_a_batch_of_contents_gives_each_its_own_picture(each):
    photos = [photo(number) for number in range(3)]
    batch = each.batch(networks.uint8_of(photos).permute(0, 3, 1, 2), PAINTING, alpha=0.7)
    for content, uint8 in zip(photos, batch, strict=True):
        assert (
            worst(uint8.permute(1, 2, 0).numpy(), each.stylize(content, PAINTING, alpha=0.7)) <= 1
        )


def test_a_callers_autocast_leaves_a_batch_as_it_is(stylizer):
    pixels = networks.uint8_of([PHOTO]).permute(0, 3, 1, 2)
    with torch.autocast(stylizer.renderer.device.type):
        inside = stylizer.batch(pixels, PAINTING)
    assert torch.equal(inside, stylizer.batch(pixels, PAINTING))


def test_a_sweep_ignores_a_callers_autocast_and_leaves_it_on(stylizer):
    device, axes = stylizer.renderer.device.type, {"alpha": [0.5, 1]}
    outside = [picture for _, picture in stylizer.sweep(PHOTO, PAINTING, **axes)]
    with torch.autocast(device):
        for (_, inside), expected in zip(
            stylizer.sweep(PHOTO, PAINTING, **axes), outside, strict=True
        ):
            assert inside == expected
            assert torch.is_autocast_enabled(device)


def hard_contents():
    """Smooth and flat pictures suffer most from rounding."""
    sky, logo = Image.new("RGB", (96, 96), "steelblue"), Image.new("RGB", (96, 96), "white")
    sky.paste("skyblue", mask=Image.linear_gradient("L").resize(sky.size))
    logo.paste("red", (20, 20, 50, 40))
    return [photo(0, (64, 64)), sky, logo]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, None], ids=str)
def test_each_faster_arithmetic_stays_within_40_db(each, monkeypatch, dtype):
    """With no dtype, it is the default on this machine's best device."""
    if dtype:
        monkeypatch.setattr(Precision, "fastest", lambda *_: Precision(torch.float32, dtype))
    fast, style = (
        SinglePass(
            each.config.method,
            device=dtype and "cpu",
            edition=each.config.edition,
            model=each.config.model,
        ),
        painting(0, (48, 48)),
    )
    for content in hard_contents():
        assert psnr(fast.stylize(content, style), each.stylize(content, style)) > 40


@pytest.mark.parametrize(
    ("features", "expected"),
    [({"avx512_vnni", "avx512_bf16"}, "bfloat16"), ({"avx2"}, "float32")],
)
def test_a_cpu_gets_the_arithmetic_that_it_has_instructions_for(monkeypatch, features, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    assert str(Precision.fastest("full", torch.device("cpu"))) == expected
    assert str(Precision.fastest("exact", torch.device("cpu"))) == "float32"


@pytest.mark.parametrize("method", METHODS)
def test_each_full_picture_is_nearest_to_its_own_draft(method):
    content, styles = photo(1, (160, 128)), [painting(n, (128, 128)) for n in (0, 3)]
    grid = {"alpha": [0.6, 1], "variant": [0, 1]}
    drafts, fulls = (
        [picture for style in styles for _, picture in stylizer.sweep(content, style, **grid)]
        for stylizer in (SinglePass(method, quality=quality) for quality in ("draft", "exact"))
    )
    for draft, full in zip(drafts, fulls, strict=True):
        assert distance(draft, full) < distance(content, full)
        # Single strokes may fall elsewhere, so they are averaged out.
        assert min(drafts, key=lambda other: distance(full.reduce(8), other.reduce(8))) is draft


def test_invisible_pixels_change_nothing_and_stay_invisible(stylizer):
    opacity = Image.new("L", PHOTO.size)
    opacity.paste(255, (0, 0, 64, 96))
    one, other = PHOTO.copy(), PHOTO.copy()
    other.paste("lime", (64, 0, 128, 96))
    for image in (one, other):
        image.putalpha(opacity)
    picture = stylizer.stylize(one, PAINTING)
    assert (
        worst(picture, stylizer.stylize(other, PAINTING))
        == worst(picture.getchannel("A"), opacity)
        == 0
    )
    assert worst(stylizer.stylize(PHOTO, one), stylizer.stylize(PHOTO, other)) == 0


def test_a_mask_limits_the_style_or_gives_two_regions_two_styles(stylizer):
    mask, left, right = Image.new("L", PHOTO.size), (0, 0, 64, 96), (64, 0, 128, 96)
    mask.paste(255, left)
    limited = stylizer.stylize(PHOTO, PAINTING, mask=mask)
    assert worst(limited.crop(right), PHOTO.crop(right)) == 0
    assert distance(limited.crop(left), PHOTO.crop(left)) > 15
    both = stylizer.stylize(PHOTO, PAINTING, mask=mask, outside=painting(1))
    assert worst(both.crop(left), limited.crop(left)) == 0
    assert distance(both.crop(right), PHOTO.crop(right)) > 15


def test_keep_colour_keeps_the_contents_colours_and_stroke_changes_the_picture(stylizer):
    def chroma(image):
        return np.asarray(image.convert("YCbCr"))[..., 1:]

    (_, usual), (_, kept) = stylizer.sweep(PHOTO, PAINTING, keep_colour=[0, 1])
    assert distance(chroma(kept), chroma(PHOTO)) < distance(chroma(usual), chroma(PHOTO)) / 5
    assert distance(stylizer.stylize(PHOTO, PAINTING, stroke=2), usual) > 2


def test_a_large_picture_can_look_like_its_preview(stylizer):
    content = photo(0, (288, 288))
    preview = stylizer.stylize(content, PAINTING, size=96)
    matched, unmatched = (
        stylizer.stylize(content, PAINTING, preview_size=size).resize(
            preview.size, Image.Resampling.LANCZOS
        )
        for size in (96, None)
    )
    assert distance(matched, preview) < distance(unmatched, preview) / 3


@pytest.mark.parametrize("abstraction", [0, 1])
def test_a_picture_that_is_not_finite_is_never_given_out(abstraction):
    broken = Stylizer(device="cpu")
    broken.renderer.decoder.entry.weight.fill_(float("nan"))
    with pytest.raises(FloatingPointError):
        broken.stylize(PHOTO, PAINTING, abstraction=abstraction)


@pytest.mark.parametrize("colour", ["black", "red", (12, 200, 7), "white"], ids=str)
@pytest.mark.parametrize("side", [96, 224, 256])
def test_a_flat_colour_is_a_content_and_a_style_like_any_other(each, colour, side):
    flat = Image.new("RGB", (side, side), colour)
    sample = torch.ones(1, each.renderer.card.channels, side) * torch.rand(1, 1, 1)
    assert each.renderer.method.describe(sample) is not None
    if each.renderer.card.standalone:
        assert each.stylize(flat, PAINTING).size == flat.size
        assert distance(each.stylize(PHOTO, flat), flat.resize(PHOTO.size)) < 8


@pytest.mark.parametrize("abstraction", [0, 0.7])
@pytest.mark.parametrize(
    ("colour", "bars"), [("white", (24, 16, 24, 16)), ("black", (0, 20, 0, 20))]
)
def test_a_border_stays_and_the_photo_in_it_looks_as_it_does_alone(
    stylizer, colour, bars, abstraction
):
    framed = ImageOps.expand(PHOTO, bars, colour)
    alone = stylizer.stylize(PHOTO, PAINTING, abstraction=abstraction)
    picture = stylizer.stylize(framed, PAINTING, abstraction=abstraction)
    assert worst(picture, ImageOps.expand(alone, bars, colour)) == 0


def test_a_plain_sky_is_no_border():
    skyline = photo(3, (128, 96))
    skyline.paste("white", (0, 0, 128, 30))
    assert inside_border(skyline) is None


def test_a_smooth_sky_gets_no_stripes(stylizer):
    ramp = np.linspace((90, 140, 210), (120, 170, 230), 192).round().astype(np.uint8)
    sky = Image.fromarray(ramp[:, None].repeat(96, 1))
    lightness = np.asarray(stylizer.stylize(sky, PAINTING).convert("L"), float).mean(1)
    # A ramp that has stripes goes back on itself.
    assert np.abs(np.diff(lightness)).sum() < 2 * np.ptp(lightness)


def test_images_may_be_bytes_arrays_and_tensors_but_styles_may_not_be_none(stylizer):
    array, expected = np.array(PHOTO), stylizer.stylize(PHOTO, PAINTING)
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    for source in (file_of(PHOTO), array, array / 255, tensor, tensor / 255):
        assert stylizer.stylize(source, file_of(PAINTING)) == expected
    for content, style in ((PHOTO, []), (array[None], PAINTING), (array * 2.0, PAINTING)):
        with pytest.raises(Refused):
            stylizer.stylize(content, style)


def test_a_batch_may_give_each_image_its_own_style(stylizer):
    styles, pixels = [painting(0), painting(1)], networks.uint8_of([PHOTO] * 2).permute(0, 3, 1, 2)
    for style, uint8 in zip(styles, stylizer.batch(pixels, styles, per_image=True), strict=True):
        assert worst(uint8.permute(1, 2, 0).numpy(), stylizer.stylize(PHOTO, style)) <= 1


def test_a_device_that_is_not_supported_is_refused():
    with pytest.raises(Refused, match="cpu or cuda"):
        Stylizer(device="mps")


def test_the_papers_model_has_its_own_defaults_and_refuses_a_collage():
    paper, numbered = Stylizer(model="paper"), Stylizer(bands={"late": [100, 200]})
    assert paper.renderer.card == numbered.renderer.card
    assert (paper.renderer.card.channels, paper.renderer.card.skips) == (256, False)
    assert [band.count for band in paper.config.bands.values()] == [(0, 0.5), (0.5, 1)]
    ((point, _),) = paper.sweep(photo(), painting())
    assert point["abstraction"] == 0
    with pytest.raises(Refused, match="takes no collage"):
        paper.stylize(photo(), painting(), abstraction=0.3)


def test_an_earlier_edition_draws_only_single_passes():
    with pytest.raises(Refused, match=r"edition: latest.*0\.5\.0"):
        Stylizer(edition=3).stylize(PHOTO, PAINTING)
    assert distance(Stylizer(edition=3).stylize(PHOTO, PAINTING, abstraction=0), PHOTO) > 15


@pytest.mark.parametrize("abstraction", [0, 0.3])
def test_a_paintings_margin_is_no_paint(stylizer, abstraction):
    framed = ImageOps.expand(PAINTING, 20, "white")
    pictures = (stylizer.stylize(PHOTO, x, abstraction=abstraction) for x in (PAINTING, framed))
    assert worst(*pictures) == 0


def test_what_is_kept_of_styles_stays_within_its_bytes_and_goes_with_them(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * 2**20)
    drafts = Stylizer(quality="draft")
    styles = [drafts.style(painting(number, (200, 200))) for number in range(3)]
    pictures = [drafts.stylize(PHOTO, style) for style in (*styles, styles[0])]
    assert pictures[0] == pictures[-1]
    assert cache.MAX_BYTES / 2 < drafts.renderer.cache.bytes <= cache.MAX_BYTES
    styles.clear()
    assert drafts.renderer.cache.bytes == 0
