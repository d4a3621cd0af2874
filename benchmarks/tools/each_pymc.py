"""One PyMC model, compiled once by nutpie and given each group's data in turn."""

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from common import cpu, job, report


def statistics(site: pd.DataFrame) -> np.ndarray:
    """Sufficient statistics, for a group with one limit."""
    logs = np.log(site["y"][site["censored"] == 0])
    limit, hidden = np.log(site["y"].min()), site["censored"].sum()
    return np.array([len(logs), logs.mean(), logs.var(ddof=0), hidden, limit])


sites = [site for _, site in pd.read_csv("data.csv").groupby("site")]
with pm.Model() as model:
    given = pm.Data("given", statistics(sites[0]))
    n, mean, variance, hidden, limit = (given[k] for k in range(5))
    mu, sigma = pm.Normal("mu", 0, 10), pm.LogNormal("sigma", 0, 1)
    pm.Potential("measured", -n * (pt.log(sigma) + (variance + (mean - mu) ** 2) / sigma**2 / 2))
    pm.Potential("censored", hidden * pm.logcdf(pm.Normal.dist(mu, sigma), limit))

compiled = nutpie.compile_pymc_model(model)
began, draws = cpu(), []
for seed, site in enumerate(sites, start=1):
    options = {"draws": job["draws"], "chains": 4, "cores": 1, "seed": seed, "progress_bar": False}
    trace = nutpie.sample(compiled.with_data(given=statistics(site)), **options).posterior
    draws += [trace["mu"].values, trace["sigma"].values]
report(cpu() - began, *draws)
