"""Image files as people have them, to upright 8-bit sRGB."""

import contextlib
import io
import re
import struct
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from stylegrid.errors import BadInput, Undecodable
from stylegrid.io import decoding, masks
from stylegrid.io.decoding import MAX_PIXELS

_Turn = Image.Transpose
TO_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
# With a fixed date in its header, so that the same picture gives the same bytes.
SRGB_PROFILE = _SRGB.tobytes()[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + _SRGB.tobytes()[36:]


@dataclass(frozen=True)
class Resize:
    """How to resize an image on loading."""

    short_side: int | None = None
    crop: int | None = None  # then keep this square from the centre
    enlarge: bool = True
    scale: float = 1.0
    region: masks.Region | None = None  # if the image is a mask: which part of it becomes white

    def size(self, width: int, height: int) -> tuple[int, int]:
        factor = self.short_side / min(width, height) if self.short_side else 1.0
        factor = self.scale * (factor if self.enlarge else min(factor, 1.0))
        return max(1, round(width * factor)), max(1, round(height * factor))


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # upright; RGB, or RGBA if any pixel is transparent
    orientation: int = 1  # how the file is stored, as EXIF numbers it
    kind: str = "PNG"  # the file's true format, whatever its name
    uncropped: tuple[int, int] = (0, 0)  # the upright size before any crop
    dpi: tuple[float, float] | None = None  # as stored, and scaled with the image
    orientation_in_xmp: bool = False
    subtype: str = "RGB"  # the file's own mode, or for JPEG 2000 its container

    @property
    def stored_size(self) -> tuple[int, int]:
        width, height = self.image.size
        return (height, width) if self.orientation > 4 else (width, height)


def decode(uri: str, data: bytes, resize: Resize, max_pixels: int = MAX_PIXELS) -> Picture:
    """`max_pixels` bounds the result; MAX_PIXELS bounds the file."""
    if not data:
        raise Undecodable(uri, "the file is empty")
    try:
        return picture_of(
            uri, decoding.opened(data, resize.region is not None), resize, max_pixels, data
        )
    except UnidentifiedImageError:
        raise Undecodable(uri, "not an image of a kind that can be read; save it as PNG") from None
    except BadInput:
        raise
    except MemoryError:
        raise BadInput(uri, "out of memory; shrink the file") from None
    except Exception as error:  # the decoders raise many kinds on damaged data
        truncated = "truncated" in str(error).lower()
        raise Undecodable(uri, "the file is truncated" if truncated else str(error)) from error


def picture_of(
    uri: str, image: Image.Image, resize: Resize, max_pixels: int, data: bytes | None = None
) -> Picture:
    """With the file's `data` the image is our own, and a large JPEG may be decoded smaller."""
    decoding.require_within_limit(image.size)
    size, subtype = resize.size(*image.size), getattr(image, "codec", image.mode)
    if size[0] * size[1] > max_pixels:
        limit = max_pixels // 10**6
        raise BadInput(uri, f"at this size the image is over the limit of {limit} megapixels")
    kind = "JPEG" if image.format == "MPO" else image.format or "PNG"  # phones write MPO
    stored, dpi = decoding.orientation(image), _dpi(image, size[0] / image.width)
    if data and image.width * image.height > 16_000_000:
        image.draft(None, (2 * size[0], 2 * size[1]))
    image = decoding.loaded(image, data)
    # Pillow turns a TIFF as it loads and drops the tag, and a PNG's tag may follow its pixels.
    pending = decoding.orientation(image)
    stored, in_xmp = max(stored, pending), pending > 1 and _is_oriented_by_xmp_alone(image)
    chosen = None if resize.region is None else masks.by_class(uri, image, resize.region)
    if chosen:  # whose edges stay hard, so that every other pixel stays as it was
        profile, image = None, chosen.resize(size, Image.Resampling.NEAREST)
    else:
        profile, image = image.info.get("icc_profile"), _in_8_bits(image)
    if image.size != size:
        image = resized(image, size)
    image = _in_srgb(image, profile)
    if pending > 1:
        image = image.transpose(TO_UPRIGHT[pending])
    uncropped = image.size
    if resize.crop:
        left, top = ((side - resize.crop) // 2 for side in image.size)
        image = image.crop((left, top, left + resize.crop, top + resize.crop))
    return Picture(image, stored, kind, uncropped, dpi, in_xmp, subtype)


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def _dpi(image: Image.Image, scale: float) -> tuple[float, float] | None:
    with contextlib.suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        across, down = (float(value) * scale for value in image.info["dpi"])
        # Files without a resolution are read as 1 dot an inch, and JPEG holds 16 bits.
        return (across, down) if max(1, scale) < min(across, down) and across < 2**16 else None
    return None


def _is_oriented_by_xmp_alone(image: Image.Image) -> bool:
    exif = Image.Exif()
    with contextlib.suppress(Exception):
        exif.load(image.info.get("exif", b""))
    in_xmp = re.search(rb"tiff:Orientation", image.info.get("xmp") or b"")
    return bool(in_xmp) and ExifTags.Base.Orientation not in exif and image.format != "TIFF"


def _in_8_bits(image: Image.Image) -> Image.Image:
    """In one of the modes that resize smoothly: L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        grey = Image.fromarray(decoding.in_8_bits(values, 1 if image.mode == "F" else 65535))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(values != image.info["transparency"]))
        return grey
    if image.mode in ("LA", "RGBA"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert("RGB")


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    opacity = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    colours = image.convert(image.mode[:-1]) if opacity else image
    if profile and profile != SRGB_PROFILE:
        # A profile that is broken or made for another mode is ignored, as viewers do.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            source = io.BytesIO(profile)
            colours = ImageCms.profileToProfile(colours, source, _SRGB, outputMode="RGB") or colours
    result = colours.convert("RGB")
    result.info.clear()
    if opacity and opacity.getextrema() != (255, 255):
        result.putalpha(opacity)
    return result


def size_of(data: bytes) -> tuple[int, int]:
    """From the header. A file without one has no pixels."""
    with contextlib.suppress(Exception):
        return decoding.opened(data).size
    return 0, 0


def on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
