"""All that a recipe refers to, gathered and checked once, before any worker starts."""

import hashlib
import random
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stylegrid.config.train import Recipe
from stylegrid.errors import Refused
from stylegrid.io import images, sources
from stylegrid.models import files as models
from stylegrid.train.data import Member, archive


@dataclass(frozen=True)
class TrainInputs:
    recipe: Recipe
    card: models.Card
    encoder: models.Arrays
    contents: list[Member]
    styles: list[Member]
    held_out: tuple[list[Member], list[Member]]
    start: models.DecoderFile | None
    teacher: models.DecoderFile | None

    def differences(self, stored: dict[str, Any]) -> list[str]:
        """The keys in which a checkpoint's recipe is another. A new release alone changes none."""
        own = self.card.recipe
        same_now = stored | {"loss": own["loss"] | stored["loss"]}
        for key in ("start_from", "teacher"):
            if stored[key] and getattr(self.recipe, key) == "shipped":
                same_now[key] = own[key]
        return [key for key, value in same_now.items() if own.get(key) != value]


def gather(recipe: Recipe) -> TrainInputs:
    contents, held_contents, content_digest = _split("content", recipe.content, recipe)
    styles, held_styles, style_digest = _split("style", recipe.style, recipe)
    start, teacher = (_decoder(key, recipe) for key in ("start_from", "teacher"))
    with sources.refusing("encoder", recipe.encoder or ""):
        encoder = models.read_encoder(recipe.vgg, max(recipe.vgg_taps), recipe.encoder)
    lineage: dict[str, Any] = {
        "content": f"{len(contents)} images, {content_digest}",
        "style": f"{len(styles)} images, {style_digest}",
        "encoder": models.digest(encoder),
        "start_from": start and start.digest,
        "teacher": teacher and teacher.digest,
    }
    card = models.Card(
        methods=recipe.method,
        encoder=recipe.vgg,
        encoder_digest=models.digest(models.up_to(encoder, recipe.transform_layer)),
        layer=recipe.transform_layer,
        stages=recipe.stages,
        skips=recipe.skips,
        student=recipe.student,
        recipe=recipe.essentials() | lineage,
    )
    for other in filter(None, (start, teacher)):
        if other.card.layer <= card.layer:
            models.require_encoder(other.card, encoder)
    if teacher and (
        teacher.card.layer != card.layer or set(card.methods) - set(teacher.card.methods)
    ):
        raise Refused("teacher: was trained for another method or layer. Make them agree.")
    if start and (start.card.stages[-2:] != card.stages[-2:] or start.card.skips != card.skips):
        raise Refused(
            "start_from: has another network or other skips than this recipe. Make them agree."
        )
    held_out = (held_contents[: len(held_styles)], held_styles[: len(held_contents)])
    return TrainInputs(
        recipe, card, encoder, contents, styles[: recipe.max_styles], held_out, start, teacher
    )


def _decoder(key: str, recipe: Recipe) -> models.DecoderFile | None:
    uri = getattr(recipe, key)
    if uri == "shipped":
        uri = models.shipped(recipe.method[0], key == "start_from" and recipe.network == "draft")
    with sources.refusing(key, uri or ""):
        return models.read_decoder(uri) if uri else None


def _split(
    place: str, locations: Sequence[str], recipe: Recipe
) -> tuple[list[Member], list[Member], str]:
    """Members to train on and to hold out, and a digest of their names and sizes."""
    listed = sorted(entry for source in locations for entry in _members(place, source))
    if not listed:
        raise Refused(f"{place}: its zip files hold no image. Name the archive of the images.")
    digest = hashlib.sha256(ascii([entry[:2] for entry in listed]).encode()).hexdigest()[:16]
    members = [member for _, _, member in listed]
    random.Random(0).shuffle(members)
    # Someone who fine-tunes on three paintings wants all three learnt; previews then reuse them.
    spare = recipe.held_out if len(members) > 4 * recipe.held_out else 0
    return members[spare:], members[: recipe.held_out], digest


def _members(place: str, source: str) -> list[tuple[str, int, Member]]:
    folder, files = sources.expand(
        place, source, lambda name: images.is_image_name(name) or images.suffix(name) == "zip"
    )
    members = []
    for file in files:
        if images.suffix(file.uri) != "zip":
            members.append((file.uri[len(folder) :], file.size, Member(file.uri)))
            continue
        try:
            entries = archive(file.uri).infolist()
        except zipfile.BadZipFile:
            raise Refused(
                f"{place}: {file.uri} is not a whole zip file. Download it again."
            ) from None
        members += (
            (entry.filename, entry.file_size, Member(file.uri, entry.filename))
            for entry in entries
            if images.is_image_name(entry.filename)
            and not any(map(sources.is_hidden, entry.filename.split("/")))
        )
    return members
