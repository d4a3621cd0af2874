"""The one call of R2jags and jagsUI, and their table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from jagsflow.coda.arguments import strings, whole_number
from jagsflow.coda.convergence import deviations, gelman_diag
from jagsflow.coda.mcmc import McmcList, from_posterior
from jagsflow.core.arrays import Floats, describe
from jagsflow.core.errors import ModelError, warn
from jagsflow.own.density.likelihood import NoLikelihood
from jagsflow.rjags.inits import Inits

if TYPE_CHECKING:
    import xarray as xr

    from jagsflow.fitted import Fit

_SHARES = 0.025, 0.25, 0.5, 0.75, 0.975
_KEPT = 1000  # draws a chain, to which R2jags thins by default
_LONG = 1e15  # past which a number is printed with an exponent


@dataclass(frozen=True, eq=False)
class JagsFit:
    """What `jags` returns. Print it for R2jags's table. `fit` is the same run as a `Fit`."""

    fit: "Fit"
    n_iter: int
    n_burnin: int
    n_thin: int

    @property
    def BUGSoutput(self) -> Self:
        """Itself: R2jags keeps its results one level down, and jagsUI does not."""
        return self

    @cached_property
    def sims_list(self) -> dict[str, Floats]:
        """Each variable's draws as (draw, *dims), with the chains end to end."""
        posterior = self.fit.run.posterior
        names = sorted(posterior, key=lambda name: (name == "deviance", name))
        return {name: posterior[name].pooled for name in names}

    @property
    def mean(self) -> dict[str, Any]:
        """Each variable's posterior mean, in its own shape."""
        return {name: mean[()] for name, (mean, _, _) in self._described.items()}

    @property
    def sd(self) -> dict[str, Any]:
        """Each variable's posterior standard deviation, in its own shape."""
        return {name: sd[()] for name, (_, sd, _) in self._described.items()}

    @cached_property
    def _described(self) -> dict[str, tuple[Floats, Floats, Floats]]:
        return {n: describe(np.moveaxis(v, 0, -1), _SHARES) for n, v in self.sims_list.items()}

    @cached_property
    def samples(self) -> McmcList:
        """The chains, for coda's functions."""
        posterior = {name: self.fit.run.posterior[name] for name in self.sims_list}
        return from_posterior(posterior, self.n_burnin + self.n_thin, self.n_thin)

    @property
    def idata(self) -> "xr.DataTree":
        """The draws as ArviZ data."""
        return self.fit.idata

    @cached_property
    @np.errstate(all="ignore")
    def summary(self) -> pd.DataFrame:
        """`mean`, `sd` and quantiles, and with several chains `Rhat` and `n.eff`.

        Those two rest on variances, which a node lacks if some of its draws are infinite or NaN.
        """
        values = self.samples.values
        chains, length, _ = values.shape
        mean, sd, points = describe(np.concatenate(values).T, _SHARES)
        table = {"mean": mean, "sd": sd}
        table |= {f"{100 * share:g}%": points[:, k] for k, share in enumerate(_SHARES)}
        if chains > 1:
            found = gelman_diag(self.samples, transform=True, autoburnin=False, multivariate=False)
            scaled = deviations(values)
            within = scaled.var(axis=1, ddof=1).mean(axis=0)
            between = length * scaled.mean(axis=1).var(axis=0, ddof=1)
            share = np.fmin(((length - 1) * within + between) / length / between, 1)
            sizes = np.array([int(float(f"{n:.2g}")) for n in chains * length * share])
            for name, cells in {"Rhat": found.psrf["Point est."].fillna(1), "n.eff": sizes}.items():
                table[name] = pd.Series(cells, self.samples.varnames).mask(np.isnan(sd)).to_numpy()
        return pd.DataFrame(table, self.samples.varnames)

    @property
    @np.errstate(invalid="ignore")
    def pD(self) -> float | None:
        """Half the variance of the deviance within a chain. None if it was not monitored."""
        deviance = self.fit.run.posterior.get("deviance")
        return float(deviance.values.var(axis=1, ddof=1).mean() / 2) if deviance else None

    @property
    def DIC(self) -> float | None:
        """The mean deviance plus `pD`, with censored rows counted by their probability."""
        return None if self.pD is None else float(self.mean["deviance"]) + self.pD

    def __repr__(self) -> str:
        chains, kept = self.samples.nchain, self.samples.niter
        thinned = f", n.thin = {self.n_thin}" if self.n_thin > 1 else ""
        table = self.summary.rename(columns={"mean": "mu.vect", "sd": "sd.vect"})
        parts = [
            "Inference for Bugs model, fit using jags,\n"
            f" {chains} chains, each with {self.n_iter} iterations "
            f"(first {self.n_burnin} discarded){thinned}\n"
            f" n.sims = {chains * kept} iterations saved\n"
            + table.to_string(float_format=lambda x: format(x, ".3f" if abs(x) < _LONG else ".3e"))
        ]
        if self.pD is not None:
            parts.append(
                "DIC info (using the rule, pD = var(deviance)/2)\n"
                f"pD = {self.pD:.1f} and DIC = {self.DIC:.1f}"
            )
        notes = [*self.fit.notes, *filter(None, [self.fit.run.failure])]
        return "\n\n".join([*parts, "\n".join(notes)])


def jags(
    data: Mapping[str, Any] | pd.DataFrame | None,
    inits: Inits = None,
    parameters_to_save: str | Iterable[str] | None = None,
    model_file: str | PathLike[str] = "model.bug",
    n_chains: int = 3,
    n_iter: int = 2000,
    n_burnin: int | None = None,
    n_thin: int | None = None,
    DIC: bool = True,
    *,
    n_adapt: int | None = None,
    seed: int | None = None,
    modules: str | Iterable[str] | None = None,
    form: Literal["auto", "written"] = "auto",
    check: bool = True,
) -> JagsFit:
    """Compile, burn in and sample in one call, as `jags` does in R2jags and jagsUI.

    `n_iter` counts each chain's iterations, burn-in included. As in R2jags, `n_burnin` is half of
    them by default, and `n_thin` keeps about 1,000 of the rest. `DIC` adds the deviance to
    `parameters_to_save`. `model_file` is a path or BUGS text, and `form`, `modules` and `check`
    are those of `jagsflow.sample`, which runs it.

    >>> out = jags({"y": 2}, None, ["mu"], "model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 0.01) }")
    >>> out.mean["mu"], out.DIC
    """
    from jagsflow.api import sample  # rjags's own functions start faster without it

    n_iter = whole_number("n_iter", n_iter)
    n_burnin = n_iter // 2 if n_burnin is None else whole_number("n_burnin", n_burnin, least=0)
    n_thin = max(1, (n_iter - n_burnin) // _KEPT) if n_thin is None else n_thin
    n_thin = whole_number("n_thin", n_thin)
    if (draws := (n_iter - n_burnin) // n_thin) < 2:
        raise ModelError(
            f"n_iter = {n_iter:,} counts the burn-in of {n_burnin:,} too, which leaves fewer than "
            f"two draws at n_thin = {n_thin:,}. Raise n_iter."
        )
    names = strings("parameters_to_save", parameters_to_save)
    options: dict[str, Any] = {"chains": whole_number("n_chains", n_chains), "draws": draws}
    options |= {"burnin": n_burnin, "thin": n_thin, "adapt": n_adapt, "seed": seed}
    options |= {"modules": modules, "form": form, "check": check}
    try:
        fit = sample(model_file, data, inits, names + ["deviance"] * bool(DIC), **options)
    except NoLikelihood as reason:
        if "deviance" in names or not DIC:
            raise
        warn(f"There is no DIC. {reason}")
        fit = sample(model_file, data, inits, names, **options)
    return JagsFit(fit, n_iter, n_burnin, n_thin)
