"""The layers of VGG-16 and VGG-19, by name."""

HUB_REPOSITORIES = {"vgg16": "timm/vgg16.tv_in1k", "vgg19": "timm/vgg19.tv_in1k"}
CONVS_PER_BLOCK = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
# Further than any output pixel of a decoder can see, in strides of the transform's layer.
REACH_IN_STRIDES = 14


def layers(encoder: str) -> dict[str, str]:
    """Each layer's name, with its key in torchvision's weights."""
    keys, index = {}, 0
    for block, convs in enumerate(CONVS_PER_BLOCK[encoder], 1):
        for conv in range(1, convs + 1):
            keys[f"relu{block}_{conv}"] = f"features.{index}"
            index += 2
        index += 1
    return keys


def geometry(layer: str) -> dict[str, int]:
    """The channels, stride and reach of a model whose transform acts at this layer."""
    stride = 2 ** (int(layer.removeprefix("relu")[0]) - 1)
    return {"channels": min(64 * stride, 512), "stride": stride, "reach": REACH_IN_STRIDES * stride}


def skip_layers(layer: str) -> tuple[str, ...]:
    """What skip connections carry to a decoder of this layer, the deepest first."""
    return tuple(name for name in ("relu3_1", "relu2_1") if name[:5] < layer[:5])


def layer_for(method: str) -> str:
    """Where the method's paper applies its transform."""
    return "relu3_3" if method == "cwft" else "relu4_1"
