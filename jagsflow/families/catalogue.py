"""The families by name."""

from typing import Literal

from jagsflow.core.errors import ModelError, suggest
from jagsflow.families.base import Family
from jagsflow.families.counts import NegativeBinomial, Poisson
from jagsflow.families.gamma import Gamma
from jagsflow.families.high import WithHigh
from jagsflow.families.loglogistic import Loglogistic
from jagsflow.families.normal import Lognormal, Normal
from jagsflow.families.student import Student
from jagsflow.families.weibull import Exponential, Weibull
from jagsflow.families.zeros import WithZeros

type FamilyName = Literal[
    "lognormal",
    "normal",
    "exponential",
    "weibull",
    "loglogistic",
    "gamma",
    "student",
    "poisson",
    "negbinomial",
]

FAMILIES = {
    family.name: family
    for family in [
        Lognormal(),
        Normal(),
        Exponential(),
        Weibull(),
        Loglogistic(),
        Gamma(),
        Student(),
        Poisson(),
        NegativeBinomial(),
    ]
}


def get_family(name: str, zeros: bool = False, components: int = 1) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ModelError(f"There is no family {name!r}. {suggest(str(name), FAMILIES)}")
    if zeros and FAMILIES[name].support.floor < 0:
        raise ModelError(
            f"zeros= needs a family with no negative values, and to the {name} 0 is a value like "
            "any other. Use the lognormal, or leave zeros= out."
        )
    if components > 1 and FAMILIES[name].support.discrete:
        raise ModelError(
            "components=2 needs a continuous family. For counts with a long tail, use negbinomial."
        )
    family = WithHigh(FAMILIES[name]) if components > 1 else FAMILIES[name]
    return WithZeros(family) if zeros else family
