"""Training a standalone model as it is used: alone and over a collage, over a range of betas."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stylegrid.models.networks import StyleModel
from stylegrid.train.cascade_objective import CascadeObjective
from stylegrid.train.perceptual import Encoded, PerceptualLoss
from styleops import cascade
from styleops.painting import collage
from styleops.transforms import cwft
from styleops import losses
from styleops.painting import palette
from styleops.painting import patches
from styleops.networks.guide import Collage
from styleops.networks.standalone import STRIDE
from styleops.linalg import Components
from styleops.painting.terms import component_gains

Gains = Callable[[Components], Tensor]

# Mixing is learnt much sooner than drawing marks from nothing is.
SINGLE_PASS_SHARE = 0.7
DRAFT_SHARE_OF_SINGLE_PASSES, DRAFT_SHARE_OF_COLLAGES = 0.5, 0.2
BETA_SHARE, LEAST_BETA = 0.2, 0.15
LEAST_ABSTRACTION = 0.15
# The layers whose target covariance the betas change.
BAND_LAYERS = ("relu2_2", "relu3_3", "brush relu2_2")
# The terms that hold the photo lose this share of their weight at abstraction 1.
CONTENT_RELIEF = 0.75


class CollageObjective(CascadeObjective):
    def __init__(
        self, model: StyleModel, perceptual: PerceptualLoss, teacher: StyleModel | None
    ) -> None:
        super().__init__(model, perceptual)
        self.teacher = teacher

    def forward(
        self, method: str, content: Encoded, style: Encoded, seed: int
    ) -> dict[str, Tensor]:
        draws, loss = random.Random(seed), self.perceptual.loss
        single = draws.random() < SINGLE_PASS_SHARE
        abstraction = 0.0 if single else draws.triangular(LEAST_ABSTRACTION, 1, 0.5)
        draft = draws.random() < (
            DRAFT_SHARE_OF_SINGLE_PASSES if single else DRAFT_SHARE_OF_COLLAGES
        )
        gains = _drawn_betas(draws) if method == "cwft" and draws.random() < BETA_SHARE else None
        # The model works on turned crops, so it cannot learn a hatching that the VGG misses.
        turns, images = draws.randrange(4), (content.pixels, content.features, style.pixels)
        photo, features, painting = (image.rot90(turns, (2, 3)) for image in images)
        under = _collage(photo, features, painting, abstraction, gains, seed)
        colours = Components.of(painting.flatten(2))
        turned = self._pass(method, photo, painting, colours, abstraction, draft, under, gains)
        picture, wanted = turned.rot90(-turns, (2, 3)), self._wanted(content.features, style, True)
        terms = self.perceptual.terms(picture, content, _with_betas(style, gains), wanted)
        # Betas number a model's own components, so the teacher's would be other ones.
        if self.teacher and single and not gains:
            with torch.no_grad():
                taught = self._pass(method, photo, painting, colours, 0, False, model=self.teacher)
            terms["teacher"] = loss.teacher_weight * losses.pixel_error(turned, taught)
        if not under:
            return terms
        side, subject = photo.shape[2], under.subject
        edges = torch.stack([losses.structure(turned, photo, side // n, subject) for n in (1, 2)])
        terms["subject"] = loss.subject_weight * edges.sum(0)
        terms["paint"] = loss.paint_weight * _foreign(turned, under, colours)
        hold = loss.collage_content * (1 - CONTENT_RELIEF * abstraction)
        shares = {"content": hold, "transform": hold, "smoothness": 0}
        return {name: shares.get(name, 1) * values for name, values in terms.items()}

    def previews(self, content: Encoded, style: Encoded) -> Iterator[tuple[str, Tensor]]:
        photo, painting, methods = content.pixels, style.pixels, self.model.card.methods
        colours = Components.of(painting.flatten(2))
        uses = {f"{methods[0]} draft": (methods[0], 0.0, True)}
        uses |= {f"{methods[0]} collage": (methods[0], 0.5, False)}
        uses |= {method: (method, 0.0, False) for method in methods}
        for name, (method, abstraction, draft) in uses.items():
            under = _collage(photo, content.features, painting, abstraction, None, 0)
            picture = self._pass(method, photo, painting, colours, abstraction, draft, under)
            yield name, picture.clamp(0, 1)


def _drawn_betas(draws: random.Random) -> Gains:
    cut = draws.uniform(0.3, 0.7)
    beta = draws.sample([1, draws.uniform(LEAST_BETA, 0.7)], 2)
    return partial(
        component_gains, bands=[cwft.Band(0, cut, True), cwft.Band(cut, 1, True)], beta=beta
    )


def _with_betas(style: Encoded, gains: Gains | None) -> Encoded:
    """With the covariances that the betas ask for."""
    if not gains:
        return style
    targets = dict(style.gaussians)
    for name in targets.keys() & BAND_LAYERS:
        own = Components.of_covariance(targets[name].mean, targets[name].covariance)
        root = cwft.colouring(own, gains(own))
        targets[name] = losses.Gaussian.of_moments(own.mean, root @ root.mT)
    return replace(style, gaussians=targets)


@torch.no_grad()
def _collage(
    photos: Tensor,
    vgg_features: Tensor,
    paintings: Tensor,
    abstraction: float,
    gains: Gains | None,
    seed: int,
) -> Collage | None:
    if not abstraction:
        return None
    subjects, made = cascade.subject_map(vgg_features), []
    count = 2 if photos.shape[2] < 256 else 3
    unturned = torch.eye(3, device=photos.device)
    for photo, painting, subject in zip(
        *(x.split(1) for x in (photos, paintings, subjects)), strict=True
    ):
        sources = []
        for level in reversed(range(count)):
            own = patches.Patches.of(cascade.resized(painting, (painting.shape[2] >> level,) * 2))
            beta = gains(own.components) if gains else torch.ones_like(own.components.scales)
            sources.append(patches.Source([own], [1], cwft.colouring(own.components, beta)))
        colours = palette.colour_sample(painting)
        levels = collage.levels(F.avg_pool2d(photo, 2), None, colours, unturned, count, seed)
        made.append(collage.built(levels, sources, subject, abstraction))
    size = [n // STRIDE for n in photos.shape[2:]]
    return Collage(torch.cat(made), F.interpolate(subjects, size, mode="bilinear"))


def _foreign(picture: Tensor, under: Collage, colours: Components) -> Tensor:
    """Fine detail that is not the collage's, away from the subject. It looks embossed."""
    apart = picture - under.pixels
    detail = (apart - F.avg_pool2d(apart, 5, 1, 2, count_include_pad=False)).abs().mean(1, True)
    free = cascade.freedom(1, under.subject)
    return (F.avg_pool2d(detail, STRIDE) * free).mean((1, 2, 3)) / (colours.scales[:, 0] + 0.05)
