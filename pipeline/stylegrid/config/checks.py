"""Holding a spec's settings against the model that is to render them."""

from stylegrid.config.axes import Point
from stylegrid.config.grid import Defaults
from stylegrid.config.render import RenderConfig
from stylegrid.errors import Refused
from stylegrid.io.locations import refusing
from stylegrid.models import files
from stylegrid.models.editions import EDITIONS, LATEST


def model_for(
    config: RenderConfig, uri: str | None = None, any_quality: bool = False
) -> files.ModelFile:
    """`uri` is where the model is now, if not where the settings name it."""
    uri = uri or config.model_file()
    with refusing("model", uri):
        model = files.read_model(uri)
    require_fit(config, model.card, uri, any_quality)
    return model


def require_fit(
    config: RenderConfig, card: files.Card, uri: str, any_quality: bool = False
) -> None:
    if config.method not in card.methods:
        trained = " and ".join(card.methods)
        raise Refused(
            f"model: {uri} was trained for {trained}, not {config.method}. Set method to match."
        )
    if card.student and config.quality != "draft" and not any_quality:
        raise Refused(
            f"quality: {uri} is a distilled model, which renders only drafts. Set quality: draft."
        )


def default_axes(config: RenderConfig, card: files.Card) -> Defaults:
    """A mirror keeps its shapes, so that its labels still fit."""
    edition = config.edition or LATEST
    # An earlier edition's defaults held for every model, and its roots' ids have them.
    single_pass = config.layout == "mirror" or (edition == LATEST and not card.collage)
    return {} if single_pass else EDITIONS[edition].axes


def require_drawable(config: RenderConfig, card: files.Card, point: Point) -> None:
    """Refuse a picture that needs an earlier look, or a collage that the model does not take."""
    if config.is_single_pass(point):
        return
    if (edition := config.edition or LATEST) < LATEST:
        raise Refused(
            f"edition: above abstraction 0 and at quality best, this release cannot draw edition "
            f"{edition}'s pictures. Set `edition: latest` for the current look, or go on with "
            f"stylegrid {EDITIONS[edition].release}, which draws them."
        )
    if point.abstraction and not card.collage:
        raise Refused(
            "grid.abstraction: this model draws in a single pass, and takes no collage. "
            "Set abstraction to 0, or use the default model."
        )
