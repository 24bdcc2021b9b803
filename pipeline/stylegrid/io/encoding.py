"""From a picture to the bytes of its file."""

import contextlib
import io
from collections.abc import Callable
from typing import IO, Any

from PIL import ExifTags, Image, PngImagePlugin

from stylegrid.io import decoding
from stylegrid.io.formats import LOSSY, WITH_TRANSPARENCY
from stylegrid.io.images import SRGB_PROFILE, TO_UPRIGHT, Picture, on_white

TO_STORED = {**TO_UPRIGHT, 6: TO_UPRIGHT[8], 8: TO_UPRIGHT[6]}
XMP_ORIENTATION = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="{}"/>'
    "</rdf:RDF></x:xmpmeta>"
)


def encode(
    picture: Picture,
    kind: str,
    quality: int = 95,
    description: str = "",
    scratch: Callable[[], IO[bytes]] = io.BytesIO,
    with_profile: bool = False,
) -> bytes:
    """A file in one of the `formats`, turned back to the picture's stored orientation."""
    image = picture.image
    if picture.orientation != 1:
        image = image.transpose(TO_STORED[picture.orientation])
    if kind not in WITH_TRANSPARENCY:
        image = on_white(image)
    if kind == "PPM" and picture.subtype != "RGB":  # .pgm and .pbm files cannot hold colour
        image = image.convert("1" if picture.subtype == "1" else "L")
    options = _metadata(picture, kind, description)
    if with_profile:
        options["icc_profile"] = SRGB_PROFILE
    if kind == "JPEG2000":
        options["no_jp2"] = picture.subtype == "j2k"
    if kind in LOSSY:
        options["quality"] = quality
    if kind == "JPEG" and quality >= 90:
        options["subsampling"] = "4:4:4"
    with scratch() as file:
        if kind == "HEIF":
            import pillow_heif

            pillow_heif.from_pillow(image).save(file, **options)
        else:
            image.save(file, kind, **options)
        file.seek(0)
        return file.read()


def _metadata(picture: Picture, kind: str, description: str) -> dict[str, Any]:
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    options: dict[str, Any] = {"dpi": picture.dpi} if picture.dpi else {}
    # The orientation goes where it was found, since many readers look in only one place.
    if picture.orientation_in_xmp and picture.orientation != 1:
        options["xmp"] = XMP_ORIENTATION.format(picture.orientation).encode()
        text.add_itxt("XML:com.adobe.xmp", options["xmp"].decode())
    elif picture.orientation != 1:
        exif[ExifTags.Base.Orientation] = picture.orientation
    if kind == "WEBP" and picture.dpi:  # which has no field of its own
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = picture.dpi
        exif[ExifTags.Base.ResolutionUnit] = 2
    if kind == "PNG":
        text.add_text("Description", description)
        options |= {"compress_level": 1, "pnginfo": text}
    elif description:
        exif[ExifTags.Base.ImageDescription] = description
    if kind == "TIFF":
        return options | {"exif": exif}
    return options | ({"exif": exif.tobytes()} if exif else {})


def description_of(data: bytes) -> str:
    """What `encode` was given as the description, or nothing."""
    with contextlib.suppress(Exception):  # the file may be anything
        image = decoding.opened(data)
        return image.info.get("Description") or image.getexif()[ExifTags.Base.ImageDescription]
    return ""
