"""PyMC with nutpie, on the marginal likelihood."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from common import Prepared, cpu, job, report

data, family = Prepared(), job["family"]
width = len(data.means)

with pm.Model() as model:
    alpha = pm.Normal("alpha", data.centre, 10)
    theta = pm.Normal("theta", 0, 5, shape=width) if width else None
    sigma = 1 if family == "exponential" else pm.LogNormal("sigma", 0, 1)
    if data.groups:
        sd = pm.HalfNormal("sd", 1)
        if job["centred"]:
            level = pm.Normal("level", alpha, sd, shape=data.groups)
        else:
            level = alpha + sd * pm.Normal("z", shape=data.groups)
        pm.Deterministic("effect", level - alpha)

    def residual(rows: dict[str, Any]) -> Any:
        eta = level[rows["g"] - 1] if data.groups else alpha
        return (rows["y"] - eta - (rows["q"] @ theta if width else 0)) / sigma

    t, limit = residual(data.measured), residual(data.censored)
    if family == "lognormal":
        density, tail = -(t**2) / 2, pm.logcdf(pm.Normal.dist(), limit)
    elif family == "gamma":  # sigma is 1 / sqrt(shape)
        shape, t, limit = sigma**-2, t * sigma, limit * sigma
        density = shape * (pt.log(shape) + t - pt.exp(t)) - pt.gammaln(shape) + pt.log(sigma)
        tail = pt.log(pt.gammainc(shape, shape * pt.exp(limit)))
    else:
        density, tail = t - pt.exp(t), -pt.exp(limit)
        tail = tail if job["side"] == "right" else pt.log1mexp(tail)
    pm.Potential("measured", density.sum() - data.measured["n"] * pt.log(sigma))
    pm.Potential("censored", (data.censored["count"] * tail).sum())

compiled = nutpie.compile_pymc_model(model)
began = cpu()
options = {name: job[name] for name in ("draws", "cores", "seed")}
trace = nutpie.sample(compiled, chains=4, progress_bar=False, **options).posterior
seconds = cpu() - began
slopes = trace["theta"].values if width else np.zeros((4, job["draws"], 0))
others = [trace[name].values for name in ("sigma", "sd", "effect") if name in trace]
report(seconds, *data.coefficients(trace["alpha"].values, slopes), *others)
