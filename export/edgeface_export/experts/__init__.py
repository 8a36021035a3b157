"""Experts turn an aligned face into a vector. A new one is a file here, a line in KINDS, and a place in a recipe."""

from edgeface_export.experts.base import Expert
from edgeface_export.experts.cfifc import Cfifc
from edgeface_export.experts.region import Region
from edgeface_export.experts.texture import Texture

KINDS: dict[str, type[Expert]] = {kind.kind: kind for kind in (Region, Cfifc, Texture)}
RECIPES: dict[str, tuple[type[Expert], ...]] = {
    "regions": (Region,),
    "cfifc": (Cfifc,),
    "papers": (Region, Cfifc),
    "light": (Region, Cfifc, Texture),
}

__all__ = ["KINDS", "RECIPES", "Expert"]
