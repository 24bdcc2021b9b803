"""All that a recipe refers to, gathered and checked once, before any worker starts."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stylegrid.config import load as specs
from stylegrid.config.train import NETWORKS, Recipe
from stylegrid.errors import Refused
from stylegrid.io import readers, sources
from stylegrid.io.locations import refusing
from stylegrid.models import editions
from stylegrid.models import files as models
from stylegrid.models import vgg as vgg_layers
from stylegrid.train import checkpoints
from styleops.networks import standalone

MODEL_KEYS = ("start_from", "teacher")
SHIPPED = ("shipped", editions.PAPER)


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
    steps_done: int


def gather(recipe: Recipe) -> TrainInputs:
    with refusing("output", recipe.output):
        checkpoint = checkpoints.latest(recipe.output)
    stored = checkpoint.recipe if checkpoint else {}
    if stored.get("teacher") and stored["network"] != "standalone":
        raise Refused(
            f"output: {recipe.output} holds a distilling run on a VGG, which stylegrid 0.5.0 can "
            "finish. Or name its checkpoint under start_from, with a new output and no teacher."
        )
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
    encoder = models.up_to(vgg, recipe.transform_layer)
    card = _card(recipe.essentials() | lineage, models.digest(encoder))
    _require_agreement(card, vgg, start, teacher)
    if checkpoint and (changed := _differences(recipe, card.recipe, stored)):
        raise Refused(
            f"output: {recipe.output} holds a run that differs in {', '.join(changed)}. Choose a "
            "new output; to build on that run, name its decoder under start_from."
        )
    held_out = (held_contents[: len(held_styles)], held_styles[: len(held_contents)])
    styles, steps_done = styles[: recipe.max_styles], checkpoint.step if checkpoint else 0
    return TrainInputs(recipe, card, vgg, contents, styles, held_out, start, teacher, steps_done)


def _differences(recipe: Recipe, own: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    """Keys that only one release has do not count, and nor do other shipped weights."""
    ours, theirs = (
        {**keys, **{f"loss.{k}": x for k, x in keys["loss"].items()}} for keys in (own, stored)
    )
    shipped = {key for key in MODEL_KEYS if stored[key] and getattr(recipe, key) in SHIPPED}
    return sorted(
        k for k in (ours.keys() & theirs.keys()) - {"loss", *shipped} if ours[k] != theirs[k]
    )


def _model(key: str, recipe: Recipe, stored: dict[str, Any]) -> models.ModelFile | None:
    uri = getattr(recipe, key)
    if uri in SHIPPED:
        # A run goes on from the shipped weights that it began with, whatever ships now.
        uri = (stored.get(key) and editions.with_digest(stored[key])) or _shipped(uri, recipe)
    if not uri:
        return None
    with refusing(key, uri):
        state, notes = models.unpack(uri)
        if "step" not in notes:
            return models.read_model(uri)
    prefix, keys = "weights.", notes["recipe"]
    weights = {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}
    return models.ModelFile(_card(keys, ""), weights, models.digest(weights))


def _shipped(name: str, recipe: Recipe) -> str:
    method = recipe.method[0]
    if name == editions.PAPER:
        return editions.paper(method)
    if recipe.standalone or not (recipe.network or recipe.needs_a_vgg):
        return editions.shipped(method)
    return editions.shipped(method, recipe.network == "draft", editions.ON_VGG)


def _following(recipe: Recipe, start: models.ModelFile | None, stored: dict[str, Any]) -> Recipe:
    """Where a spec does not name its network, it follows its checkpoint or its `start_from`."""
    keys: dict[str, Any] = {"network": "compact" if recipe.needs_a_vgg else "standalone"}
    if card := _card(stored, "") if stored else start and start.card:
        if card.standalone:
            keys = {"network": "standalone", "width": card.width, "collage": card.collage}
        elif not recipe.standalone:
            name = next(name for name, sizes in NETWORKS.items() if card.stages in sizes.values())
            keys = {"network": name, "skips": card.skips}
    return specs.validated(Recipe, keys | recipe.model_dump(exclude_unset=True), "", "spec")


def _card(keys: dict[str, Any], encoder_digest: str) -> models.Card:
    """Of the model that a recipe of any release trains, from the keys that a checkpoint keeps."""
    common: dict[str, Any] = {"methods": tuple(dict.fromkeys(keys["method"])), "recipe": keys}
    if keys["network"] == "standalone":
        return models.Card(
            encoder="own",
            width=keys["width"],
            collage=keys.get("collage", False),
            channels=keys["width"] * 4 // 3,
            stride=standalone.STRIDE,
            reach=standalone.REACH,
            ridge=standalone.RIDGE,
            **common,
        )
    layer = keys["layer"] or vgg_layers.layer_for(keys["method"][0])
    shape = vgg_layers.geometry(layer)
    encoder = {"encoder": keys["vgg"], "encoder_digest": encoder_digest, "layer": layer, **shape}
    decoder = {"stages": NETWORKS[keys["network"]][shape["stride"]], "skips": keys["skips"]}
    return models.Card.model_validate(encoder | decoder | common)


def _require_agreement(
    card: models.Card,
    vgg: models.Arrays,
    start: models.ModelFile | None,
    teacher: models.ModelFile | None,
) -> None:
    def shape(one: models.Card) -> tuple[object, ...]:
        return one.width, one.stages[-2:], one.skips is True

    if start and shape(start.card) != shape(card):
        raise Refused(
            "start_from: has another network or other skips than this recipe. Make them agree."
        )
    if teacher and (not teacher.card.standalone or set(card.methods) - set(teacher.card.methods)):
        raise Refused("teacher: must be a standalone model that was trained for these methods.")
    if start and start.card.encoder_digest and start.card.layer <= card.layer:
        models.require_encoder(start.card, vgg)


def _split(
    place: str, locations: Sequence[str], recipe: Recipe
) -> tuple[list[str], list[str], str]:
    """Images to train on and to hold out, and a digest of their names and sizes."""
    # Checkpoints hold a digest of these names, so their form is fixed.
    listed = sorted(
        (readers.name_in_archive(file.uri) or file.uri[len(listing.folder) :], file.size, file.uri)
        for listing in (sources.expand(place, source, True) for source in locations)
        for file in listing.images
    )
    digest = hashlib.sha256(ascii([entry[:2] for entry in listed]).encode()).hexdigest()[:16]
    uris = [uri for _, _, uri in listed]
    random.Random(0).shuffle(uris)
    # Someone who fine-tunes on three paintings wants all three learnt; previews then reuse them.
    spare = recipe.held_out if len(uris) > 4 * recipe.held_out else 0
    return uris[spare:], uris[: recipe.held_out], digest
