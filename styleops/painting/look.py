"""The settings that decide a picture above abstraction 0, and at quality best.

Their digest is part of each such picture's id, so a change to them needs a new edition. Sizes are
in pixels, and a side is a picture's short side. Single passes depend on none of this.
"""

from typing import NamedTuple


class Search(NamedTuple):
    """How one level of a picture is rebuilt from the painting's patches."""

    patch: int = 32  # its side. Patches overlap by half, and are compared at half the size.
    keys: int = 1024  # the painting's patches to choose from
    frequencies: int = 8  # of lightness along each axis, by which patches are compared
    mean_weight: float = 0.3  # of a patch's mean colour in the comparison
    recolouring: float = 0.7  # how far a patch's mean colour moves to that of its place
    transform: float = 1.0  # how far the picture's descriptors move to the painting's statistics
    boldness: float = 1.25  # the descriptors' gain, since the nearest patch is a blander one
    noise: float = 0.15  # in the descriptors, so that a plain sky is not one patch repeated
    evenness: float = 0.1  # favours patches that nothing else resembles, so that all get used
    window: float = 5  # the power of the sine that fades a patch. More is crisper and blockier.


class Palette(NamedTuple):
    colours: int = 256  # sampled from each image
    spread: float = 0.07  # a colour moves to the mean of the painting's that lie about this near
    rounds: int = 8  # of Sinkhorn's scaling. Fewer keep more of the photo's own proportions.
    max_gain: float = 1.25  # of the contrast, to make up for what those means lose
    table_side: int = 9  # the transport is worked out on a cube of colours with this many steps
    strength: float = 1.0  # times the abstraction: how far the finished picture's areas move


class Bands(NamedTuple):
    """What betas and variants do beside choosing patches. Each is at a tilt of 1: see `Brush`."""

    octaves: float = 0.8  # by which the painting is enlarged
    abstraction: float = 0.5  # the share by which it rises
    steps: int = 3  # of the tilt, since each needs the painting's patches at another size
    decay: float = 1.2  # a usual painting's variances fall with this power of their rank


class Faces(NamedTuple):
    side: int = 384  # at which they are looked for
    chances: tuple[float, float] = (0.1, 0.35)  # from no face to a whole one, as the network says
    reach: int = 13  # in places of the face map: a face that fills this square counts as large
    plain: float = 1.0  # how far the collage gives way to the photo on a face
    likeness: tuple[float, float] = (0.65, 0.2)  # of the photo in a small face, and in a large one
    marks: tuple[float, float] = (0.0, 0.6)  # the share of the finest marks on each


class Finishing(NamedTuple):
    sampled: int = 4096  # the places that statistics are taken from
    least_contrast: float = 0.02  # added to an image's own, so that a flat one's noise stays small
    least_share: float = 0.8  # of the painting's contrast, that a picture is taken to have
    max_pixels: int = 2**20  # a larger image is known by an excerpt
    ridge: float = 0.05  # weaker directions of the features are amplified less


class Best(NamedTuple):
    """Optimising the pixels. Weights are relative to a style loss of 1 for the photo."""

    side: int = 384  # of the picture that is optimised as a whole
    steps: tuple[int, int, int] = (9, 48, 9)  # at half that size, at that size, and above
    learning_rates: tuple[float, float, float] = (0.04, 0.04, 0.02)
    adam: tuple[float, float] = (0.8, 0.95)
    pyramid: int = 4  # levels of the change that is optimised
    style: tuple[tuple[str, float], ...] = (
        *(("pixels", 0.4), ("relu1_1", 1), ("relu1_2", 1), ("relu2_2", 1.6), ("relu3_3", 1.5)),
        *(("relu4_2", 0.5), ("half relu1_2", 1), ("half relu2_2", 1), ("half relu3_3", 1)),
        ("half relu4_2", 1),
    )
    # Above `side` only the marks change, which the first layers see.
    fine_style: tuple[tuple[str, float], ...] = (
        *(("pixels", 0.4), ("relu1_1", 1), ("relu1_2", 1), ("relu2_2", 1.6), ("relu3_3", 1.5)),
    )
    band_layers: tuple[str, ...] = ("relu2_2", "relu3_3", "half relu2_2")  # where the betas act
    grey_steps: int = 2  # after each step in colour, so that colour cannot stand in for strokes
    content: float = 0.2  # holds the photo's deepest features
    matches: float = 0.3  # pulls each feature to the painting's nearest
    keys: int = 4096  # of the painting's features, to match against
    hardness: float = 0.7  # 1 pulls to the match alone, and 0 to the photo's transformed feature
    ridge: float = 0.3  # of the whitening of the VGG's features
    structure: float = 0.15  # holds the photo's edges
    structure_sides: tuple[int, ...] = (128, 256)
    subject_edges: float = 0.4  # holds the subject's finest edges
    subject: float = 1.6  # holds the starting picture on the subject
    face: float = 30.0  # and on faces
    layout: float = 0.6  # holds the starting picture over large areas
    layout_side: int = 12
    halving: float = 0.25  # this much abstraction above `loosens_from` halves the photo's weight
    enlarges_from: float = 1.1  # times `side`. A smaller picture is only resized.
    tile: int = 640  # above `side`. A gradient takes about 2 kB a pixel.
    overlap: int = 32


FINE_MARKS = Search(
    patch=16,
    keys=1536,
    recolouring=0.8,
    transform=0.7,
    boldness=1.3,
    noise=0.1,
    evenness=0.3,
    window=4,
)


class Look(NamedTuple):
    # Every picture is painted at one size, so it is the same picture.
    working_side: int = 256  # of a square. Other shapes get as many pixels,
    least_share: float = 0.75  # and at least this share of that side
    max_working_pixels: int = 2**20  # a very long picture is painted smaller
    least_painting: int = 96  # a smaller painting has so few patches that they repeat as stripes
    largest_painting: int = 2048  # a print takes its marks from at most this size
    painting_steps: int = 4  # its sizes in an octave, so that photos of many sizes share them

    palette: Palette = Palette()
    bands: Bands = Bands()
    faces: Faces = Faces()
    finishing: Finishing = Finishing()
    best: Best = Best()

    # The collage is built at half the working size, and then at the whole.
    collage: Search = Search()
    coarse_share: float = 1.7  # times the abstraction: how much the first level changes
    detail: float = 0.6  # the share of the photo's detail that is added before the next level
    protection: float = 0.85  # the share of the large shapes that the subject is spared
    loosens_from: float = 0.3  # above this abstraction it is spared less, and at 1 not at all
    sampled: int = 512  # the patches that a picture's statistics are taken from
    hue_frequencies: int = 2
    ridge: float = 0.03  # weaker directions of the descriptors are amplified less

    # From each side up. Under the first, marks and the finisher would change the large strokes.
    marks: tuple[tuple[int, Search], ...] = (
        (320, FINE_MARKS),
        (640, FINE_MARKS._replace(patch=24)),
    )
    first_enlargement: float = 2.5  # at most. Each later one doubles the size.
    draft_keys: int = 512  # of those marks
    redrawing: float = 0.15  # for each octave above the working size: how far marks replace shapes
    subject_detail: float = 0.7  # the share of the photo's detail under a print's subject


LOOK = Look()
