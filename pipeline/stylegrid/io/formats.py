"""Image formats, by Pillow's names for them."""

FORMAT_OF_SUFFIX = {
    **dict.fromkeys(("jpg", "jpeg", "jpe", "jfif", "jif", "pjpeg", "mpo"), "JPEG"),
    **dict.fromkeys(("tif", "tiff"), "TIFF"),
    **dict.fromkeys(("ppm", "pgm", "pbm", "pnm"), "PPM"),
    **dict.fromkeys(("heic", "heif", "hif"), "HEIF"),
    **dict.fromkeys(("jp2", "j2k", "j2c", "jpf", "jpx"), "JPEG2000"),
    **dict.fromkeys(("png", "apng"), "PNG"),
    "webp": "WEBP",
    "avif": "AVIF",
    "bmp": "BMP",
    "gif": "GIF",
}
# Pictures all the same, so they are reported instead of passed over.
UNREADABLE_SUFFIXES = {"jxl", "psd", "svg", "eps", "exr", "hdr", "tga", "ico", "dcm"} | {
    *("raw", "dng", "cr2", "cr3", "nef", "arw", "orf", "raf", "rw2"),
}
WITH_TRANSPARENCY = ("PNG", "WEBP", "AVIF", "TIFF", "JPEG2000", "HEIF")
LOSSY = ("JPEG", "WEBP", "AVIF", "HEIF")

# The values of a spec's `format`, with their suffixes.
OUTPUT_SUFFIXES = {"png": "png", "jpeg": "jpg", "webp": "webp"}


def suffix(name: str) -> str:
    """Empty if there is none."""
    stem, _, ending = name.rpartition("/")[2].rpartition(".")
    return ending.lower() if stem else ""


def stem(name: str) -> str:
    """Without its suffix, and with its folders."""
    return name.rpartition(".")[0] if suffix(name) else name


def is_gzipped_tar(name: str) -> bool:
    return name.lower().endswith((".tar.gz", ".tgz"))


def is_image_name(name: str) -> bool:
    return (ending := suffix(name)) in FORMAT_OF_SUFFIX or ending in UNREADABLE_SUFFIXES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
