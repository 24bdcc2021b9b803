"""Which of the pictures' labels make axes, and in what order their values stand."""

import math
import re
from collections.abc import Mapping, Sequence

from stylegrid.config.axes import NEUTRAL

ABSENT = "none"


Axes = dict[str, list[str]]  # each picture's value, by the axis's name


def axes_of(labels: Sequence[Mapping[str, str]]) -> tuple[Axes, dict[str, str], Axes]:
    """The axes that vary, the one value of each that does not, and the axes that follow.

    Axes that move together would leave a grid of them mostly empty. So equal ones become one, and
    those that only follow from others, as a blend's mean does, are kept apart.
    """
    names = dict.fromkeys(name for one in labels for name in one)
    columns = {name: [one.get(name, ABSENT) for one in labels] for name in names}
    fixed = {name: values[0] for name, values in columns.items() if len(set(values)) == 1}
    axes = {name: values for name, values in columns.items() if name not in fixed}
    titles, following = {name: name for name in axes}, dict[str, list[str]]()
    for name in sorted(axes, key=lambda name: name == "mix mean")[::-1]:
        others = {other: values for other, values in axes.items() if other != name}
        kind = name.partition(" ")[0]
        twins = [o for o, values in others.items() if o.startswith(kind) and values == axes[name]]
        may_follow = kind in ("mix", "model", "edition") or ABSENT in axes[name]
        if twins and name != "mix mean":
            titles[twins[-1]] += titles[name].replace(kind, ",", 1)
            axes = others
        elif may_follow and _places(others) == _places(axes):
            if not twins:
                following[titles[name]] = axes[name]
            axes = others
    return {titles[name]: values for name, values in axes.items()}, fixed, following


def _places(axes: Axes) -> int:
    return len(set(zip(*axes.values(), strict=True)))


def natural(label: str) -> tuple[tuple[float, str], ...]:
    """Orders numbers, and mixes like 0.25:0.75, by value."""
    parts = label.split(":")
    return tuple(
        (float(p), "")
        if re.fullmatch(r"[\d.]+", p) and p.count(".") < 2 and p != "."
        else (math.inf, p)
        for p in parts
    )


def is_neutral(axis: str, label: str) -> bool:
    return label == f"{NEUTRAL.get(axis, 1):g}"
