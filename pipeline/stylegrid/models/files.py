"""Weight files: finding, checking and writing them. Nothing here loads torch or a pickle."""

import hashlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ValidationError, model_validator

from stylegrid.choices import MethodName
from stylegrid.errors import Refused
from stylegrid.models import vgg
from stylegrid_manifests import storage

Arrays = dict[str, np.ndarray]

FORMAT_VERSION = 4
WEIGHTS = Path(__file__).parent / "weights"
NARROW_VGG = str(WEIGHTS / "narrow-vgg.safetensors")
FINISHER = str(WEIGHTS / "finisher.safetensors")
SUBJECT_FINDER = str(WEIGHTS / "subject.safetensors")
# Past this many values, an image's statistics come from an even sample of its positions.
MAX_SAMPLE_VALUES = 2**25
# A standalone model has few channels, so far fewer positions tell their covariance.
STANDALONE_SAMPLE_VALUES = 2**18


class Card(BaseModel, frozen=True):
    """What a model's file says about itself."""

    format: int = FORMAT_VERSION
    methods: tuple[MethodName, ...]
    encoder: Literal["own", "vgg16", "vgg19"]
    channels: int  # of the features that the transform acts on
    stride: int
    reach: int  # in pixels: how far tiles must overlap
    ridge: float = 0.0
    preprocessing: Literal["imagenet"] = "imagenet"
    recipe: dict[str, Any] = {}

    # Of a model with its own encoder.
    width: int = 0
    collage: bool = False  # whether it paints abstraction with the style's patches

    # Of a model on a VGG.
    encoder_digest: str = ""
    layer: str = ""
    stages: tuple[tuple[int, ...], ...] = ()
    skips: bool | Literal["features"] = True  # True stands for the recoloured photo
    student: tuple[int, ...] | None = None  # the widths of a distilled encoder in the same file

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, notes: dict[str, Any]) -> dict[str, Any]:
        if notes.get("format") == 1 and "layer" in notes:
            return notes | vgg.geometry(notes["layer"])
        return notes

    @property
    def standalone(self) -> bool:
        return self.encoder == "own"

    @property
    def skip_layers(self) -> tuple[str, ...]:
        return vgg.skip_layers(self.layer) if self.skips == "features" else ()

    def sampling_step(self, pixels: int) -> int:
        """Statistics take every so many positions along each axis of an image this large."""
        values = pixels // self.stride**2 * self.channels
        if self.standalone:
            return max(1, round(math.sqrt(values / STANDALONE_SAMPLE_VALUES)))
        values *= 2 ** (1 + len(self.skip_layers)) - 1  # each level has twice the values
        return math.ceil(math.sqrt(values / MAX_SAMPLE_VALUES))


@dataclass(frozen=True)
class ModelFile:
    card: Card
    weights: Arrays
    digest: str


@dataclass(frozen=True)
class Model:
    """All that a worker needs to build the networks."""

    file: ModelFile
    vgg: Arrays  # empty if the model has its own encoder


def digest(arrays: Arrays) -> str:
    total = hashlib.sha256()
    for name in sorted(arrays):
        total.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return total.hexdigest()[:32]


def up_to(encoder: Arrays, layer: str) -> Arrays:
    return {key: value for key, value in encoder.items() if key.partition(".")[0] <= layer}


def pack(arrays: Arrays, notes: dict[str, Any]) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {"stylegrid": json.dumps(notes)})


def unpack(uri: str) -> tuple[Arrays, dict[str, Any]]:
    """The inverse of `pack`. Other programs' files have no notes."""
    try:
        data = storage.read(uri)
        arrays = safetensors.numpy.load(data)
    except (FileNotFoundError, IsADirectoryError):
        raise Refused(f"{uri} is not a file. Name a .safetensors file.") from None
    except (safetensors.SafetensorError, KeyError, TypeError):
        raise Refused(
            f"{uri} is not a safetensors file of float16 or float32 weights. Pickled weights "
            "(.pt, .pth) are never loaded; convert them with safetensors.torch.save_file."
        ) from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    notes = json.loads(header.get("__metadata__", {}).get("stylegrid", "{}"))
    if notes.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise Refused(f"{uri} was written by a newer stylegrid. Upgrade to open it.")
    return arrays, notes


def read_model(uri: str) -> ModelFile:
    weights, notes = unpack(uri)
    try:
        card = Card.model_validate(notes)
    except ValidationError:
        raise Refused(
            f"{uri} is not a stylegrid decoder. Name the decoder.safetensors of a training run."
        ) from None
    return ModelFile(card, weights, digest(weights))


def read_encoder(name: str, layer: str, uri: str | None = None) -> Arrays:
    """A VGG's layers up to `layer`, from Hugging Face or from the file at `uri`."""
    keys = {
        f"{ours}.{part}": f"{theirs}.{part}"
        for ours, theirs in vgg.layers(name).items()
        for part in ("weight", "bias")
        if ours <= layer
    }
    if uri is None:
        with safetensors.safe_open(download(vgg.HUB_REPOSITORIES[name]), "numpy") as file:
            return {ours: file.get_tensor(theirs) for ours, theirs in keys.items()}
    arrays, _ = unpack(uri)
    if missing := sorted(set(keys.values()) - set(arrays)):
        raise Refused(f"{uri} lacks {missing[0]}. Name torchvision's {name}, as safetensors.")
    return {ours: arrays[theirs].astype(np.float32) for ours, theirs in keys.items()}


def download(repository: str) -> str:
    import huggingface_hub as hub

    filename = "model.safetensors"
    if isinstance(cached := hub.try_to_load_from_cache(repository, filename), str):
        return cached
    try:
        return hub.hf_hub_download(repository, filename)
    except Exception as error:  # the hub's client, its proxy and its transport each have their own
        raise Refused(
            f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
            f"Fetch its {filename} another way and name it under `encoder`."
        ) from error


def with_encoder(file: ModelFile, uri: str | None = None) -> Model:
    if file.card.standalone:
        return Model(file, {})
    encoder = read_encoder(file.card.encoder, file.card.layer, uri)
    require_encoder(file.card, encoder)
    return Model(file, encoder)


def require_encoder(card: Card, encoder: Arrays) -> None:
    if digest(up_to(encoder, card.layer)) != card.encoder_digest:
        raise Refused(
            f"The decoder was trained on other {card.encoder} weights than these. "
            "Name the weights that it was trained on under `encoder`."
        )
