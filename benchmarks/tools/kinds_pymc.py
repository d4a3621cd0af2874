"""The models of model_kinds.py in PyMC with nutpie. Censored values are integrated out where PyMC
has a quick closed form, and are latent otherwise.
"""

from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from common import cpu, job, report
from scipy.interpolate import BSpline

table = pd.read_csv("data.csv")
x = np.column_stack([np.ones(len(table)), table.filter(like="x")])
hidden = table.get("nd", 0 * x[:, 0]) == 1
below, seen = np.flatnonzero(hidden), np.flatnonzero(~hidden)
y = table["y"].to_numpy() if "y" in table else None


def log_phi(t: Any) -> Any:
    return pm.logcdf(pm.Normal.dist(), t)


def log_normal(value: Any, mean: Any, sd: Any) -> Any:
    return -(((value - mean) / sd) ** 2) / 2 - pt.log(sd)


def regression() -> Any:
    return x @ pm.Normal("beta", 0, 10, shape=3)


def positive(name: str, mean: float = 0) -> Any:
    return pm.LogNormal(name, mean, 1)


def add(*terms: Any) -> None:
    pm.Potential("likelihood", sum(each.sum() for each in terms))


def lognormal(eta: Any, sigmas: tuple[Any, Any]) -> tuple[Any, Any]:
    """The measured rows' terms, and the others'."""
    measured = log_normal(np.log(y[seen]), eta[seen], sigmas[0])
    return measured, log_phi((np.log(y[below]) - eta[below]) / sigmas[1])


def spread() -> None:
    centred = x[:, 2] - x[:, 2].mean()
    sigma = positive("sigma") * pt.exp(pm.Normal("beta_spread") * centred)
    add(*lognormal(regression(), (sigma[seen], sigma[below])))


def zeros() -> None:
    measured, censored = lognormal(regression(), (positive("sigma"),) * 2)
    share = pm.Beta("zero_share", 1, 1)
    add(measured + pt.log1p(-share), pt.log(share + (1 - share) * pt.exp(censored)))


def two_populations() -> None:
    eta, sigma, share = regression(), positive("sigma"), pm.Beta("high_share", 1, 4)
    gap = pm.TruncatedNormal("gap", 3, 1, lower=0)
    pm.Deterministic("high_ratio", pt.exp(gap))
    main = lognormal(eta, (sigma,) * 2)
    high = lognormal(eta + gap, (sigma * pm.LogNormal("high_spread", 0, 0.5),) * 2)
    add(
        *(
            pt.logaddexp(a + pt.log1p(-share), b + pt.log(share))
            for a, b in zip(main, high, strict=True)
        )
    )


def delayed_entry() -> None:
    eta, shape = regression(), positive("shape")
    entry, end = (shape * (np.log(table[name].to_numpy()) - eta) for name in ("entry", "y"))
    add(table["dead"].to_numpy() * (pt.log(shape) + end) - pt.exp(end) + pt.exp(entry))


def flexible() -> None:
    dead, logs = table["dead"].to_numpy(), np.log(y)
    knots = np.quantile(np.unique(logs[dead == 1]), np.linspace(0, 1, 7))
    basis = BSpline(np.pad(knots, 2, mode="edge"), np.eye(6)[[0, *range(6), 5]], 2)
    inside, area = logs.clip(*knots[[0, -1]]), basis.antiderivative()
    heights = area(inside) - area(knots[3]) + (logs - inside)[:, None] * basis(inside)
    baseline = pm.Gamma("baseline", [3, 2, 2, 2, 2, 2], np.diff(knots) * [0.75, 2, 2, 2, 2, 2])
    t = knots[3] + heights @ baseline - regression()
    add(dead * t - pt.exp(t), pt.log(basis(inside[dead == 1]) @ baseline))


def cure() -> None:
    shape, share = positive("shape"), pm.Beta("cure_share", 1, 1)
    t = shape * (np.log(y) - regression())
    events, others = (t[np.flatnonzero(table["dead"] == k)] for k in (1, 0))
    add(
        pt.log(shape * (1 - share)) + events - pt.exp(events),
        pt.log(share + (1 - share) * pt.exp(-pt.exp(others))),
    )


def weights() -> None:
    survival = pt.exp(-((table["low"].to_numpy()[1:] / positive("scale")) ** positive("shape")))
    ends = pt.concatenate([[1.0], survival, [0.0]])
    add(table["n"].to_numpy() * pt.log(ends[:-1] - ends[1:]))


def student() -> None:
    eta, sigma, nu = regression(), positive("sigma"), positive("nu", 2)
    latent = y[below] - pm.HalfFlat("depth", shape=len(below))
    laws = (pm.StudentT.dist(nu, eta[rows], sigma=sigma) for rows in (seen, below))
    add(*map(pm.logp, laws, [y[seen], latent]))


def counts() -> None:
    mean, low = pt.exp(regression()), table["low"].to_numpy()
    size = positive("size") if job["kind"] == "negbinomial" else None

    def log_mass(values: np.ndarray, mean: Any) -> Any:
        if size is None:
            return pm.logp(pm.Poisson.dist(mean), values)
        return pm.logp(pm.NegativeBinomial.dist(mu=mean, alpha=size), values)

    small = log_mass(np.arange(3)[:, None], mean[np.flatnonzero(low == 0)])
    add(log_mass(low[low > 0], mean[np.flatnonzero(low)]), pt.log(pt.exp(small).sum(axis=0)))


def correlated_effects() -> None:
    first, second = (pm.Normal(name, shape=table["g"].nunique()) for name in ("z1", "z2"))
    cor, g = pm.Uniform("cor_g", -1, 1), table["g"].to_numpy()
    intercepts = pm.Deterministic("g_effect", positive("sd_g") * first)
    slopes = positive("sd_g_x1") * (cor * first + pt.sqrt(1 - cor**2) * second)
    slopes = pm.Deterministic("g_x1_effect", slopes)
    add(*lognormal(regression() + intercepts[g] + slopes[g] * x[:, 1], (positive("sigma"),) * 2))


def pair(mean_w: Any, sigma_w: Any, intercept: Any, slope: Any, sigma: Any) -> None:
    """log y is normal about `intercept + slope * log w`. Only rows with both hidden are latent."""
    w, log_y, w_hidden = np.log(table["w"].to_numpy()), np.log(y), table["w_nd"] == 1
    mean_w, intercept = (pt.broadcast_to(each, w.shape) for each in (mean_w, intercept))
    whole, only_y, only_w, both = (
        np.flatnonzero((w_hidden == a) & (hidden == b)) for a in (0, 1) for b in (0, 1)
    )

    def given_w(rows: np.ndarray, values: Any, y_is_hidden: bool) -> Any:
        t = (log_y[rows] - intercept[rows] - slope * values) / sigma
        response = log_phi(t) if y_is_hidden else -(t**2) / 2 - pt.log(sigma)
        return log_normal(values, mean_w[rows], sigma_w) + response

    sd_y = pt.sqrt(sigma**2 + (slope * sigma_w) ** 2)
    gap = log_y[only_w] - intercept[only_w] - slope * mean_w[only_w]
    centre = mean_w[only_w] + slope * (sigma_w / sd_y) ** 2 * gap
    add(
        given_w(whole, w[whole], False),
        given_w(only_y, w[only_y], True),
        log_normal(gap, 0, sd_y) + log_phi((w[only_w] - centre) * sd_y / (sigma * sigma_w)),
        given_w(both, w[both] - pm.HalfFlat("depth", shape=len(both)), True),
    )


def censored_predictor() -> None:
    beta = pm.Normal("beta", 0, 10, shape=3)
    mean_w = pm.Normal("mu_w", 0, 10) + pm.Normal("beta_w", 0, 10) * x[:, 1]
    pair(mean_w, positive("sigma_w"), beta[0] + beta[2] * x[:, 1], beta[1], positive("sigma"))


def correlate() -> None:
    mu_w, mu_y = (pm.Normal(name, 0, 10) for name in ("mu_w", "mu_y"))
    sigma_w, sigma_y, cor = positive("sigma_w"), positive("sigma_y"), pm.Uniform("cor", -1, 1)
    slope = cor * sigma_y / sigma_w
    pair(mu_w, sigma_w, mu_y - slope * mu_w, slope, sigma_y * pt.sqrt(1 - cor**2))


def smooth() -> None:
    bend = table.filter(like="bend").to_numpy()
    effects = positive("sd_s_x1") * pm.Normal("scores", shape=bend.shape[1])
    eta = x @ pm.Normal("beta", 0, 10, shape=2) + bend @ pm.Deterministic("s_x1_effect", effects)
    add(*lognormal(eta, (positive("sigma"),) * 2))


def serial() -> None:
    depths = pt.set_subtensor(pt.zeros(len(y))[below], pm.HalfFlat("depth", shape=len(below)))
    residuals = np.log(y) - depths - x @ pm.Normal("beta", 0, 10, shape=2)
    sigma, cor = positive("sigma"), pm.Beta("serial_cor", 1, 1)
    later = log_normal(residuals[1:], cor * residuals[:-1], sigma * pt.sqrt(1 - cor**2))
    add(log_normal(residuals[0], 0, sigma), later)


MODELS = {"poisson": counts, "negbinomial": counts} | {
    each.__name__.replace("_", " "): each
    for each in [spread, zeros, delayed_entry, weights, student, correlated_effects]
    + [two_populations, censored_predictor, correlate, flexible, cure, smooth, serial]
}

with pm.Model() as model:
    MODELS[job["kind"].partition(",")[0]]()
# From jittered starts, half of the chains of two populations stay at a mode with no mass.
starts = {"jitter_rvs": set()} if job["kind"] == "two populations" else {}
compiled = nutpie.compile_pymc_model(model, **starts)
began = cpu()
options = {"draws": job["draws"], "seed": job["seed"], "cores": 1}
trace = nutpie.sample(compiled, chains=4, progress_bar=False, **options).posterior
seconds = cpu() - began
names = [*job["priors"], *(name for name in trace if name.endswith("_effect"))]
report(seconds, *(trace[name].values for name in names))
