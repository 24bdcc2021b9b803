"""stylegrid's Python API. docs/python.md has examples."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stylegrid.api import read_manifest as read_manifest
    from stylegrid.api import run as run
    from stylegrid.augment import RandomStyle as RandomStyle
    from stylegrid.errors import BadInput as BadInput
    from stylegrid.errors import Refused as Refused
    from stylegrid.errors import Stopped as Stopped
    from stylegrid.execute.driver import Result as Result
    from stylegrid.render.styles import Style as Style
    from stylegrid.stylizer import Stylizer as Stylizer
    from stylegrid_manifests.errors import Incompatible as Incompatible

# Each name is imported at its first use, so that commands which render nothing load no torch.
_MODULES = {
    "BadInput": "stylegrid.errors",
    "Incompatible": "stylegrid_manifests.errors",
    "RandomStyle": "stylegrid.augment",
    "Refused": "stylegrid.errors",
    "Result": "stylegrid.execute.driver",
    "Stopped": "stylegrid.errors",
    "Style": "stylegrid.render.styles",
    "Stylizer": "stylegrid.stylizer",
    "read_manifest": "stylegrid.api",
    "run": "stylegrid.api",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stylegrid' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
