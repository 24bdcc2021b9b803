"""The mathematics and networks of stylegrid: tensors in, tensors out."""

from styleops.adain import adain
from styleops.cwft import component_transform
from styleops.projection import style_projection

__all__ = ["adain", "component_transform", "style_projection"]
