"""The families by name."""

from typing import Literal

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, check_choice
from jagsflow.families.atoms import WithCure, WithZeros
from jagsflow.families.base import Family
from jagsflow.families.counts import NegativeBinomial, Poisson
from jagsflow.families.flexible import Flexible
from jagsflow.families.gamma import Gamma
from jagsflow.families.high import WithHigh
from jagsflow.families.loglogistic import Loglogistic
from jagsflow.families.normal import Lognormal, Normal
from jagsflow.families.spline import Spline
from jagsflow.families.student import Student
from jagsflow.families.weibull import Exponential, Weibull

type FamilyName = Literal[
    "lognormal",
    "normal",
    "exponential",
    "weibull",
    "flexible",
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
        Flexible(Spline(np.arange(3.0))),  # until the data place its knots
        Loglogistic(),
        Gamma(),
        Student(),
        Poisson(),
        NegativeBinomial(),
    ]
}


def get_family(
    name: str,
    zeros: bool = False,
    components: int = 1,
    cure: bool = False,
    knots: Floats | None = None,
) -> Family:
    """`knots` are those of the flexible family."""
    check_choice("family", name, FAMILIES)
    family = FAMILIES[name] if knots is None else Flexible(Spline(knots), cure)
    if zeros and family.support.floor < 0:
        raise ModelError(
            f"zeros= needs a family with no negative values, and to the {name} 0 is a value like "
            "any other. Use the lognormal, or leave zeros= out."
        )
    if (components > 1 or cure) and family.support.discrete:
        raise ModelError(
            f"{'cure=' if cure else 'components=2'} needs a continuous family. For counts with a "
            "long tail, use negbinomial."
        )
    if (family.baseline and (zeros or components > 1)) or (zeros and cure):
        raise ModelError(
            f"{'zeros=' if zeros else 'components=2'} cannot be combined with "
            f"{'the flexible family' if family.baseline else 'cure='}. Leave one of them out."
        )
    family = WithHigh(family) if components > 1 else family
    return WithZeros(family) if zeros else WithCure(family) if cure else family
