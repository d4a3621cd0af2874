"""A program's draws, and whether they can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jagsflow.bugs.program import Region, State
from jagsflow.core.chains import Posterior, elements
from jagsflow.core.errors import listing
from jagsflow.sampling.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics, diagnose
from jagsflow.sampling.settings import Settings

_FAR_TOO_FEW = 1 / 3  # of a region's share. That is known roughly, and its draws by chance


@dataclass(frozen=True, eq=False)
class Run:
    """Draws, the `settings` that repeat them, and each chain's last state.

    An average of models has their runs as `parts`, and `picks` says whose each draw is.
    """

    posterior: Posterior
    settings: Settings
    states: list[State]
    regions: tuple[Region, ...] = ()
    parts: tuple["Run", ...] = ()
    picks: np.ndarray | None = None  # (chain, draw)

    @property
    def length(self) -> int:
        """The draws in each chain."""
        return next(iter(self.posterior.values())).values.shape[1]

    @property
    def values_a_draw(self) -> int:
        """Over all chains."""
        return sum(variable.values[:, 0].size for variable in self.posterior.values())

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(elements(self.posterior)[1])

    @property
    def efficiency(self) -> float:
        """The smallest effective sample size, for each draw."""
        return float(np.nan_to_num(self.diagnostics.ess.min())) / self.length / len(self.states)

    @cached_property
    def missed(self) -> tuple[Region, float] | None:
        """The largest region that has far too few draws, and their share."""
        draws = dict(zip(*elements(self.posterior), strict=True)) if self.regions else {}
        for region in sorted(self.regions, key=lambda each: -each.share):
            if (own := draws.get(region.element)) is not None:
                share = float(((region.low <= own) & (own <= region.high)).mean())
                if share < _FAR_TOO_FEW * region.share:
                    return region, share
        return None

    @cached_property
    def failure(self) -> str | None:
        """Why the draws cannot be trusted yet, if so."""
        if self.parts:
            return next(filter(None, (part.failure for part in self.parts)), None)
        found = self.diagnostics
        if not found.failing.any():
            return self.missed and _missed_text(*self.missed)
        names = np.array(elements(self.posterior)[0])[found.failing]
        return (
            f"NOT CONVERGED after {self.length:,} draws a chain: {listing(names, 5)} "
            f"(R-hat up to {np.fmax.reduce(found.r_hat):.3f}, effective draws down to "
            f"{found.ess.min():,.0f}; needed are {MAX_R_HAT} and {MIN_ESS:,}). Do not rely on "
            "these numbers. Sample on with extend(), more draws or a higher max_iterations, or use "
            "fewer terms or firmer priors."
        )


def _missed_text(region: Region, share: float) -> str:
    low, high = f"{region.low:.4g}", f"{region.high:.4g}"
    place = f"near {low}" if low == high else f"between {low} and {high}"
    if np.isinf([region.low, region.high]).any():
        place = f"below {high}" if region.low == -np.inf else f"above {low}"
    return (
        "NOT CONVERGED: the chains agree, but all miss part of the posterior. About "
        f"{region.share:.0%} of it has {region.element} {place}, where they have {share:.1%} of "
        "their draws. Do not rely on these numbers. If you named a form, use form='auto'. "
        "Otherwise rule that part out with a firmer prior or a constraint."
    )
