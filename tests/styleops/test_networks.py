import pytest
import safetensors.torch
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from stylegrid.config.train import NETWORKS
from stylegrid.models import files as models
from stylegrid.models import networks
from styleops.kernels.cuda import pad_channels_last
from styleops.kernels.optimize import optimize_for_inference
from styleops.kernels.winograd import WinogradConv
from styleops.linalg import mean_and_covariance, mix_channels
from styleops.networks import standalone
from styleops.networks.decoder import VggDecoder
from styleops.networks.guide import Guide
from styleops.networks.layers import Conv, UpConv
from styleops.pixels import normalised

CPU = torch.device("cpu")
sides = st.integers(2, 50)


@given(sides, sides, st.integers(1, 3))
def test_winograd_equals_the_direct_convolution_both_ways(height, width, batch):
    torch.manual_seed(height)
    conv, maps = Conv(5, 7), torch.randn(batch, 5, height, width, requires_grad=True)
    direct, fast = conv(maps), WinogradConv(conv)(maps)
    gradients = [
        torch.autograd.grad(x, (maps, *conv.parameters()), direct.detach()) for x in (fast, direct)
    ]
    torch.testing.assert_close(fast, direct, atol=1e-4, rtol=0)
    for ours, theirs in zip(*gradients, strict=True):
        torch.testing.assert_close(
            ours, theirs, atol=1e-4 * max(1, theirs.abs().max().item()), rtol=0
        )


@given(sides, sides)
def test_mixing_channels_gives_one_result_in_either_layout(height, width):
    torch.manual_seed(height)
    matrix, maps = torch.randn(1, 7, 5), torch.randn(1, 5, height, width)
    mixed = mix_channels(matrix, maps.contiguous(memory_format=torch.channels_last))
    torch.testing.assert_close(mixed, mix_channels(matrix, maps))


@given(sides, sides, st.sampled_from(["reflect", "replicate"]))
def test_the_padding_for_cuda_is_the_usual_one_with_channels_last(height, width, mode):
    maps = torch.randn(2, 5, height, width).contiguous(memory_format=torch.channels_last)
    padded = pad_channels_last(maps, 1, mode)
    assert padded.equal(torch.nn.functional.pad(maps, (1, 1, 1, 1), mode))
    assert padded.is_contiguous(memory_format=torch.channels_last)


@given(sides, sides)
def test_folded_upsampling_equals_upsampling_first(height, width):
    torch.manual_seed(width)
    layer, maps = torch.nn.Sequential(UpConv(4, 3)), torch.randn(2, 4, height, width)
    torch.testing.assert_close(optimize_for_inference(layer, CPU)(maps), layer(maps))


def flat_guide(side, channels):
    flat = torch.full((1, 3, side, side), 0.3)
    colours = (torch.eye(3)[None], torch.zeros(1, 3))
    return Guide(flat, flat, *colours, torch.ones(1, channels), None)


@pytest.mark.parametrize("stride", [4, 8])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_decoder_draws_no_frame_on_a_flat_input(network, stride):
    decoder = VggDecoder(16, NETWORKS[network][stride], {}, guided=True)
    picture = decoder.finish([decoder.enter(torch.ones(1, 16, 6, 6))], flat_guide(6 * stride, 16))
    torch.testing.assert_close(picture, picture[..., :1, :1].expand_as(picture))


@pytest.mark.parametrize("draft", [False, True])
def test_the_standalone_decoder_draws_no_frame_or_checkerboard_on_a_flat_input(draft):
    decoder = standalone.Decoder(12, 16, 6, True)
    picture = decoder.finish([decoder.enter(torch.ones(1, 16, 8, 8))], flat_guide(32, 16), draft)
    torch.testing.assert_close(picture, picture[..., :1, :1].expand_as(picture))


def test_no_pixel_of_the_standalone_model_sees_past_its_reach():
    torch.manual_seed(0)
    encoder, decoder = standalone.Encoder(12, 16, 3), standalone.Decoder(12, 16, 6, True)
    pixels = torch.rand(1, 3, 320, 320, requires_grad=True)
    guide = flat_guide(320, 16)._replace(photo=pixels, white=pixels)
    decoder.finish([decoder.enter(encoder(pixels)[0])], guide)[
        ..., 160:168, 160:168
    ].sum().backward()
    seen = pixels.grad.abs().sum((0, 1, 2)).nonzero()
    assert standalone.REACH / 2 < max(160 - seen.min(), seen.max() - 167) <= standalone.REACH


@given(sides, st.integers(1, 6))
def test_the_covariances_gradient_is_right(positions, channels):
    torch.manual_seed(positions)
    sample = torch.randn(2, channels, positions, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(mean_and_covariance, sample, fast_mode=True)


def test_the_encoder_is_torchvisions_vgg16_away_from_the_border():
    weights = safetensors.torch.load_file(models.download("timm/vgg16.tv_in1k"))
    theirs = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])[:15]
    theirs.load_state_dict({name: weights[f"features.{name}"] for name in theirs.state_dict()})
    ours, pixels = (
        optimize_for_inference(networks.vgg_of(models.read_encoder("vgg16", "relu3_3")), CPU),
        torch.rand(1, 3, 64, 64),
    )
    inner = (..., slice(5, -5), slice(5, -5))
    torch.testing.assert_close(
        ours(pixels)[0][inner], theirs(normalised(pixels))[inner], atol=2e-3, rtol=0
    )
