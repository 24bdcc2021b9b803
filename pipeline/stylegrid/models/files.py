"""Weight files: finding, checking and writing them. Nothing here loads torch or a pickle."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from stylegrid.errors import Refused
from stylegrid_manifests import storage

Arrays = dict[str, np.ndarray]
MethodName = Literal["cwft", "projection", "adain"]

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"
HUB_REPOSITORIES = {"vgg16": "timm/vgg16.tv_in1k", "vgg19": "timm/vgg19.tv_in1k"}
CONVS_PER_BLOCK = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}


class Card(BaseModel, frozen=True):
    """What a decoder's file says about itself."""

    format: int = FORMAT_VERSION
    methods: tuple[MethodName, ...]
    encoder: Literal["vgg16", "vgg19"]
    encoder_digest: str
    layer: str
    preprocessing: Literal["imagenet"] = "imagenet"
    stages: tuple[tuple[int, ...], ...]
    skips: bool
    student: tuple[int, ...] | None = None  # the widths of a distilled encoder in the same file
    recipe: dict[str, Any] = {}

    @property
    def layers(self) -> list[str]:
        return [name for name in vgg_layers(self.encoder) if name <= self.layer]

    @property
    def stride(self) -> int:
        return stride_of(self.layer)

    @property
    def channels(self) -> int:
        return min(64 * self.stride, 512)


@dataclass(frozen=True)
class DecoderFile:
    card: Card
    weights: Arrays
    digest: str


@dataclass(frozen=True)
class Model:
    """All that a worker needs to build the networks."""

    decoder: DecoderFile
    encoder: Arrays


def stride_of(layer: str) -> int:
    return 2 ** (int(layer.removeprefix("relu")[0]) - 1)


def vgg_layers(encoder: str) -> dict[str, str]:
    """Each layer's name, with its key in torchvision's weights."""
    keys, index = {}, 0
    for block, convs in enumerate(CONVS_PER_BLOCK[encoder], 1):
        for conv in range(1, convs + 1):
            keys[f"relu{block}_{conv}"] = f"features.{index}"
            index += 2
        index += 1
    return keys


def digest(arrays: Arrays) -> str:
    total = hashlib.sha256()
    for name in sorted(arrays):
        total.update(name.encode() + np.ascontiguousarray(arrays[name]).tobytes())
    return total.hexdigest()[:32]


def up_to(encoder: Arrays, layer: str) -> Arrays:
    return {key: value for key, value in encoder.items() if key.partition(".")[0] <= layer}


def shipped(method: str, draft: bool = False) -> str:
    family = "cwft" if method == "cwft" else "projection"
    return str(SHIPPED / f"{family}{'-draft' if draft else ''}.safetensors")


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


def read_decoder(uri: str) -> DecoderFile:
    weights, notes = unpack(uri)
    try:
        card = Card.model_validate(notes)
    except ValidationError:
        raise Refused(
            f"{uri} is not a stylegrid decoder. Name the decoder.safetensors of a training run."
        ) from None
    return DecoderFile(card, weights, digest(weights))


def read_encoder(name: str, layer: str, uri: str | None = None) -> Arrays:
    """A VGG's layers up to `layer`, from Hugging Face or from the file at `uri`."""
    keys = {
        f"{ours}.{part}": f"{theirs}.{part}"
        for ours, theirs in vgg_layers(name).items()
        for part in ("weight", "bias")
        if ours <= layer
    }
    if uri is None:
        with safetensors.safe_open(download(HUB_REPOSITORIES[name]), "numpy") as file:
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
    except OSError as error:
        raise Refused(
            f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
            f"Fetch its {filename} another way and name it under `encoder`."
        ) from error


def with_encoder(decoder: DecoderFile, uri: str | None = None) -> Model:
    encoder = read_encoder(decoder.card.encoder, decoder.card.layer, uri)
    require_encoder(decoder.card, encoder)
    return Model(decoder, encoder)


def require_encoder(card: Card, encoder: Arrays) -> None:
    if digest(up_to(encoder, card.layer)) != card.encoder_digest:
        raise Refused(
            f"The decoder was trained on other {card.encoder} weights than these. "
            "Name the weights that it was trained on under `encoder`."
        )
