"""The calls of R2jags and jagsUI: one that does a whole run, and two that go on from it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import pandas as pd

from jagsflow.coda.arguments import strings, whole_number
from jagsflow.core.errors import ConvergenceWarning, ModelError, listing, warn
from jagsflow.own.density.likelihood import NoLikelihood
from jagsflow.rjags.inits import Inits
from jagsflow.rjags.model import JagsModel
from jagsflow.rjags.output import JagsFit
from jagsflow.sampling.runner import sample_on

_KEPT = 1000  # draws a chain, to which R2jags thins by default
_MOST_KEPT = 5000  # by `autojags`: several times what convergence needs, yet small in memory
_DOUBLINGS = 7  # from 1,000, about the 100,000 iterations at which jagsUI gives up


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
    cores: int | None = None,
    seed: int | None = None,
    modules: str | Iterable[str] | None = None,
    form: Literal["auto", "written"] = "auto",
    check: bool = True,
) -> JagsFit:
    """Compile, burn in and sample in one call, as `jags` does in R2jags and jagsUI.

    `n_iter` counts each chain's iterations, burn-in included. As in R2jags, `n_burnin` is half of
    them by default, and `n_thin` keeps about 1,000 of the rest. `DIC` adds the deviance to
    `parameters_to_save`. `model_file` is a path or BUGS text. Chains run side by side, on at
    most `cores`. That, `form`, `modules` and `check` are those of `jagsflow.sample`, which runs it.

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
    options |= {"modules": modules, "form": form, "check": check, "cores": cores}
    try:
        fit = sample(model_file, data, inits, names + ["deviance"] * bool(DIC), **options)
    except NoLikelihood as reason:
        if "deviance" in names or not DIC:
            raise
        warn(f"There is no DIC. {reason}")
        fit = sample(model_file, data, inits, names, **options)
    return JagsFit(fit, n_iter, n_burnin, n_thin)


def update(
    object: JagsModel | JagsFit,
    n_iter: int | None = None,
    by: int | None = None,
    progress_bar: str | None = "text",
    *,
    n_thin: int = 1,
) -> Any:
    """Run every chain on from where it stopped. `by` is ignored: the bar refreshes by the clock.

    A model from `jags_model` runs for `n_iter` iterations, 1 by default, and keeps no draws. A
    result of `jags` stays as it is, and gives a new one of `n_iter` further iterations, 1,000 by
    default, thinned by `n_thin`. The earlier ones then count as burn-in.

    >>> longer = update(out, n_iter=5000)
    """
    if isinstance(object, JagsModel):
        n_iter = whole_number("n_iter", 1 if n_iter is None else n_iter)
        object._record({}, n_iter, 1, progress_bar)
        return None
    later = _continued(object, _KEPT if n_iter is None else n_iter, n_thin, progress_bar)
    later.fit._warn()
    return later


def autojags(
    object: JagsFit,
    n_iter: int = 1000,
    n_thin: int = 1,
    Rhat: float = 1.1,
    n_update: int | None = None,
) -> JagsFit:
    """`update` a result of `jags` until it has converged, and return the last update.

    It has converged when no `Rhat` of its table is above that given, and it passes the stricter
    test of `jagsflow.sample`. There are at most `n_update` updates of `n_iter` iterations. By
    default there are up to seven, each twice as long as the last, since a slow chain may never
    mix within a fixed length. A long one is thinned to about 5,000 draws a chain.

    >>> out = autojags(jags(data, inits, ["mu"], "model.bug"))
    """
    n_iter, n_thin = whole_number("n_iter", n_iter), whole_number("n_thin", n_thin)
    for step in range(_DOUBLINGS if n_update is None else whole_number("n_update", n_update)):
        length = n_iter if n_update else n_iter * 2**step
        object = _continued(object, length, max(n_thin, length // _MOST_KEPT))
        high = [name for name, value in object.summary.get("Rhat", {}).items() if value > Rhat]
        if not high and not object.fit.run.failure:
            return object
    unmet = f"Rhat is still above {Rhat} for {listing(high)}. Raise n_iter or n_update."
    warn(object.fit.run.failure or unmet, ConvergenceWarning)
    return object


def _continued(out: JagsFit, n_iter: int, n_thin: int, bar: str | None = "text") -> JagsFit:
    """A run of further iterations alone. Samplers that tune themselves do so again first."""
    if not isinstance(out, JagsFit):
        raise ModelError(f"Pass what jags() returns, not a {type(out).__name__}.")
    n_thin = whole_number("n_thin", n_thin)
    n_iter = whole_number("n_iter", n_iter, least=2 * n_thin)
    earlier = out.fit.run
    shown = earlier.settings.progress if bar == "text" else False
    settings = replace(earlier.settings, burnin=out.n_iter, thin=n_thin, progress=shown)
    run = sample_on(out.fit.program, settings, earlier.states, n_iter // n_thin)
    return JagsFit(replace(out.fit, run=run), out.n_iter + n_iter, out.n_iter, n_thin)
