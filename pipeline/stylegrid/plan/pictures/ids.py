"""A picture's id and path."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

from stylegrid.config.axes import NEUTRAL, Point
from stylegrid.config.bands import Span
from stylegrid.config.render import RenderConfig
from stylegrid.io.formats import OUTPUT_SUFFIXES, stem
from stylegrid.models.editions import EDITIONS, LATEST
from stylegrid.models.files import ModelFile
from stylegrid.plan.inputs.files import InputSet
from stylegrid.plan.pictures.tasks import Output

# Raise this when the same inputs, weights and settings come to give another picture.
ALGORITHM_VERSION = 1
# Every id holds these axes. Any other enters an id only away from its neutral value.
ALWAYS_IN_ID = ("alpha", "keep_colour", "stroke")
STEM_BYTES = 80


class Naming:
    def __init__(
        self, config: RenderConfig, spans: Sequence[Span], model: ModelFile, dpi: int | None = None
    ) -> None:
        self.config, self.spans = config, spans
        self.mirror = config.layout == "mirror"
        self.format = config.file_format
        self._look = EDITIONS[config.edition or LATEST].look
        settings = [
            *(ALGORITHM_VERSION, model.digest, model.card.encoder_digest),
            *(config.method, config.quality, config.layout),
            *(config.size, config.crop, config.style_size, config.preview_size),
            *(self.format, None if self.format == "png" else config.jpeg_quality),
            *([dpi] if dpi else []),
        ]
        self._settings = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:32]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_point_key"}

    @cached_property
    def _point_key(self) -> Callable[[Point], str]:
        return lru_cache(2**17)(self._describe)

    def key(self, point: Point) -> str:
        """Equal for the same settings and point, which may still be a range to draw from."""
        described = f"{point}{self._look_of(point)}" if point.is_drawn else self._point_key(point)
        return f"{self._settings} {described}"

    def _look_of(self, point: Point) -> str:
        return f" look={self._look}" if self._look and not self.config.is_single_pass(point) else ""

    def _describe(self, point: Point) -> str:
        """Leaves out bands at full strength, so a grid that gains an axis keeps its ids."""
        places = ("mean", *(f"{s.start:.9f}-{s.stop:.9f}-{s.by_variance}" for s in self.spans))
        betas = sorted(f"{p}={b + 0.0}" for p, b in zip(places, point.beta, strict=False) if b != 1)
        shares = zip(*point.mix, strict=True) if len(point.mix) > 1 else ()
        mixes = sorted(zip(places, shares, strict=False))
        values = {name: getattr(point, name) + 0 for name in NEUTRAL}  # -0.0 + 0 is 0.0
        always = [float(values.pop(name)) for name in ALWAYS_IN_ID]
        others = (f"{name}={x}" for name, x in sorted(values.items()) if x != NEUTRAL[name])
        return " ".join(map(str, (*always, betas, mixes, *others))) + self._look_of(point)

    def outputs(
        self, inputs: InputSet, points: Sequence[Point], trees: Sequence[str], copy: int = 0
    ) -> list[Output]:
        """`trees` gives each point's folder in the mirror layout, and ends with / unless empty."""
        start = f"{self._settings}\0{copy}\0{inputs.content.name}\0{inputs.content.digest}"
        for style in inputs.styles:
            start += f"\0{style.name}\0{style.identity}"
        if inputs.mask:
            outside = inputs.outside.digest if inputs.outside else "-"
            start += f"\0mask {inputs.mask.identity}\0{outside}"
        if inputs.start:
            start += f"\0start {inputs.start.digest} {self._look}"
        name, ending = inputs.content.name, OUTPUT_SUFFIXES[self.format or "png"]
        if not self.mirror:
            name = f"{name[: name.rfind('/') + 1]}{pair_stem(inputs)}__"
        elif self.format:
            name = f"{stem(name)}.{ending}"

        outputs = []
        for point, tree in zip(points, trees, strict=True):
            key = f"{start}\0{self._point_key(point)}\0{tree}"
            id_ = hashlib.sha256(key.encode()).hexdigest()[:20]
            path = f"images/{tree}{name}" if self.mirror else f"images/{name}{id_}.{ending}"
            outputs.append(Output(id_, path, point))
        return outputs


def pair_stem(inputs: InputSet) -> str:
    styles = "+".join(stem(style.name.rpartition("/")[2]) for style in inputs.styles)
    return f"{_clipped(stem(inputs.content.name.rpartition('/')[2]))}__{_clipped(styles)}"


def _clipped(name: str) -> str:
    return name.encode()[:STEM_BYTES].decode(errors="ignore")
