"""The values of the keys that take one of a few. The command line reads them from here too."""

from typing import Literal

MethodName = Literal["cwft", "projection", "adain"]
Quality = Literal["draft", "full", "exact", "best"]
Format = Literal["png", "jpeg", "webp"]
