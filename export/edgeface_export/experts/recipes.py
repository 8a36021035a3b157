"""Which experts make a model. A new expert is a file in this package and a place in a recipe here."""

from typing import NamedTuple

from edgeface_export.experts.cfifc import Cfifc
from edgeface_export.experts.expert import Expert, FittedExpert
from edgeface_export.experts.network import Network
from edgeface_export.experts.region import Region
from edgeface_export.experts.texture import Texture


class Recipe(NamedTuple):
    experts: tuple[type[FittedExpert], ...]
    #: Whether its experts give up exactness for speed. The papers' stay as they were published.
    reduced: bool = False
    #: Whether its fusion may be moved towards its best expert, where that does better on held-out people.
    favours_best_expert: bool = False
    #: Whether the compact network joins its experts.
    has_network: bool = False


DEFAULT_RECIPE = "compact"
#: The recipes whose weights ship with edgeface. `train` adapts those where it can.
STARTERS = ("compact", "light")
RECIPES = {
    "compact": Recipe((Region, Cfifc), reduced=True, favours_best_expert=True, has_network=True),
    "light": Recipe((Region, Cfifc, Texture), reduced=True, favours_best_expert=True),
    "papers": Recipe((Region, Cfifc)),
    "regions": Recipe((Region,)),
    "cfifc": Recipe((Cfifc,)),
}
#: By the name that a weights file gives.
KINDS: dict[str, type[Expert]] = {Network.kind: Network}
KINDS |= {expert.kind: expert for recipe in RECIPES.values() for expert in recipe.experts}
