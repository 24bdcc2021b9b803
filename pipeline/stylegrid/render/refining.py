"""`quality: best`: optimising a picture's pixels against the style loss (Gatys et al., 2016)."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models import networks
from stylegrid.render import scaling
from stylegrid.render.batch import Batch
from stylegrid.render.devices import Rendered
from stylegrid.render.style_loss import (
    MATCHED_LAYER,
    Observer,
    Paintings,
    Targets,
    style_distance,
    transport,
)
from stylegrid.render.tiles import ALIGNMENT, LEAST_SIDE, pad, tiles
from styleops import losses
from styleops.linalg import Components
from styleops.losses import Gaussian
from styleops.painting.collage import working_size
from styleops.painting.look import LOOK
from styleops.painting.matching import nearest
from styleops.painting.subject import Subject
from styleops.pixels import affine, resize, stretch

# (B,) values, of pictures and the number of the step.
Loss = Callable[[Tensor, int], Tensor]


def refined_size(height: int, width: int) -> tuple[int, int]:
    """A thumbnail is spared the larger size."""
    small = min(height, width) < LOOK.working_side
    return working_size(height, width, LOOK.working_side if small else LOOK.best.side)


def refine(painted: Rendered, batch: Batch) -> Rendered:
    """Pictures optimised at half their size and then at the whole."""
    picture = networks.to_pixels(painted.uint8)
    photo = networks.to_pixels(scaling.resize(batch.photos.uint8, refined_size(*batch.photos.size)))
    steps = LOOK.best.steps
    shares = (0, steps[0] / (steps[0] + 4 * steps[1]), 1)
    for level, halvings in enumerate((1, 0)):
        size = [n >> halvings for n in photo.shape[2:]]
        if min(size) >= LEAST_SIDE:
            start, small = resize(picture, size), resize(photo, size)
            can_halve = not halvings and min(size) >= 2 * LEAST_SIDE
            layers = {k: x for k, x in LOOK.best.style if can_halve or not k.startswith("half")}
            in_turn = [_whole_loss(one, small, batch) for one in _observers(layers, batch)]
            progress = partial(_report, batch, shares[level], shares[level + 1], last=False)
            change = _optimise(start, in_turn, batch.photos.subject, batch, level, progress)
            picture = picture + resize(change, picture.shape[2:])
    return Rendered(networks.to_uint8(picture), painted.finite & picture.sum().isfinite())


def refine_marks(picture: Rendered, batch: Batch) -> Rendered:
    """Pictures larger than the refined size, a tile at a time.

    Each tile is to change as the papers' transform would change the whole, so a sky stays calm.
    """
    (height, width), uint8, finite = picture.uint8.shape[1:3], pad(picture.uint8), picture.finite
    photo = scaling.resize(batch.photos.uint8, (height, width))
    judged = []
    for observer in _observers(dict(LOOK.best.fine_style), batch):
        targets = observer.targets(observer.paintings(batch, min(height, width)), batch)
        own = {name: Gaussian(sample) for name, sample in observer.see_bytes(uint8).items()}
        judged.append((observer, own, targets, observer.scales(observer.see_bytes(photo), targets)))
    parts, result = (
        tiles(uint8.shape[1], uint8.shape[2], LOOK.best.tile**2, LOOK.best.overlap),
        uint8.clone(),
    )
    maps = [stretch(x, [n // ALIGNMENT for n in uint8.shape[1:3]]) for x in batch.photos.subject]
    for index, tile in enumerate(parts):
        start = networks.to_pixels(tile.cut(uint8))
        in_turn = [_tile_loss(start, *one) for one in judged]
        subject = Subject(*map(tile.of_map, maps))
        progress = partial(_report, batch, index / len(parts), (index + 1) / len(parts), last=True)
        change = _optimise(start, in_turn, subject, batch, 2, progress)
        tile.paste(networks.to_uint8(start + change), result)
        finite = finite & change.sum().isfinite()
    return Rendered(result[:, :height, :width], finite)


def _report(batch: Batch, start: float, stop: float, share: float, last: bool) -> None:
    """A share of one of the two stages, as a share of the picture."""
    steps, working = LOOK.best.steps, math.prod(refined_size(*batch.photos.size))
    own = math.prod(batch.photos.size)
    first = working * steps[1] / (working * steps[1] + (own > working) * own * steps[2] / 2)
    share = start + (stop - start) * share
    batch.renderer.on_progress(0.99 * (first + (1 - first) * share if last else first * share))


def _observers(layers: Mapping[str, float], batch: Batch) -> list[Observer]:
    # float16 lacks the range for gradients.
    halved = batch.renderer.precision.decoder == torch.bfloat16
    dtype = torch.bfloat16 if halved else torch.float32
    return [Observer(layers, in_grey, dtype) for in_grey in (False, True)]


def _whole_loss(observer: Observer, photo: Tensor, batch: Batch) -> Loss:
    """The style, the photo's deepest features and edges, and the painting's nearest features."""
    best, visible, side = LOOK.best, batch.photos.visible, min(photo.shape[2:])
    paintings, own = observer.paintings(batch, side), observer.see(photo, visible)
    targets = observer.targets(paintings, batch)
    scales, deepest = observer.scales(own, targets), list(observer.layers)[-1]
    matches = _matches(own[MATCHED_LAYER], targets[MATCHED_LAYER], paintings, batch)
    # Held as firmly at every abstraction, the photo would undo the picture's large shapes.
    loosened = [max(0, point.abstraction - LOOK.loosens_from) for point in batch.points]
    hold = 0.5 ** (batch.renderer.column(loosened).flatten() / best.halving)
    subject = batch.photos.subject
    focus = stretch(subject.main.maximum(subject.face), photo.shape[2:]).square()

    def loss(picture: Tensor, step: int) -> Tensor:
        seen = observer.see(picture, visible, shift=7 * step)
        edges = sum(losses.structure(picture, photo, n) for n in best.structure_sides)
        return (
            style_distance(seen, targets, scales)
            + hold * best.content * (1 - losses.correlation(seen[deepest], own[deepest]))
            + best.matches * (1 - losses.correlation(seen[MATCHED_LAYER], matches))
            + hold * best.structure * edges
            + best.subject_edges * losses.structure(picture, photo, side, focus)
        )

    return loss


def _matches(own: Tensor, target: Gaussian, paintings: Sequence[Paintings], batch: Batch) -> Tensor:
    """For each of the photo's transformed features, the paintings' nearest by cosine."""
    moved = transport(Gaussian(own), target) @ (own - own.mean(2, keepdim=True))
    keys = torch.cat([one.keys for one in paintings], 2) - target.mean[..., None]
    offsets = -1e9 * (batch.brush.shares(1.0) == 0).repeat_interleave(LOOK.best.keys, 1)
    found = nearest(moved.mT, F.normalize(keys, dim=1).mT, offsets)
    return moved.lerp(keys.take_along_dim(found[:, None], 2), LOOK.best.hardness)


def _tile_loss(
    start: Tensor, observer: Observer, whole: Targets, wanted: Targets, scales: Mapping[str, Tensor]
) -> Loss:
    targets = {}
    for name, sample in observer.see(start).items():
        own, matrix = Gaussian(sample), transport(whole[name], wanted[name])
        if name != "pixels":
            mean = wanted[name].mean + (matrix @ (own.mean - whole[name].mean)[..., None])[..., 0]
            own = Gaussian.of_moments(mean, matrix @ own.covariance @ matrix.mT)
        targets[name] = own
    return lambda picture, step: style_distance(
        observer.see(picture, shift=7 * step), targets, scales
    )


def _optimise(
    start: Tensor,
    losses_in_turn: Sequence[Loss],
    subject: Subject,
    batch: Batch,
    stage: int,
    on_progress: Callable[[float], None],
) -> Tensor:
    """The change to `start`. It is made in the painting's colours, so it brings in no others."""
    best, size = LOOK.best, start.shape[2:]
    steps, rate = best.steps[stage], best.learning_rates[stage]
    in_colour, in_grey = losses_in_turn
    held = best.subject * subject.main + best.face * subject.on_faces(LOOK.faces.likeness)
    held, colours = stretch(held, size), Components.of(batch.palette())
    colouring, no_offset = colours.matrix(colours.scales), 0 * colours.mean
    pyramid = [
        start.new_zeros(*start.shape[:2], *(math.ceil(n / 2**depth) for n in size)).requires_grad_()
        for depth in range(best.pyramid)
    ]

    def white_change() -> Tensor:
        total = pyramid[-1]
        for finer in reversed(pyramid[:-1]):
            total = finer + stretch(total, finer.shape[2:])
        return total

    optimiser = torch.optim.Adam(pyramid, betas=best.adam)
    for step in range(steps):
        with torch.enable_grad():
            white = white_change()
            picture = start + affine(colouring, no_offset, white)
            clamped = picture.clamp(0, 1)
            # Each picture's terms are its own, and Adam treats each value alone.
            loss = (
                (in_grey if step % (best.grey_steps + 1) else in_colour)(clamped, step).mean()
                + (held * white.square()).mean()
                + best.layout * F.adaptive_avg_pool2d(white, best.layout_side).square().mean()
                + (picture - clamped).abs().mean()
            )
            optimiser.zero_grad()
            (len(start) * loss).backward()
        optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
        optimiser.step()
        on_progress((step + 1) / steps)
    return affine(colouring, no_offset, white_change())
