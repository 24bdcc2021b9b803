"""Image files as people have them, to upright 8-bit sRGB and back."""

import contextlib
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from stylegrid.errors import BadInput

MAX_PIXELS = 400_000_000
# Pillow only warns up to twice its limit, and its own limit is under a large painting's scan.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

FORMAT_OF_SUFFIX = {
    **dict.fromkeys(("jpg", "jpeg", "jpe", "jfif"), "JPEG"),
    **dict.fromkeys(("tif", "tiff"), "TIFF"),
    **dict.fromkeys(("ppm", "pgm", "pbm", "pnm"), "PPM"),
    "png": "PNG",
    "webp": "WEBP",
    "avif": "AVIF",
    "bmp": "BMP",
    "gif": "GIF",
    "jp2": "JPEG2000",
}
# Pictures all the same, so they are reported instead of passed over.
UNREADABLE_SUFFIXES = frozenset(
    [
        "heic",
        "heif",
        "jxl",
        "psd",
        "svg",
        "eps",
        "exr",
        "hdr",
        "tga",
        "ico",
        "dcm",
        "raw",
        "dng",
        "cr2",
        "cr3",
        "nef",
        "arw",
        "orf",
        "raf",
        "rw2",
    ]
)
_READ_FORMATS = sorted(set(FORMAT_OF_SUFFIX.values()))
_WITH_TRANSPARENCY = ("PNG", "WEBP", "AVIF", "TIFF", "JPEG2000")

_Turn = Image.Transpose
_TO_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_TO_STORED = {**_TO_UPRIGHT, 6: _Turn.ROTATE_90, 8: _Turn.ROTATE_270}


@dataclass(frozen=True)
class Resize:
    """How to resize an image on loading."""

    short_side: int | None = None
    crop: int | None = None  # then keep this square from the centre
    enlarge: bool = True
    scale: float = 1.0

    def size(self, width: int, height: int) -> tuple[int, int]:
        factor = self.short_side / min(width, height) if self.short_side else 1.0
        factor = self.scale * (factor if self.enlarge else min(factor, 1.0))
        return max(1, round(width * factor)), max(1, round(height * factor))


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # upright; RGB, or RGBA if any pixel is transparent
    orientation: int = 1  # the file's EXIF tag
    kind: str = "PNG"  # the file's true format, whatever its name

    @property
    def stored_size(self) -> tuple[int, int]:
        width, height = self.image.size
        return (height, width) if self.orientation > 4 else (width, height)


def suffix(name: str) -> str:
    return name.rpartition(".")[2].lower()


def is_image_name(name: str) -> bool:
    return suffix(name) in FORMAT_OF_SUFFIX or suffix(name) in UNREADABLE_SUFFIXES


def decode(uri: str, data: bytes, resize: Resize, max_pixels: int = MAX_PIXELS) -> Picture:
    """`max_pixels` bounds the result; MAX_PIXELS bounds the file."""
    if not data:
        raise BadInput(uri, "the file is empty")
    try:
        return framed(
            Image.open(io.BytesIO(data), formats=_READ_FORMATS), resize, max_pixels, own=True
        )
    except UnidentifiedImageError:
        raise BadInput(uri, "not an image of a kind that can be read; save it as PNG") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged data
        truncated = "truncated" in str(error).lower()
        raise BadInput(uri, "the file is truncated" if truncated else str(error)) from error


def framed(
    image: Image.Image, resize: Resize, max_pixels: int = MAX_PIXELS, own: bool = False
) -> Picture:
    """If the image is our `own`, a large JPEG may be decoded at a fraction of its size."""
    size = resize.size(*image.size)
    for what, (width, height), limit in (
        ("the image", image.size, MAX_PIXELS),
        ("at this size the image", size, max_pixels),
    ):
        if width * height > limit:
            raise ValueError(f"{what} is over the limit of {limit // 10**6} megapixels")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    profile = image.info.get("icc_profile")
    kind = "JPEG" if image.format == "MPO" else image.format or "PNG"  # phones write MPO
    if own and image.width * image.height > 16_000_000:
        image.draft(None, (2 * size[0], 2 * size[1]))
    image.load()
    # Pillow turns a TIFF as it loads, and drops the tag.
    turn = _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image = _in_8_bits(image)
    if image.size != size:
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    image = _in_srgb(image, profile)
    if turn is not None:
        image = image.transpose(turn)
    if resize.crop:
        left, top = ((side - resize.crop) // 2 for side in image.size)
        image = image.crop((left, top, left + resize.crop, top + resize.crop))
    return Picture(image, orientation if orientation in _TO_UPRIGHT else 1, kind)


def _in_8_bits(image: Image.Image) -> Image.Image:
    """In one of the modes that resize smoothly: L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode.startswith("I") or image.mode == "F":
        white = 1 if image.mode == "F" else 65535
        values = np.asarray(image)
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values leave the range 0 to {white}; save it in 8 or 16 bits")
        return Image.fromarray((values * np.float32(255 / white)).round().astype(np.uint8))
    if image.mode in ("LA", "RGBA"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert("RGB")


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    opacity = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    colours = image.convert(image.mode[:-1]) if opacity else image
    if profile:
        # A profile that is broken or made for another mode is ignored, as viewers do.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            srgb = ImageCms.createProfile("sRGB")
            source = io.BytesIO(profile)
            colours = ImageCms.profileToProfile(colours, source, srgb, outputMode="RGB") or colours
    result = colours.convert("RGB")
    result.info.clear()
    if opacity and opacity.getextrema() != (255, 255):
        result.putalpha(opacity)
    return result


def encode(
    picture: Picture,
    kind: str,
    quality: int = 95,
    description: str = "",
    scratch: Callable[[], IO[bytes]] = io.BytesIO,
) -> bytes:
    """A file in one of Pillow's formats, turned back to the picture's stored orientation."""
    image, exif = picture.image, Image.Exif()
    if picture.orientation != 1:
        image = image.transpose(_TO_STORED[picture.orientation])
        exif[ExifTags.Base.Orientation] = picture.orientation
    if image.mode == "RGBA" and kind not in _WITH_TRANSPARENCY:
        image = on_white(image)
    options: dict[str, Any] = {}
    if kind == "PNG":
        options = {"compress_level": 1, "pnginfo": PngImagePlugin.PngInfo()}
        options["pnginfo"].add_text("Description", description)
    elif description:
        exif[ExifTags.Base.ImageDescription] = description
    if kind in ("JPEG", "WEBP", "AVIF"):
        options = {"quality": quality}
    if kind == "JPEG" and quality >= 90:
        options["subsampling"] = "4:4:4"
    with scratch() as file:
        image.save(file, kind, **options, **({"exif": exif} if exif else {}))
        file.seek(0)
        return file.read()


def size_of(data: bytes) -> tuple[int, int]:
    """From the header alone. A file without one has no pixels."""
    try:
        return Image.open(io.BytesIO(data), formats=_READ_FORMATS).size
    except (OSError, Image.DecompressionBombError):
        return 0, 0


def description_of(data: bytes) -> str:
    """What `encode` was given as the description, or nothing."""
    try:
        image = Image.open(io.BytesIO(data), formats=_READ_FORMATS)
        return image.info.get("Description") or image.getexif()[ExifTags.Base.ImageDescription]
    except (OSError, KeyError):
        return ""


def on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
