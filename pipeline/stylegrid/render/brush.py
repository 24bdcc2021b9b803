"""What a point's betas, variant and blend mean for a collage."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stylegrid.config.axes import MAX_STROKE, Point
from stylegrid.render.renderer import Renderer
from stylegrid.render.styles import Style
from styleops import cwft, patches
from styleops.statistics import Components
from styleops.terms import component_gains, per_component
from styleops.variants import Variation, keeping_variance

# With only the leading components, the painting is this many octaves larger, the abstraction is
# higher by this share, and the finest marks are weaker by this share. The later ones reverse the
# first and the last.
OCTAVES, ABSTRACTION_SHARE, MARKS_SHARE = 0.8, 0.5, 0.4
# Each step of the tilt needs the painting's patches at other sizes.
TILT_STEPS = 4


class Brush:
    """The leading components of patches are broad shapes, and the later ones are fine marks."""

    def __init__(
        self, renderer: Renderer, styles: Sequence[Style], point: Point, working_side: int
    ) -> None:
        self.bands, self.styles, self.point = renderer.bands, styles, renderer.for_every_band(point)
        self.tilt = self._tilt(working_side)
        self.abstraction = min(1, point.abstraction * (1 + ABSTRACTION_SHARE * max(0, self.tilt)))
        self.marks = 1 - MARKS_SHARE * self.tilt

    def _gains(self, own: Components) -> Tensor:
        gains = component_gains(own, self.bands, self.point.beta[1:])
        varied = Variation.of([self.point.variant], gains.shape[1], gains.device).gains
        return gains * keeping_variance(varied, gains * own.scales)

    def _tilt(self, side: int) -> float:
        """From 1, if the gains leave only the leading components, to -1 for only the later ones."""
        tilt = 0.0
        for style, mix in zip(self.styles, self.point.mix, strict=True):
            own = style.patches(self.point.stroke, side).components
            leading = cwft.membership(own, cwft.Band(0, 0.5, by_variance=True))
            shares = torch.cat([leading, 1 - leading]) * cwft.variance_shares(own)
            gains = (shares * self._gains(own).square()).sum(1) / (shares.sum(1) + 1e-9)
            tilt += mix[0] * float((gains[0] - gains[1]) / (gains.sum() + 1e-9))
        return round(tilt * TILT_STEPS) / TILT_STEPS

    def source(self, side: int, depth: float) -> patches.Source:
        """A blend takes patches by the first band's weights at `depth` 0, and the last's at 1."""
        by_rank = sorted(range(len(self.bands)), key=lambda index: self.bands[index].start)
        stroke = min(MAX_STROKE, self.point.stroke * 2 ** (OCTAVES * self.tilt))
        paintings, shares, roots = [style.patches(stroke, side) for style in self.styles], [], []
        for painting, (_, *mix) in zip(paintings, self.point.mix, strict=True):
            own = painting.components
            roots.append(
                cwft.colouring(own, self._gains(own) * per_component(own, self.bands, mix))
            )
            shares.append((1 - depth) * mix[by_rank[0]] + depth * mix[by_rank[-1]])
        return patches.Source(paintings, shares, torch.stack(roots).sum(0))
