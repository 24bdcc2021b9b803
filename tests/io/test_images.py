import io
import tempfile

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from stylegrid.errors import BadInput
from stylegrid.io import encoding, images
from stylegrid.io.images import Resize
from tests.helpers import distance, file_of, photo

CLEAN = photo()
GREY = CLEAN.convert("L")
PALETTE = CLEAN.quantize()


def decoded(data, resize=None):
    return images.decode("a.jpg", data, resize or Resize())


def turned(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return file_of(CLEAN, kind, exif=exif)


def with_red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    return file_of(Image.merge("RGB", CLEAN.split()[::-1]), icc_profile=swapped)


REAL_FILES = {
    "grey": (file_of(GREY), GREY, 0),
    "palette": (file_of(PALETTE), PALETTE, 0),
    "16-bit PNG": (file_of(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)), GREY, 0),
    "16-bit big-endian TIFF": (
        file_of(Image.fromarray(np.asarray(GREY).astype(">u2") * np.array(257, ">u2")), "TIFF"),
        GREY,
        0,
    ),
    "float TIFF": (file_of(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"), GREY, 0),
    "CMYK": (file_of(CLEAN.convert("CMYK"), "JPEG", quality=100), CLEAN, 1),
    "opaque RGBA": (file_of(CLEAN.convert("RGBA")), CLEAN, 0),
    "ICC profile": (with_red_and_blue_swapped(), CLEAN, 1),
    "broken ICC profile": (file_of(CLEAN, icc_profile=b"junk"), CLEAN, 0),
    "WebP": (file_of(CLEAN, "WEBP", lossless=True), CLEAN, 0),
    "AVIF": (file_of(CLEAN, "AVIF", quality=100, subsampling="4:4:4"), CLEAN, 1),
}


@pytest.mark.parametrize("name", REAL_FILES)
def test_a_real_file_gives_the_clean_picture(name):
    data, clean, tolerance = REAL_FILES[name]
    assert distance(decoded(data).image, clean.convert("RGB")) <= tolerance


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_turned_file_loads_upright_and_is_saved_as_it_was_stored(kind, orientation):
    data = turned(kind, orientation)
    picture = decoded(data)
    assert distance(picture.image, ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) == 0
    assert (picture.orientation, picture.stored_size) == (orientation, CLEAN.size)
    again = decoded(encoding.encode(picture, kind, 100, "recipe"))
    assert again.orientation == orientation
    assert distance(again.image, picture.image) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_description_travels_in_the_file(kind):
    assert (
        encoding.description_of(encoding.encode(images.Picture(CLEAN), kind, 90, '{"a": 1}'))
        == '{"a": 1}'
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP"])
def test_a_truncated_file_is_never_padded(kind):
    data = file_of(CLEAN, kind)
    with pytest.raises(BadInput):
        decoded(data[: len(data) * 2 // 3])


@pytest.mark.parametrize(("data", "reason"), [(b"", "empty"), (b"<html>", "not an image")])
def test_what_is_no_image_says_why(data, reason):
    with pytest.raises(BadInput, match=reason):
        decoded(data)


def test_resize_and_centre_crop():
    assert decoded(file_of(CLEAN), Resize(24)).image.size == (32, 24)
    assert distance(decoded(file_of(CLEAN), Resize(48, 40)).image, CLEAN.crop((12, 4, 52, 44))) == 0


def test_a_200_megapixel_painting_loads_small():
    data = file_of(Image.new("L", (16_000, 12_500), 90), "JPEG")
    assert decoded(data, Resize(512)).image.size == (655, 512)
    with pytest.raises(BadInput, match="limit of 120 megapixels"):
        images.decode("a.jpg", data, Resize(), 120_000_000)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_encoding_through_a_file_as_beside_a_gpu_gives_the_same_bytes(kind):
    arguments = (images.Picture(photo()), kind, 90, "a description")
    assert encoding.encode(*arguments, tempfile.TemporaryFile) == encoding.encode(*arguments)
