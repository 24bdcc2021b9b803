"""Holding a spec's settings against the model that is to render them."""

from stylegrid.config.bands import Span
from stylegrid.config.render import RenderConfig
from stylegrid.errors import Refused
from stylegrid.io.locations import refusing
from stylegrid.models import files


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
    if config.quality not in card.qualities and not any_quality:
        raise Refused(
            f"quality: {uri} is a distilled model, which renders only drafts. Set quality: draft."
            if card.student
            else f"quality: draft needs a distilled model, and {uri} is none. Distil one with "
            "`teacher`."
        )


def spans_for(config: RenderConfig, model: files.ModelFile) -> tuple[Span, ...]:
    try:
        return config.spans(model.card.channels)
    except ValueError as error:
        raise Refused(f"bands: {error}.") from None
