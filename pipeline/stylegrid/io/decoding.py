"""From the bytes of an image file to its pixels, as they are stored.

Pillow reads most kinds. Its limits and its plugins are global to the process, so they are left
alone: each format's reader is called directly, and the size limit is our own.
"""

import io
import re
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from stylegrid.io.formats import FORMAT_OF_SUFFIX

MAX_PIXELS = 400_000_000
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_PROFILE_BYTES = 2**26
JPEG_END = b"\xff\xd9"
# By their numbers in ITU-T H.273, which PNG's cICP and the nclx of AVIF and HEIF share.
PRIMARIES = {
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
SRGB_PRIMARIES, SRGB_LIKE_TRANSFERS = (1, 2, 5, 6), (1, 2, 6, 13, 14, 15)
TRANSFER_NAMES = {8: "linear light", 16: "HDR (PQ)", 18: "HDR (HLG)"}

_warnings_lock = threading.Lock()


@contextmanager
def _quietly() -> Iterator[None]:
    """Pillow's warnings are about metadata that we pass over, and name no file."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


def require_within_limit(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels")


def opened(data: bytes, exact: bool = False) -> Image.Image:
    """Reads only the header, except of TIFF files that Pillow would misread.

    With `exact`, a deep TIFF's numbers are not scaled to 8 bits.
    """
    if data[:4] in TIFF_SIGNATURES and not exact and (image := _deep_tiff(data)):
        return image
    if data.startswith(PNG_SIGNATURE):
        return _png(data)
    Image.preinit()
    with _quietly():
        for name in dict.fromkeys(FORMAT_OF_SUFFIX.values()):
            if name not in Image.OPEN:
                Image.init()
            read, accepts = Image.OPEN.get(name, (None, None))
            if read and accepts and accepts(data[:16]) is True:
                with suppress(SyntaxError):  # AVIF and HEIF files begin alike
                    return _with_nclx(read(io.BytesIO(data), ""), data)
        if data[4:8] == b"ftyp":
            return _heif(data)
    raise UnidentifiedImageError


def orientation(image: Image.Image) -> int:
    """Metadata that cannot be parsed gives none."""
    with _quietly(), suppress(Exception):
        # The PNG reader's own method would decode the pixels first.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(value) if value in range(1, 9) else 1
    return 1


def loaded(image: Image.Image, data: bytes | None) -> Image.Image:
    try:
        # A TIFF reads its metadata once more.
        with _quietly() if image.format == "TIFF" else nullcontext():
            image.load()
    except OSError:
        if data is None or image.format not in ("JPEG", "MPO") or image.info.get("progressive"):
            raise
        # Some cameras leave out the end marker. If no pixel depends on what follows, all are there.
        one, other = (opened(data + filler * 64 + JPEG_END) for filler in (b"\x55", b"\xaa"))
        if one.tobytes() != other.tobytes():
            raise
        return one
    return image


def unread_part(data: bytes, kind: str) -> str | None:
    """What a file holds besides the one frame of colours and opacity that is read."""
    if kind == "JPEG":  # whose further frames are a phone's previews and gain maps
        return None
    try:
        frames, bands = (
            _tiff_extent(data) if kind == "TIFF" else (getattr(opened(data), "n_frames", 1), 0)
        )
    except Exception:  # the decoders raise many kinds on damaged data
        return "a damaged further frame"
    return f"{frames} frames" if frames > 1 else f"{bands} bands" if bands else None


def _tiff_extent(data: bytes) -> tuple[int, int]:
    """The number of pages, and that of bands if some are neither colour nor opacity."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        # Previews and the levels of a pyramid repeat the first page.
        pages = [
            x for x in (page.aspage() for page in file.pages) if not (x.is_reduced or x.is_mask)
        ]
        first = file.pages.first
    colours = {0: 1, 1: 1, 3: 1, 5: 4}.get(first.photometric, 3)
    read = colours + (first.extrasamples[:1] in ((1,), (2,)))
    return len(pages), first.samplesperpixel if first.samplesperpixel > read else 0


def in_8_bits(values: np.ndarray, white: float) -> np.ndarray:
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values leave the range 0 to {white:g}; save it in 8 or 16 bits")
    return (values * np.float32(255 / white)).round().astype(np.uint8)


def _png(data: bytes) -> Image.Image:
    """Pillow refuses a whole file over one large compressed chunk, so those are taken out."""
    kept, place, profile, code_points = [PNG_SIGNATURE], len(PNG_SIGNATURE), None, None
    while place < len(data):
        end = place + 12 + int.from_bytes(data[place : place + 4])
        kind, chunk = data[place + 4 : place + 8], data[place:end]
        if kind == b"iCCP":
            with suppress(zlib.error):
                packed = chunk[8:-4].partition(b"\0")[2][1:]
                profile = zlib.decompressobj().decompress(packed, MAX_PROFILE_BYTES)
        elif kind == b"cICP":
            code_points = tuple(chunk[8:10])
        elif not _is_large_text(kind, chunk[8:-4]):
            kept.append(chunk)
        place = end
    with _quietly():
        image = PngImagePlugin.PngImageFile(io.BytesIO(b"".join(kept)))
    image.info["icc_profile"] = _profile_of(*code_points) if code_points else profile
    return image


def _is_large_text(kind: bytes, body: bytes) -> bool:
    if kind not in (b"zTXt", b"iTXt"):
        return False
    rest = body.partition(b"\0")[2]
    packed = rest[1:] if kind == b"zTXt" else rest[2:].split(b"\0", 2)[-1]
    with suppress(zlib.error):
        limit = PngImagePlugin.MAX_TEXT_CHUNK
        return len(zlib.decompressobj().decompress(packed, limit)) >= limit
    return False


def _with_nclx(image: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """Pillow's AVIF reader does not report colour that is given by number."""
    if image.format == "AVIF" and not image.info.get("icc_profile"):
        box = re.search(rb"colrnclx\0(.)\0(.)", data[: 2**16], re.DOTALL)
        image.info["icc_profile"] = box and _profile_of(*box[1], *box[2])
    return image


def _heif(data: bytes) -> Image.Image:
    import pillow_heif

    image = pillow_heif.HeifImageFile(io.BytesIO(data))
    if (nclx := image.info.get("nclx_profile")) and not image.info.get("icc_profile"):
        code_points = (nclx["color_primaries"], nclx["transfer_characteristics"])
        image.info["icc_profile"] = _profile_of(*code_points)
    return image


@cache
def _profile_of(primaries: int, transfer: int) -> bytes | None:
    if transfer not in SRGB_LIKE_TRANSFERS:
        name = TRANSFER_NAMES.get(transfer, f"transfer function {transfer}")
        raise ValueError(f"its colours are in {name}; export it as sRGB")
    if primaries in SRGB_PRIMARIES:
        return None
    if primaries not in PRIMARIES:
        raise ValueError(f"its colour primaries ({primaries}) are unusual; export it as sRGB")
    import imagecodecs

    ramp = np.linspace(0, 1, 1024, dtype=np.float32)
    curve = np.where(ramp <= 0.04045, ramp / 12.92, ((ramp + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329), primaries=PRIMARIES[primaries], transferfunction=curve
    )


def _deep_tiff(data: bytes) -> Image.Image | None:
    """Grey and RGB files of more than 8 bits, and those past Pillow's own size limit."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        size, tags = (page.imagewidth, page.imagelength), page.tags
        deep = isinstance(page.bitspersample, int) and page.bitspersample > 8
        large = size[0] * size[1] > (Image.MAX_IMAGE_PIXELS or np.inf)
        if not (deep or large) or page.photometric not in (0, 1, 2):
            return None
        require_within_limit(size)
        values = page.asarray()
        values = np.moveaxis(values, page.axes.index("S"), -1) if "S" in page.axes else values
        colours = 3 if page.photometric == 2 else 1
        # Any further sample that is not marked as opacity, such as infrared, is left out.
        has_opacity = page.extrasamples[:1] in ((1,), (2,))
        values = np.atleast_3d(values)[..., : colours + has_opacity]
        if values.dtype.kind == "f":
            values = in_8_bits(values, 1)
        elif values.dtype != np.uint8:
            values = in_8_bits(values, 2 ** min(page.bitspersample, 16) - 1)
        if page.photometric == 0:
            values[..., 0] = 255 - values[..., 0]
        mode = ("RGB" if colours == 3 else "L") + ("", "a", "A")[
            has_opacity and page.extrasamples[0]
        ]
        image = Image.frombytes(mode, size, values.tobytes()).convert(mode.upper())
        image.format, image.info["icc_profile"] = "TIFF", page.iccprofile
        if tags.valueof("ResolutionUnit") in (2, 3):
            image.info["dpi"] = page.get_resolution(tifffile.RESUNIT.INCH)
        image.getexif()[ExifTags.Base.Orientation] = int(tags.valueof("Orientation", 1))
        return image
