"""What R2jags and jagsUI return: draws, statistics by variable, and R2jags's table."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from jagsflow.coda.convergence import deviations, scale_reduction
from jagsflow.coda.mcmc import McmcList, as_matrix, from_posterior
from jagsflow.core.arrays import Floats, describe, is_constant
from jagsflow.core.chains import Posterior

if TYPE_CHECKING:
    import xarray as xr

    from jagsflow.fitted import Fit

_SHARES = 0.025, 0.25, 0.5, 0.75, 0.975
_MOST_FREEDOM = 1000  # R2jags's cap, which is why its Rhat is 1.001 for chains that agree
_LONG = 1e15  # past which a number is printed with an exponent


def _by_variable(statistic: str, doc: str) -> property:
    """A field that holds a statistic of each variable, in that variable's own shape."""
    return property(lambda out: {n: s[statistic] for n, s in out._statistics.items()}, doc=doc)


@dataclass(frozen=True, eq=False)
class JagsFit:
    """What `jags` returns. Print it for R2jags's table. `fit` is the same run as a `Fit`."""

    fit: "Fit"
    n_iter: int
    n_burnin: int
    n_thin: int

    mean = _by_variable("mean", "Each variable's posterior mean, in its own shape.")
    sd = _by_variable("sd", "Each variable's posterior standard deviation.")
    q2_5 = _by_variable("2.5%", "The lower end of each variable's 95% interval.")
    q25 = _by_variable("25%", "Each variable's lower quartile.")
    median = q50 = _by_variable("50%", "Each variable's posterior median.")
    q75 = _by_variable("75%", "Each variable's upper quartile.")
    q97_5 = _by_variable("97.5%", "The upper end of each variable's 95% interval.")
    Rhat = _by_variable("Rhat", "The table's `Rhat` for each variable. NaN with one chain.")
    n_eff = _by_variable("n.eff", "The table's `n.eff` for each variable. NaN with one chain.")
    overlap0 = _by_variable("overlap0", "Whether each variable's 95% interval holds 0.")
    f = _by_variable("f", "The share of each variable's draws that have the sign of its mean.")

    @property
    def BUGSoutput(self) -> Self:
        """Itself: R2jags keeps its results one level down, and jagsUI does not."""
        return self

    @property
    def n_sims(self) -> int:
        """The draws kept, over all chains."""
        return self.samples.nchain * self.samples.niter

    @cached_property
    def sims_list(self) -> dict[str, Floats]:
        """Each variable's draws as (draw, *dims), with the chains end to end."""
        return {name: variable.pooled for name, variable in self._posterior.items()}

    @property
    def sims_array(self) -> Floats:
        """The draws as (draw, chain, node), with the nodes in the order of `summary`."""
        return self.samples.values.swapaxes(0, 1)

    @property
    def sims_matrix(self) -> pd.DataFrame:
        """A column for each node, with the chains end to end."""
        return as_matrix(self.samples)

    @property
    def last_values(self) -> list[dict[str, Any]]:
        """Each chain's last draw of every saved variable but the deviance."""
        saved = {n: each.values for n, each in self._posterior.items() if n != "deviance"}
        return [{n: v[k, -1] for n, v in saved.items()} for k in range(self.samples.nchain)]

    @cached_property
    def samples(self) -> McmcList:
        """The chains, for coda's functions."""
        return from_posterior(self._posterior, self.n_burnin + self.n_thin, self.n_thin)

    @property
    def idata(self) -> "xr.DataTree":
        """The draws as ArviZ data."""
        return self.fit.idata

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`mean`, `sd` and quantiles, and with several chains `Rhat` and `n.eff`.

        Those two rest on variances, which a node lacks if some of its draws are infinite or NaN.
        """
        table = pd.DataFrame(_statistics(self.samples.values), self.samples.varnames)
        if table["n.eff"].notna().all():
            table["n.eff"] = table["n.eff"].astype(int)
        return table.loc[:, : "n.eff" if self.samples.nchain > 1 else "97.5%"]

    @property
    @np.errstate(invalid="ignore")
    def pV(self) -> float | None:
        """Half the variance of the deviance within a chain. None if it was not monitored."""
        deviance = self._posterior.get("deviance")
        return float(deviance.values.var(axis=1, ddof=1).mean() / 2) if deviance else None

    pD = pV  # its name in jagsUI

    @property
    def DIC(self) -> float | None:
        """The mean deviance plus `pV`, with censored rows counted by their probability."""
        return None if self.pV is None else float(self.mean["deviance"]) + self.pV

    @property
    def _posterior(self) -> Posterior:
        posterior = self.fit.run.posterior
        return {n: posterior[n] for n in sorted(posterior, key=lambda n: (n == "deviance", n))}

    @cached_property
    def _statistics(self) -> dict[str, dict[str, Any]]:
        return {name: _statistics(variable.values) for name, variable in self._posterior.items()}

    def __repr__(self) -> str:
        thinned = f", n.thin = {self.n_thin}" if self.n_thin > 1 else ""
        table = self.summary.rename(columns={"mean": "mu.vect", "sd": "sd.vect"})
        parts = [
            "Inference for Bugs model, fit using jags,\n"
            f" {self.samples.nchain} chains, each with {self.n_iter} iterations "
            f"(first {self.n_burnin} discarded){thinned}\n"
            f" n.sims = {self.n_sims} iterations saved\n"
            + table.to_string(float_format=lambda x: format(x, ".3f" if abs(x) < _LONG else ".3e"))
        ]
        if self.pV is not None:
            parts.append(
                "DIC info (using the rule: pV = var(deviance)/2)\n"
                f"pV = {self.pV:.1f} and DIC = {self.DIC:.1f}"
            )
        notes = [*self.fit.notes, *filter(None, [self.fit.run.failure])]
        return "\n\n".join([*parts, "\n".join(notes)])


@np.errstate(all="ignore")
def _statistics(values: Floats) -> dict[str, Any]:
    """By name, from draws shaped (chain, draw, *dims) to (*dims)."""
    cells = values.reshape(*values.shape[:2], -1)
    pooled = np.concatenate(cells)
    mean, sd, points = describe(pooled.T, _SHARES)
    found: dict[str, Any] = {"mean": mean, "sd": sd}
    found |= {f"{100 * share:g}%": points[:, k] for k, share in enumerate(_SHARES)}
    r_hat, n_eff = _mixing(cells) if len(cells) > 1 else (np.nan, np.nan)
    found["Rhat"], found["n.eff"] = (np.where(np.isnan(sd), sd, x) for x in (r_hat, n_eff))
    found["overlap0"] = (found["2.5%"] <= 0) & (found["97.5%"] >= 0)
    found["f"] = np.where(np.isnan(mean), mean, ((pooled < 0) == (mean < 0)).mean(axis=0))
    return {name: each.reshape(values.shape[2:])[()] for name, each in found.items()}


def _mixing(values: Floats) -> tuple[Floats, Floats]:
    """R2jags's `Rhat` and `n.eff`, which are those of a positive node's log, and 1 for a constant.

    With m chains of n draws, a variance W within them and B / n between their means, n.eff is
    m n min(V / B, 1) to two digits, where V = ((n - 1) W + B) / n (Gelman et al. 2003, Bayesian
    Data Analysis, section 11.6).
    """
    m, n, _ = values.shape
    scaled = deviations(np.where((values > 0).all(axis=(0, 1)), np.log(values), values))
    within = scaled.var(axis=1, ddof=1).mean(axis=0)
    between = n * scaled.mean(axis=1).var(axis=0, ddof=1)
    share = np.fmin(((n - 1) * within + between) / n / between, 1)
    sizes = np.round([float(f"{size:.2g}") for size in m * n * share])
    r_hat = scale_reduction(scaled, most_freedom=_MOST_FREEDOM)["Point est."]
    constant = is_constant(scaled, (0, 1))
    return np.where(constant, 1.0, r_hat), np.where(constant, 1.0, sizes)
