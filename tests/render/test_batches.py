"""What a batch asks of an accelerator, counted on tensors that hold no values.

On the meta device, reading a value back, a shape that depends on values, and mixing devices all
raise. The code takes its paths for a GPU there.
"""

from collections import Counter
from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from stylegrid import Stylizer
from stylegrid.render.content import ContentRenderer, render_each
from stylegrid.render.devices import Budget
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style
from stylegrid.stylizer import loader_of
from styleops import newton_schulz
from tests.helpers import distance, painting, photo, shorten_best

META = torch.device("meta")
MAX_OPERATIONS = 1500
# Of the six allowed, the others are for the pictures' way back.
MAX_WAITS = 4


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.overloadpacket.__name__
        if torch._C._dispatch_has_kernel_for_dispatch_key(
            function.name(), "CompositeImplicitAutograd"
        ):
            with self:
                return function.decompose(*args, **kwargs)
        result = function(*args, **kwargs)
        if getattr(result[0] if isinstance(result, tuple | list) else result, "is_meta", False):
            uploads = name == "_to_copy" and args[0].is_cpu and not kwargs.get("non_blocking")
            self.counts["waits"] += uploads or name == "_linalg_eigh"
            self.counts["operations"] += not (function.is_view or "empty" in name or "view" in name)
        return result


def counted(call):
    list(call())  # styles are described once, and not for each batch
    with Counting() as mode:
        assert len(list(call())) == 1
    return mode.counts


@pytest.fixture(params=["cwft", "projection", "adain"])
def on_meta(request, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which lacks the device
    stylizer = Stylizer(request.param, device="cpu")
    own = stylizer.renderer
    renderer = Renderer(own.model, stylizer.config, stylizer.config.spans(own.card.channels), META)
    renderer.budget = Budget(2**23, 2**23)
    return (
        stylizer,
        renderer,
        [Style(loader_of(painting(n, (128, 160))), renderer) for n in range(8)],
    )


def test_photos_with_styles_of_their_own_take_few_operations_however_many(on_meta):
    stylizer, renderer, styles = on_meta

    def batch(count):
        uint8 = torch.empty(count, 512, 512, 3, dtype=torch.uint8, device=META)
        points = [stylizer.point({"abstraction": 0.3, "variant": n}) for n in range(count)]
        return counted(lambda: render_each(renderer, uint8, [[x] for x in styles[:count]], points))

    few, many = batch(2), batch(8)
    assert few == many
    assert 100 < many["operations"] <= MAX_OPERATIONS and many["waits"] <= MAX_WAITS


@pytest.mark.parametrize("on_meta", ["cwft"], indirect=True)
def test_a_grid_of_betas_is_one_batch(on_meta):
    stylizer, renderer, styles = on_meta
    uint8, steps = torch.empty(1, 512, 512, 3, dtype=torch.uint8, device=META), [0.25, 0.5, 0.75, 1]
    axes = [{"abstraction": 0.3, "beta": {"upper": a, "lower": b}} for a in steps for b in steps]
    points = list(map(stylizer.point, axes))
    counts = counted(lambda: ContentRenderer(renderer, uint8).render(styles[:1], points))
    assert 100 < counts["operations"] <= MAX_OPERATIONS and counts["waits"] <= MAX_WAITS


class RoundingProducts(TorchDispatchMode):
    """Rounds the factors of float32 products to ten bits, as TF32 does."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if (
            function.overloadpacket.__name__ in ("mm", "bmm", "baddbmm")
            and args[-1].dtype == torch.float32
        ):
            rounded = ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF for x in args[-2:])
            args = (*args[:-2], *(x.view(torch.float32) for x in rounded))
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("quality", ["exact", "best"])
def test_a_process_that_has_chosen_tf32_gets_the_same_picture(quality, monkeypatch):
    # Each step of `best` magnifies rounding of any kind: float64 products alone change a picture by
    # half a level after one step, and by three after four.
    shorten_best(monkeypatch, (0, 1, 0), side=192)
    # Winograd's products are for CPUs, which have no TF32.
    monkeypatch.setattr("styleops.kernels.optimize.WINOGRAD_CHANNELS", 10**6)
    monkeypatch.setattr("stylegrid.render.devices.has_bfloat16", lambda device: False)
    stylizer, pair = (
        Stylizer(quality=quality, device="cpu"),
        (photo(0, (192, 192)), painting(0, (192, 192))),
    )
    usual = stylizer.stylize(*pair)
    torch.set_float32_matmul_precision("high")
    try:
        with RoundingProducts():
            assert distance(stylizer.stylize(*pair), usual) < 1.5
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_steps_that_tf32_would_ruin_are_in_float64_off_the_cpu():
    class Types(TorchDispatchMode):
        seen = set()

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if "mm" in function.overloadpacket.__name__:
                self.seen.add(args[-1].dtype)
            return function(*args, **(kwargs or {}))

    with Types():
        matrix = torch.empty(1, 8, 8, device=META)
        results = (newton_schulz.sign(matrix, 1e-3), *newton_schulz.root_and_inverse(matrix, 1e-3))
    assert Types.seen == {torch.float64} and {x.dtype for x in results} == {torch.float32}
