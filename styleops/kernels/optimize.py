"""Puts the faster layers into a network."""

import copy
import math
from typing import TypeGuard, TypeVar

import torch
from torch import nn

from styleops import products
from styleops.kernels import cuda
from styleops.kernels.upsampling import FoldedUpConv
from styleops.kernels.winograd import WinogradConv
from styleops.networks.layers import Conv, UpConv

Network = TypeVar("Network", bound=nn.Module)

# Below this many channels in and out, Winograd's transforms cost more than they save. With AVX-512
# they always do.
WINOGRAD_CHANNELS = math.inf if torch.backends.cpu.get_cpu_capability() == "AVX512" else 72


def optimize_for_training(
    network: Network, device: torch.device, dtype: torch.dtype = torch.float32
) -> Network:
    """Changes the network in place. Its parameters keep their names and their order.

    `dtype` is what its layers will compute in.
    """
    network.to(device).to(memory_format=torch.channels_last)
    for name, layer in list(network.named_modules()):
        if type(layer) is UpConv:
            network.set_submodule(name, layer := FoldedUpConv(layer))
        if isinstance(layer, Conv) and device.type != "cpu":
            layer.pad, layer.convolve = cuda.pad_channels_last, products.convolve_without_tf32
        elif dtype == torch.float32 and _suits_winograd(layer):
            network.set_submodule(name, WinogradConv(layer))
    return network


def optimize_for_inference(
    network: Network, device: torch.device, dtype: torch.dtype = torch.float32
) -> Network:
    """A frozen copy that computes the same function faster. Gradients still reach its input."""
    network = copy.deepcopy(network).requires_grad_(False).eval().to(dtype)
    for layer in optimize_for_training(network, device, dtype).modules():
        if isinstance(layer, Conv):
            layer.fixed_kernel = layer.kernel().detach()
            if device.type == "cpu":
                layer.convolve = products.convolve
    return network


def _suits_winograd(layer: nn.Module) -> TypeGuard[Conv]:
    return (
        type(layer) is Conv
        and layer.kernel_size == (3, 3)
        and layer.in_channels * layer.out_channels >= WINOGRAD_CHANNELS**2
    )
