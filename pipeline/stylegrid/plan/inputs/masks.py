"""Finding each image's mask: in a folder of masks, or beside it in its sample or its row."""

import re
from collections import defaultdict
from collections.abc import Sequence

from stylegrid.config.stylize import Masks
from stylegrid.errors import Refused
from stylegrid.io import sources
from stylegrid.io.formats import FORMAT_OF_SUFFIX, LOSSY, is_image_name, stem, suffix
from stylegrid.io.tars import key_of
from stylegrid.plan.inputs.digests import Inputs
from stylegrid.plan.inputs.files import Input
from stylegrid_manifests.storage import File


def name_beside(keys: Masks, name: str) -> str:
    """The name of the mask in the same sample or row as the image of this name."""
    if keys.member:
        return f"{key_of(name)}.{keys.member.lstrip('*.')}"
    *shard, _, row = ("/" + name).split("/")
    return "/".join([*shard[1:], str(keys.column), row])


def with_masks(
    place: str, keys: Masks, images: Sequence[Input], finder: Inputs, copied: Sequence[Input] = ()
) -> list[Input]:
    """Each image with its mask, and without the masks themselves. A missing one has no digest."""
    found = (
        _in_folder(place, keys, images, finder) if keys.folder else _beside(keys, images, copied)
    )
    if not any(mask.digest and mask != file for file, mask in zip(images, found, strict=True)):
        raise Refused(
            f"{place}: no image has a mask. That of {images[0].name} would be {found[0].uri}. "
            "Mend the place, or say how the names differ under pattern."
        )
    used, region, folder = {mask.uri for mask in found}, keys.region, f"{keys.folder}/"

    def is_mask(file: Input) -> bool:
        """Those of images that are left out count too, if the masks have a subfolder."""
        nested = folder.startswith(top := file.uri.removesuffix(file.name)) and folder != top
        return file.uri in used or (nested and file.uri.startswith(folder))

    return [
        file._replace(mask=mask._replace(region=region))
        for file, mask in zip(images, found, strict=True)
        if not is_mask(file)
    ]


def _beside(keys: Masks, images: Sequence[Input], copied: Sequence[Input]) -> list[Input]:
    by_uri = {file.uri: file for file in (*images, *copied)}
    uris = (name_beside(keys, file.uri) for file in images)
    return [by_uri.get(uri) or Input(uri, "", "") for uri in uris]


def _in_folder(place: str, keys: Masks, images: Sequence[Input], finder: Inputs) -> list[Input]:
    listing, by_stem = sources.expand(place, str(keys.folder)), defaultdict(list)
    for file in listing.images:
        by_stem[stem(file.uri[len(listing.folder) + 1 :])].append(file)
    theirs, ours = (
        stem(x) if is_image_name(x) else x for x in (keys.pattern.mask, keys.pattern.image)
    )
    starred = re.compile("(.*)".join(map(re.escape, ours.split("*"))), re.DOTALL).fullmatch
    wanted = [
        theirs.replace("*", match[1]) if (match := starred(stem(file.name))) else stem(file.name)
        for file in images
    ]
    chosen = [
        _one_of(place, by_stem.get(x, []), file) for x, file in zip(wanted, images, strict=True)
    ]
    masks = iter(finder.of(place, listing.folder, list(filter(None, chosen))))
    return [
        next(masks) if file else Input(f"{listing.folder}/{name}.*", "", "")
        for file, name in zip(chosen, wanted, strict=True)
    ]


def _one_of(place: str, files: Sequence[File], image: Input) -> File | None:
    """Where a photo and its map differ only in their suffix, the lossless one is the map."""
    if len(files) < 2:
        return files[0] if files and files[0].uri != image.uri else None
    lossless = [x for x in files if FORMAT_OF_SUFFIX.get(suffix(x.uri)) not in LOSSY]
    if len(lossless) != 1:
        raise Refused(
            f"{place}: {files[0].uri} and {files[1].uri} could both be the mask of {image.name}. "
            "Remove one."
        )
    return lossless[0]
