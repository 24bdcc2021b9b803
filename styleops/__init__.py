"""The mathematics and networks of stylegrid: tensors in, tensors out."""

from styleops.transforms.adain import adain
from styleops.transforms.cwft import component_transform
from styleops.transforms.projection import style_projection

__all__ = ["adain", "component_transform", "style_projection"]
