"""Training a standalone model as it is used: alone and over a collage, over a range of betas."""

import random
from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models import networks
from stylegrid.models.networks import StyleModel
from stylegrid.train.objective import Objective, full_strength
from stylegrid.train.perceptual import Encoded, PerceptualLoss
from styleops import losses
from styleops.linalg import Components, widened
from styleops.networks.guide import Collage, Guide
from styleops.networks.standalone import STRIDE
from styleops.networks.subject import ALIGNMENT
from styleops.painting.brush import Brush
from styleops.painting.collage import build_collage
from styleops.painting.look import LOOK
from styleops.painting.matching import Source
from styleops.painting.patches import Patches
from styleops.painting.subject import Subject
from styleops.pixels import halve, resize, sample, whiten
from styleops.transforms import cwft
from styleops.transforms.methods import METHODS, WHOLE

# Mixing is learnt much sooner than drawing marks from nothing is.
SINGLE_PASS_SHARE = 0.7
DRAFT_SHARE_OF_SINGLE_PASSES, DRAFT_SHARE_OF_COLLAGES = 0.5, 0.2
BETA_SHARE, LEAST_BETA = 0.2, 0.15
LEAST_ABSTRACTION = 0.15
# The layers whose target covariance the betas change.
BAND_LAYERS = ("relu2_2", "relu3_3", "brush relu2_2")
# The terms that hold the photo lose this share of their weight at abstraction 1.
CONTENT_RELIEF = 0.75
VGG_RIDGE = 0.3


class StandaloneObjective(Objective):
    def __init__(
        self, model: StyleModel, perceptual: PerceptualLoss, teacher: StyleModel | None
    ) -> None:
        super().__init__(model, perceptual)
        self.teacher = teacher

    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        draws, loss = random.Random(seed), self.perceptual.loss
        single = draws.random() < SINGLE_PASS_SHARE or not self.model.card.collage
        abstraction = 0.0 if single else draws.triangular(LEAST_ABSTRACTION, 1, 0.5)
        draft = draws.random() < (
            DRAFT_SHARE_OF_SINGLE_PASSES if single else DRAFT_SHARE_OF_COLLAGES
        )
        brush = _brush(method, content.pixels, abstraction, seed)
        if method == "cwft" and draws.random() < BETA_SHARE:
            brush = _with_drawn_betas(brush, draws)
        # The model works on turned crops, so it cannot learn a hatching that the VGG misses.
        turns = draws.randrange(4)
        photo, painting = (
            x.rot90(turns, (2, 3)).contiguous() for x in (content.pixels, style.pixels)
        )
        subject = None if single else _subject(content.pixels, turns)
        turned, under = self.draw(photo, painting, brush, draft, subject)
        wanted = None
        if loss.transform_weight:  # it says which mark belongs where, which the style loss does not
            ours, theirs = (one.levels[0].relu() for one in (content, style))
            wanted = cwft.differentiable_transform(ours, theirs, VGG_RIDGE)
        picture = turned.rot90(-turns, (2, 3))
        terms = self.perceptual.terms(picture, content, _targets(style, brush), wanted)
        # Betas number a model's own components, so the teacher's would be other ones.
        if self.teacher and single and brush.bands == WHOLE:
            with torch.no_grad():
                taught = self.draw(photo, painting, brush, False, model=self.teacher)[0]
            terms["teacher"] = loss.teacher_weight * losses.pixel_error(turned, taught)
        if not under:
            return terms
        side = photo.shape[2]
        edges = [losses.structure(turned, photo, side // n, under.subject) for n in (1, 2)]
        terms["subject"] = loss.subject_weight * torch.stack(edges).sum(0)
        terms["paint"] = loss.paint_weight * _foreign(turned, under, painting)
        hold = loss.collage_content * (1 - CONTENT_RELIEF * abstraction)
        shares = {"content": hold, "transform": hold, "smoothness": 0}
        return {name: shares.get(name, 1) * values for name, values in terms.items()}

    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        photo, methods = content.pixels, self.model.card.methods
        uses = {f"{methods[0]} draft": (methods[0], 0.0, True)}
        if self.model.card.collage:
            uses[f"{methods[0]} collage"] = (methods[0], 0.3, False)
        uses |= {method: (method, 0.0, False) for method in methods}
        for name, (method, abstraction, draft) in uses.items():
            brush = _brush(method, photo, abstraction, 0)
            subject = _subject(photo, 0) if abstraction else None
            yield name, self.draw(photo, style.pixels, brush, draft, subject)[0].clamp(0, 1)

    def draw(
        self,
        photo: Tensor,
        painting: Tensor,
        brush: Brush,
        draft: bool,
        subject: Subject | None = None,
        model: StyleModel | None = None,
    ) -> tuple[Tensor, Collage | None]:
        """The decoder's picture, with gradients through the statistics, and the collage under it.

        Without a `subject` it is a single pass. `model` defaults to our own.
        """
        model = model or self.model
        encoder, decoder, ridge = model.encoder, model.decoder, model.card.ridge
        assert encoder
        with self.perceptual.autocast(photo.device):
            content, style = (widened(encoder(image)[0]) for image in (photo, painting))
        if brush.method == "cwft":
            moved = cwft.differentiable_transform(content.relu(), style.relu(), ridge)
            if brush.bands != WHOLE:
                own = Components.of(style.relu().flatten(2))
                moved = cwft.rescale(moved, own, brush.gains(own, 0))
        else:
            method = METHODS[brush.method](ridge)
            prepared = method.prepare(content, method.measure(content.flatten(2)))
            mean, (part,) = method.split(prepared, method.describe(style.flatten(2)), WHOLE, None)
            moved = part.features() + mean[..., None, None]
        colours = Components.of(painting.flatten(2))
        white = whiten(photo, Components.of(photo.flatten(2)))
        means = (colours.mean, style.relu().mean((2, 3)))
        guide = Guide(photo, white, colours.matrix(colours.scales), *means, None)
        collage = subject and _collage(guide, painting, brush, subject)
        with self.perceptual.autocast(photo.device):
            entered = [decoder.enter(moved)]
            return decoder.finish(entered, guide._replace(collage=collage), draft), collage


def _brush(method: str, photos: Tensor, abstraction: float, seed: int) -> Brush:
    abstractions = photos.new_full((len(photos), 1, 1, 1), abstraction)
    seeds = torch.full((len(photos),), seed, device=photos.device)
    return Brush(method, WHOLE, full_strength(photos), abstractions, seeds, None)


def _with_drawn_betas(brush: Brush, draws: random.Random) -> Brush:
    cut, (alpha, _, mix) = draws.uniform(0.3, 0.7), brush.strengths
    beta = alpha.new_tensor([1, *draws.sample([1, draws.uniform(LEAST_BETA, 0.7)], 2)])
    return brush._replace(
        bands=(cwft.Band(0, cut, True), cwft.Band(cut, 1, True)),
        strengths=brush.strengths._replace(beta=beta[None], mix=mix[..., [0, 1, 1]]),
    )


def _targets(style: Encoded, brush: Brush) -> Encoded:
    """With the covariances that the betas ask for."""
    targets = dict(style.gaussians)
    for name in targets.keys() & BAND_LAYERS if brush.bands != WHOLE else ():
        own = Components.of_covariance(targets[name].mean, targets[name].covariance)
        root = brush.colouring(own, 0)
        targets[name] = losses.Gaussian.of_moments(own.mean, root @ root.mT)
    return replace(style, gaussians=targets)


@torch.no_grad()
def _subject(photos: Tensor, turns: int) -> Subject:
    """Found upright, as the faces were when the network learnt them."""
    size = [ALIGNMENT * max(2, round(n / ALIGNMENT)) for n in photos.shape[2:]]
    upright = Subject.of(
        networks.frozen(networks.subject_finder, photos.device)(resize(photos, size))
    )
    return Subject(*(maps.rot90(turns, (2, 3)) for maps in upright))


@torch.no_grad()
def _collage(guide: Guide, paintings: Tensor, brush: Brush, subject: Subject) -> Collage:
    levels = [
        Patches.stack([Patches.of(painting, LOOK.collage) for painting in level.split(1)])
        for level in (halve(paintings), paintings)
    ]
    gains = [brush.gains(levels[-1].keys.components, 0)]
    coarse, fine = (Source([patches], gains, brush, LOOK.collage) for patches in levels)
    return build_collage(guide, sample(paintings, LOOK.palette.colours), coarse, fine, subject)


def _foreign(picture: Tensor, under: Collage, painting: Tensor) -> Tensor:
    """Fine detail that is not the collage's, away from the subject. It looks embossed."""
    apart = picture - under.pixels
    detail = (apart - F.avg_pool2d(apart, 5, 1, 2, count_include_pad=False)).abs().mean(1, True)
    free, contrast = 1 - LOOK.protection * under.subject, Components.of(painting.flatten(2)).scales
    return (F.avg_pool2d(detail, STRIDE) * free).mean((1, 2, 3)) / (contrast[:, 0] + 0.05)
