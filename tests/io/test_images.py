import io
import struct
import tempfile
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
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


def with_chunk(kind, body, image=CLEAN):
    data, end_of_header = file_of(image), 33
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    return data[:end_of_header] + chunk + data[end_of_header:]


def in_p3(image):
    srgb_to_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    linear = ((np.asarray(image) / 255 + 0.055) / 1.055) ** 2.4 @ srgb_to_p3.T
    return Image.fromarray((255 * (1.055 * linear ** (1 / 2.4) - 0.055)).round().astype(np.uint8))


def tiff_of(values, dtype, **options):
    tifffile.imwrite(file := io.BytesIO(), values.astype(dtype), **options)
    return file.getvalue()


def heic_of(image):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=100, chroma=444)
    return file.getvalue()


GREY_VALUES = np.asarray(GREY).astype(int)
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
    "unparsable EXIF": (file_of(CLEAN, "WEBP", lossless=True, exif=b"Exif\0\0junk"), CLEAN, 0),
    "short EXIF": (file_of(CLEAN, exif=b"Exif\0\0MM\0*\0"), CLEAN, 0),
    "large text": (with_chunk(b"zTXt", b"key\0\0" + zlib.compress(bytes(2**21))), CLEAN, 0),
    "large profile": (with_chunk(b"iCCP", b"icc\0\0" + zlib.compress(bytes(2**21))), CLEAN, 0),
    "no end marker": (file_of(CLEAN, "JPEG", quality=100, subsampling=0)[:-2], CLEAN, 1),
    "HEIC": (heic_of(CLEAN), CLEAN, 3),
    "12-bit TIFF": (tiff_of(GREY_VALUES * 16, "uint16", bitspersample=12), GREY, 1),
    "inverted TIFF": (
        tiff_of(65535 - GREY_VALUES * 257, "uint16", photometric="miniswhite"),
        GREY,
        0,
    ),
    "float RGB TIFF": (tiff_of(np.asarray(CLEAN) / 255, "float32", photometric="rgb"), CLEAN, 0),
    "grey and alpha TIFF": (
        tiff_of(
            np.dstack([GREY_VALUES * 257, GREY_VALUES * 0 + 65535]), "uint16", extrasamples=[2]
        ),
        GREY,
        0,
    ),
    "Display P3 by cICP": (with_chunk(b"cICP", bytes([12, 13, 0, 1]), in_p3(CLEAN)), CLEAN, 1.5),
    "WebP": (file_of(CLEAN, "WEBP", lossless=True), CLEAN, 0),
    "AVIF": (file_of(CLEAN, "AVIF", quality=100, subsampling="4:4:4"), CLEAN, 1),
}


@pytest.mark.filterwarnings("error")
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


def test_hdr_is_refused_by_name():
    with pytest.raises(BadInput, match=r"HDR \(PQ\)"):
        decoded(with_chunk(b"cICP", bytes([9, 16, 0, 1])))


def test_a_transparent_grey_value_is_transparent():
    values = (GREY_VALUES * 257).clip(1).astype(np.uint16)
    values[:, :10] = 0
    opacity = np.asarray(decoded(file_of(Image.fromarray(values), transparency=0)).image)[..., 3]
    assert opacity[:, :10].max() == 0 and opacity[:, 10:].min() == 255


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_the_resolution_is_kept_and_scaled(kind):
    picture = decoded(file_of(CLEAN, kind, dpi=(300, 300)), Resize(24))
    saved = Image.open(io.BytesIO(encoding.encode(picture, kind, description="recipe")))
    assert saved.info["dpi"] == pytest.approx((150, 150), abs=0.1)


def test_an_orientation_in_xmp_alone_stays_there():
    picture = decoded(file_of(CLEAN, "JPEG", xmp=encoding.XMP_ORIENTATION.format(6).encode()))
    saved = Image.open(io.BytesIO(encoding.encode(picture, "JPEG")))
    assert picture.image.size == (48, 64) and saved.size == CLEAN.size
    assert "exif" not in saved.info and saved.getexif()[0x0112] == 6


@pytest.mark.parametrize(
    "data",
    [
        file_of(GREY, "PPM"),
        file_of(GREY.convert("1"), "PPM"),
        file_of(CLEAN, "JPEG2000", no_jp2=True),
    ],
    ids=["pgm", "pbm", "j2k"],
)
def test_a_file_is_saved_as_the_very_kind_that_it_was(data):
    picture = decoded(data)
    assert encoding.encode(picture, picture.kind)[:2] == data[:2]
