"""A training spec."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stylegrid.choices import MethodName
from stylegrid.config.fields import (
    Count,
    Location,
    Locations,
    OutputLocation,
    Section,
    location_or,
    one_or_more,
)
from stylegrid.models import vgg as vgg_layers

Weight = Annotated[float, Field(ge=0)]
Stages = tuple[tuple[int, ...], ...]

# Stage widths, by the network's name and the stride of the layer that it decodes.
NETWORKS: dict[str, dict[int, Stages]] = {
    "compact": {
        4: ((96, 96, 96, 96), (48, 48), ()),
        8: ((128, 128), (96, 96, 96, 96), (48, 48), ()),
    },
    "draft": {4: ((48, 48, 48), (16,), ()), 8: ((64,), (48, 48, 48), (16,), ())},
    "mirror": {
        4: ((256, 256, 128), (128, 64), (64,)),
        8: ((256,), (256, 256, 256, 128), (128, 64), (64,)),
    },
}
NARROW_LAYER = "relu4_2"  # the narrow VGG's last

# What `network: standalone` takes for the keys that a spec leaves out.
STANDALONE_DEFAULTS = {"bold_styles": True}
STANDALONE_LOSS = {
    "network": "narrow",
    "style_weight": 8,
    "style_layers": {"pixels": 0.4, "relu1_2": 0.8, "relu2_2": 1, "relu3_3": 1.3, "relu4_2": 1.3},
    "brush_weight": 6,
    "content_weight": 1.5,
    "content_layers": {"relu3_3": 1, "relu4_2": 1},
    "transform_weight": 6,
    "smoothness_weight": 10,
    "lattice_weight": 36,
    "overshoot_weight": 8,
}


class Loss(Section):
    network: Literal["vgg", "narrow"] = "vgg"
    """What sees the pictures: the real VGG, or the narrow one that ships in the package."""
    style: Literal["wasserstein", "mean_covariance", "mean_deviation", "gram", "reconstruction"] = (
        "wasserstein"
    )
    """How a picture's statistics are compared with the style's. `reconstruction` uses no style."""
    style_weight: Weight = 12
    style_layers: dict[str, Weight] = {
        "pixels": 0.5, "relu1_2": 1, "relu2_2": 1, "relu3_3": 1, "relu4_3": 1,
    }  # fmt: skip
    """Layers and their relative weights."""
    normalised: bool = False
    """Scale each of the VGG's channels to a mean of 1, as in the papers' VGG."""
    brush_weight: Weight = 0
    """The style term again, on lightness alone and at half the size."""
    levelled: bool = False
    """That lightness gets an even histogram, so that tone cannot stand in for strokes."""
    content: Literal["correlation", "distance"] = "correlation"
    content_weight: Weight = 0.4
    content_layers: dict[str, Weight] = {"relu3_3": 1, "relu4_3": 1}
    transform_weight: Weight = 3
    """Pulls the picture's features towards the transformed ones."""
    identity_weight: Weight = 0
    """A VGG's decoder must also give back an image from its own features, as at alpha 0."""
    kl_weight: Weight = 0
    """Huang's KL term, at the transform's layer."""
    smoothness_weight: Weight = 32
    """Against grain where the content is flat."""
    lattice_weight: Weight = 60
    """Against checkerboards and hatching."""
    overshoot_weight: Weight = 1
    """Against pixels outside 0 to 1."""
    subject_weight: Weight = 2
    """Over a collage, holds the finest edges of faces and other fine structure."""
    collage_content: Weight = 2.3
    """Over a collage, the content and transform terms count this many times, at most."""
    paint_weight: Weight = 4
    """Over a collage, against fine marks that are not the collage's."""
    teacher_weight: Weight = 40
    """The pixel distance from the teacher's single pass."""

    @property
    def is_perceptual(self) -> bool:
        """Without these terms no picture goes through the VGG, and a step is far cheaper."""
        style_weight = self.style_weight * (self.style != "reconstruction")
        weights = (style_weight, self.brush_weight, self.content_weight)
        return any((*weights, self.transform_weight, self.kl_weight))


class Recipe(Section):
    """Train a decoder. The run ends with <output>/decoder.safetensors."""

    kind: Literal["train"]
    content: Annotated[Locations, Field(min_length=1)]
    """Photos: folders, patterns or zip files, on disk or S3."""
    style: Annotated[Locations, Field(min_length=1)]
    """Paintings, in the same forms."""
    output: OutputLocation
    steps: Count
    method: Annotated[tuple[MethodName, ...], one_or_more(MethodName), Field(min_length=1)] = (
        "cwft",
    )
    """Several methods take turns, and share the decoder."""
    workers: Count | None = None
    """Omitted: one per GPU, or one. Never more than `batch`."""
    gpu: bool | None = None
    """Omitted: if the cluster has any. Set it to autoscale from none."""
    vgg: Literal["vgg16", "vgg19"] = "vgg16"
    encoder: Location | None = None
    """A safetensors file of the VGG's weights. Omitted: from Hugging Face."""
    layer: Literal["relu3_3", "relu4_1"] | None = None
    """Where the transform acts. Omitted: relu3_3 for cwft, relu4_1 for the others."""
    network: Literal["standalone", "mirror", "compact", "draft"] | None = None
    """Omitted: that of `start_from`; or `standalone`, unless a key is only for a VGG's decoder."""
    width: Annotated[int, Field(ge=6, le=384, multiple_of=6)] = 48
    """The channels of a standalone network's main layers."""
    collage: bool = True
    """Whether a standalone network mixes in the style's patches. Omitted: as `start_from` does."""
    skips: bool | Literal["features"] = True
    """Whether a VGG's decoder also sees the recoloured photo, or the encoder's earlier features."""
    start_from: Annotated[str, Field(min_length=1), location_or("shipped", "paper")] | None = None
    """A model or a checkpoint to go on from: a file, `shipped` or `paper`."""
    teacher: Annotated[str, Field(min_length=1), location_or("shipped")] | None = None
    """A standalone model whose single passes are imitated: a file, or `shipped`."""
    loss: Loss = Loss()
    batch: Annotated[int, Field(ge=1, le=1024)] = 4
    """Pairs per step, over all workers together."""
    size: Annotated[int, Field(ge=32, le=2048)] = 256
    """Images are resized to this short side, then cropped."""
    style_size: Annotated[int, Field(ge=32, le=2048)] | None = None
    """Styles larger than `size` keep their own short side, up to this."""
    bold_styles: bool = False
    """Take the busiest of three style crops, and raise its contrast."""
    crop: Annotated[int, Field(ge=32, multiple_of=16)] = 128
    reuse: Annotated[int, Field(ge=1, le=16)] = 1
    """How many partners each encoded crop meets. Above 1 saves encoding on a CPU."""
    max_styles: Count | None = None
    """Train on a seeded choice of this many styles."""
    optimiser: Literal["soap", "adam"] = "soap"
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    schedule: Literal["trapezoid", "inverse", "constant"] = "trapezoid"
    """All warm up. `trapezoid` falls to 0 over the last half; `inverse` is 1 / (1 + 5e-5 step)."""
    seed: Annotated[int, Field(ge=0)] = 0
    held_out: Annotated[int, Field(ge=0, le=256)] = 4
    """Pairs kept out of training, for scores and previews."""
    checkpoint_every: Count = 500
    """Steps between checkpoints, which also bring held-out scores and a preview."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_network(cls, keys: dict[str, Any]) -> dict[str, Any]:
        if keys.get("network") != "standalone" or not isinstance(keys.get("loss", {}), dict):
            return keys
        return STANDALONE_DEFAULTS | keys | {"loss": STANDALONE_LOSS | keys.get("loss", {})}

    @property
    def standalone(self) -> bool:
        return self.network == "standalone"

    @property
    def transform_layer(self) -> str:
        """For a standalone network, where the loss applies the papers' transform."""
        return self.layer or vgg_layers.layer_for("cwft" if self.standalone else self.method[0])

    @property
    def vgg_taps(self) -> set[str]:
        judged = {*self.loss.style_layers, *self.loss.content_layers} - {"pixels"}
        own = {self.transform_layer, *self.skip_layers}
        return own | judged if self.loss.is_perceptual else own

    @property
    def skip_layers(self) -> tuple[str, ...]:
        return vgg_layers.skip_layers(self.transform_layer) if self.skips == "features" else ()

    @property
    def needs_a_vgg(self) -> bool:
        """Whether the spec sets anything that is only for the decoder of a VGG."""
        given, layers = self.loss.model_fields_set, set[str]()
        for key in given & {"style_layers", "content_layers"}:
            layers |= set(getattr(self.loss, key))
        too_deep = max(layers, default="") > NARROW_LAYER and "network" not in given
        keys = {"layer", "skips", "vgg", "encoder"} & self.model_fields_set
        return bool(keys or too_deep or self.loss.style == "reconstruction")

    def essentials(self) -> dict[str, Any]:
        """The settings that decide the weights, without any path."""
        places = {"content", "style", "output", "encoder", "start_from", "teacher"}
        return self.model_dump(mode="json", exclude={"workers", "gpu", "checkpoint_every", *places})

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop {self.crop} is larger than size {self.size}; lower it")
        if self.standalone:
            self._fits_a_standalone_network()
        elif self.network and self.loss.network == "narrow":
            raise ValueError("loss.network: narrow needs network: standalone")
        elif self.network and self.teacher:
            raise ValueError("teacher: needs network: standalone, which draws its own drafts")
        if unknown := self.vgg_taps - set(vgg_layers.layers(self.vgg)):
            raise ValueError(f"{self.vgg} has no layer {min(unknown)}; write one like relu2_2")
        if not (sum(self.loss.style_layers.values()) and sum(self.loss.content_layers.values())):
            raise ValueError("style_layers and content_layers each need a layer with a weight")
        return self

    def _fits_a_standalone_network(self) -> None:
        if self.layer or self.skips is not True:
            raise ValueError(
                "layer and skips are for the decoders of a VGG; "
                "remove them, or set network: compact"
            )
        if self.loss.style == "reconstruction":
            raise ValueError("loss.style: reconstruction is for the decoders of a VGG")
        if self.loss.network == "narrow" and max(self.vgg_taps) > NARROW_LAYER:
            raise ValueError("the narrow VGG ends at relu4_2; set loss.network: vgg to go deeper")
