"""All that a recipe refers to, gathered and checked once, before any worker starts."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stylegrid.config import load as specs
from stylegrid.config.train import Recipe
from stylegrid.errors import Refused
from stylegrid.io import readers, sources
from stylegrid.io.locations import refusing
from stylegrid.models import editions
from stylegrid.models import files as models
from stylegrid.models.vgg import geometry
from stylegrid.train import checkpoints
from styleops.networks import standalone

MODEL_KEYS = ("start_from", "teacher")


@dataclass(frozen=True)
class TrainInputs:
    recipe: Recipe
    card: models.Card
    vgg: models.Arrays  # the loss network, and the encoder unless the model has its own
    contents: list[str]
    styles: list[str]
    held_out: tuple[list[str], list[str]]
    start: models.ModelFile | None
    teacher: models.ModelFile | None


def gather(recipe: Recipe) -> TrainInputs:
    with refusing("output", recipe.output):
        checkpoint = checkpoints.latest(recipe.output)
    stored = checkpoint.recipe if checkpoint else {}
    start, teacher = (_model(key, recipe, stored) for key in MODEL_KEYS)
    recipe = _following(recipe, start, stored)
    contents, held_contents, content_digest = _split("content", recipe.content, recipe)
    styles, held_styles, style_digest = _split("style", recipe.style, recipe)
    if recipe.loss.network == "narrow":
        vgg = models.unpack(models.NARROW_VGG)[0]
    else:
        with refusing("encoder", recipe.encoder or ""):
            vgg = models.read_encoder(recipe.vgg, max(recipe.vgg_taps), recipe.encoder)
    lineage = {
        "content": f"{len(contents)} images, {content_digest}",
        "style": f"{len(styles)} images, {style_digest}",
        "encoder": models.digest(vgg),
        "start_from": start and start.digest,
        "teacher": teacher and teacher.digest,
    }
    card = models.Card(
        methods=tuple(dict.fromkeys(recipe.method)),
        recipe=recipe.essentials() | lineage,
        **_architecture(recipe, vgg),
    )
    _require_agreement(card, vgg, start, teacher)
    if checkpoint and (changed := _differences(recipe, card.recipe, stored)):
        raise Refused(
            f"output: {recipe.output} holds a run that differs in {', '.join(changed)}. Choose a "
            "new output; to build on that run, name its decoder under start_from."
        )
    held_out = (held_contents[: len(held_styles)], held_styles[: len(held_contents)])
    return TrainInputs(
        recipe, card, vgg, contents, styles[: recipe.max_styles], held_out, start, teacher
    )


def _differences(recipe: Recipe, own: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    """Keys that a later release has added do not count, and nor do other shipped weights."""
    shipped = {
        key: own[key] for key in MODEL_KEYS if stored[key] and getattr(recipe, key) == "shipped"
    }
    if recipe.standalone:
        stored = {"collage": False} | stored
    stored = stored | shipped | {"loss": own["loss"] | stored["loss"]}
    return [key for key, value in stored.items() if own.get(key) != value]


def _model(key: str, recipe: Recipe, stored: dict[str, Any]) -> models.ModelFile | None:
    uri = getattr(recipe, key)
    if uri == "shipped":
        # A run goes on from the shipped weights that it began with, whatever ships now.
        uri = (stored.get(key) and editions.with_digest(stored[key])) or _shipped(key, recipe)
    with refusing(key, uri or ""):
        return models.read_model(uri) if uri else None


def _shipped(key: str, recipe: Recipe) -> str:
    given = recipe.model_fields_set
    needs_vgg = {"network", "teacher", "layer", "skips", "vgg", "encoder"} & given
    if recipe.standalone or not needs_vgg:
        return editions.shipped(recipe.method[0])
    draft = key == "start_from" and recipe.network == "draft"
    return editions.shipped(recipe.method[0], draft, editions.ON_VGG)


def _following(recipe: Recipe, start: models.ModelFile | None, stored: dict[str, Any]) -> Recipe:
    """Where a spec does not name its network, it follows its checkpoint or its `start_from`."""
    keys: dict[str, Any] = {}
    if start and start.card.standalone:
        keys["collage"] = start.card.collage
        if "network" not in recipe.model_fields_set:
            keys |= {"network": "standalone", "width": start.card.width}
    if stored.get("network") == "standalone":
        keys["collage"] = stored.get("collage", False)
    if not keys:
        return recipe
    return specs.validated(Recipe, keys | recipe.model_dump(exclude_unset=True), "", "start_from")


def _architecture(recipe: Recipe, vgg: models.Arrays) -> dict[str, Any]:
    if recipe.standalone:
        return {
            "encoder": "own",
            "width": recipe.width,
            "collage": recipe.collage,
            "channels": recipe.width * 4 // 3,
            "stride": standalone.STRIDE,
            "reach": standalone.REACH,
            "ridge": standalone.RIDGE,
        }
    return {
        "encoder": recipe.vgg,
        "encoder_digest": models.digest(models.up_to(vgg, recipe.transform_layer)),
        "layer": recipe.transform_layer,
        "stages": recipe.stages,
        "skips": recipe.skips,
        "student": recipe.student,
        **geometry(recipe.transform_layer),
    }


def _require_agreement(
    card: models.Card,
    vgg: models.Arrays,
    start: models.ModelFile | None,
    teacher: models.ModelFile | None,
) -> None:
    def shape(one: models.Card) -> tuple[object, ...]:
        return one.width, one.stages[-2:], one.skips

    if start and shape(start.card) != shape(card):
        raise Refused(
            "start_from: has another network or other skips than this recipe. Make them agree."
        )
    if teacher and (
        teacher.card.layer != card.layer or set(card.methods) - set(teacher.card.methods)
    ):
        raise Refused("teacher: was trained for another method or layer. Make them agree.")
    for other in filter(None, (start, teacher)):
        if not other.card.standalone and other.card.layer <= card.layer:
            models.require_encoder(other.card, vgg)


def _split(
    place: str, locations: Sequence[str], recipe: Recipe
) -> tuple[list[str], list[str], str]:
    """Images to train on and to hold out, and a digest of their names and sizes."""
    listed = sorted(
        (_name(file.uri, listing.folder), file.size, file.uri)
        for listing in (sources.expand(place, source, True) for source in locations)
        for file in listing.images
    )
    digest = hashlib.sha256(ascii([entry[:2] for entry in listed]).encode()).hexdigest()[:16]
    uris = [uri for _, _, uri in listed]
    random.Random(0).shuffle(uris)
    # Someone who fine-tunes on three paintings wants all three learnt; previews then reuse them.
    spare = recipe.held_out if len(uris) > 4 * recipe.held_out else 0
    return uris[spare:], uris[: recipe.held_out], digest


def _name(uri: str, folder: str) -> str:
    """Checkpoints hold a digest of these names, so their form is fixed."""
    return readers.name_in_archive(uri) or uri[len(folder) :]
