"""Default fits end, converged, and the approximation keeps them efficient. Data are simulated."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import random_design
from marks import slow
from oracle import Z
from scipy import special, stats

import jagsflow as jf
from jagsflow.codegen.forms import ProgramWriter
from jagsflow.codegen.marginal import MarginalForm
from jagsflow.laplace.modes import Modes
from jagsflow.tuning.proposals import Proposals

pytestmark = pytest.mark.filterwarnings("ignore:Every row with", "ignore:The data say little")
HIDDEN_X = "censored(x, left=x_nd)"


def censored(table, y, share):
    limit = np.quantile(y, share)
    return pd.DataFrame(table).assign(y=np.exp(np.maximum(y, limit)), nd=y < limit)


def wells(groups, rows, share, seed=1):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(groups), rows)
    table = {
        "g": g,
        "x": rng.normal(size=len(g)),
        "site": g // 4,
        "lab": rng.integers(4, size=len(g)),
    }
    y = rng.normal(size=groups)[g] + rng.normal(0, 0.5, groups)[g] * table["x"] / 2
    y += rng.normal(0, 0.7, groups)[table["site"]] + rng.normal(0, 0.7, 4)[table["lab"]]
    return censored(table, y + rng.normal(0, 0.5, len(g)), share)


def with_hidden_x(table, share):
    limit = table.x.quantile(share)
    return table.assign(x=table.x.clip(limit), x_nd=table.x < limit)


@pytest.mark.parametrize("further", [False, slow(True)])
@pytest.mark.parametrize("seed", [*range(8), *map(slow, range(8, 16))])
def test_a_sample_of_the_sweep_converges(seed, further):
    design = random_design(seed, further, most_groups=12)
    try:
        fit = jf.fit(design.formula, design.table, seed=1, cores=1, **design.options)
    except jf.DataError as error:
        assert re.search("repeat the default prior|too few distinct|cannot be told", str(error))
    else:
        assert fit.converged


# Each floor is about half of what the design gives, and over what it gives without the part of the
# approximation that it is there for. The first program runs, as a retuned one would hide a fault.
@pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")
@pytest.mark.parametrize(
    ("side", "table", "floor"),
    [
        ("x", wells(40, 5, 0.85), 0.5),
        ("1 + (1 | g)", wells(50, 2, 0.7), 0.1),
        ("1 + (1 | g)", wells(3, 8, 0.3), 0.25),
        ("x + (1 | g) + (1 | site)", wells(32, 4, 0.3), 0.25),
        ("x + (1 | g) + (1 | lab)", wells(30, 6, 0.3), 0.25),
        ("x + (x | g)", wells(20, 10, 0.3), 0.2),
        ("x + (x | g)", wells(20, 10, 0.3).eval("x = 1e6 * x"), 0.2),
        ("x + (x | g)", wells(20, 10, 0.3).eval("x = 1e-6 * x"), 0.2),
        (f"{HIDDEN_X} + (1 | g)", with_hidden_x(wells(20, 10, 0.3), 0.4), 0.25),
        (f"{HIDDEN_X} + (1 | g) + (1 | lab)", with_hidden_x(wells(30, 6, 0.3), 0.02), 0.25),
    ],
)
def test_effective_draws_for_each_iteration(side, table, floor):
    formula = f"censored(y, left=nd) ~ {side}"
    fit = jf.fit(formula, table, seed=1, chains=8, draws=199)
    assert fit.summary()["ess_bulk"].min() > floor * 8 * 199


@pytest.mark.parametrize("seed", [0, slow(1), slow(2)])
def test_many_small_mostly_censored_groups(seed):
    assert jf.fit("censored(y, left=nd) ~ 1 + (1 | g)", wells(50, 2, 0.8, seed), seed=1).converged


@pytest.mark.filterwarnings("ignore:The prior for size")
@pytest.mark.parametrize(
    ("family", "least", "most"),
    [("poisson", 0, 19), ("poisson", 0, 1000), ("poisson", 900, 903), ("poisson", 6000, 9000)]
    + [("negbinomial", 0, 1180), ("negbinomial", 5300, 9000)],
)
def test_a_censored_count_whose_probability_nearly_underflows_or_does(family, least, most):
    counts, means = np.array([3000, 3100, 2950] * 20), np.linspace(2700, 3300, 2401)
    lower, upper = [least or np.nan] * 3, [most if most < 9000 else np.nan] * 3
    table = {"lo": [*lower, *counts], "hi": [*upper, *counts]}
    priors = {"size": "dlnorm(13.815511, 1e10)"} if family == "negbinomial" else {}
    priors["lambda" if family == "poisson" else "mu"] = "dunif(0, 10000)"
    fit = jf.fit("interval(lo, hi) ~ 1", table, family, priors, form="marginal", seed=1)
    assert "excess" in fit.program.code
    seen = fit.program.spec.observations
    possible = np.arange(max(seen.lower[0] + 1, 0), min(seen.upper[0], 9000) + 1)[:, None]
    law = stats.poisson(means) if family == "poisson" else stats.nbinom(1e6, 1e6 / (1e6 + means))
    logs = law.logpmf(counts[:, None]).sum(axis=0) + 3 * special.logsumexp(law.logpmf(possible), 0)
    found = fit.summary().iloc[0]
    assert abs(found["mean"] - special.softmax(logs) @ means) < Z * found["mcse_mean"]


def test_slopes_with_few_measured_rows_agree_with_the_textbook_form():
    table, formula = wells(5, 4, 0.65), "censored(y, left=nd) ~ x + (x || g)"
    fast = jf.fit(formula, table, seed=1).summary()
    slow = jf.fit(formula, table, form="dinterval", seed=1).summary()
    assert (abs(fast["mean"] - slow["mean"]) < Z * np.hypot(fast.mcse_mean, slow.mcse_mean)).all()


def test_a_poor_approximation_is_replaced_unasked():
    good = jf.build("censored(y, left=nd) ~ x", wells(10, 5, 0.3), form="marginal")
    (mode,) = good.source.modes.each
    # Five sds off, and far too narrow across the diagonal.
    poor = replace(mode, root=mode.root @ [[1, 0.98], [1, 1.02]] * 5, centre=mode.centre + 0.5)
    program = ProgramWriter(good.spec, good.source.modes, [], "marginal").marginal(
        MarginalForm(Modes([poor]), Proposals.symmetric(np.ones(3, int), 0.1), [])
    )
    fit, right = jf.sample(program, seed=1, draws=2000), jf.sample(good, seed=1).summary()
    with pytest.warns(jf.ConvergenceWarning):  # it starts too short for a pilot
        untuned = jf.sample(program, seed=1, draws=100).extend(1900)
    assert fit.run.efficiency > 10 * untuned.run.efficiency
    assert (abs(fit.summary()["mean"] - right["mean"]) < Z * 1.5 * right.mcse_mean).all()


def test_groups_whose_rows_repeat_one_value_are_refused():
    with pytest.raises(jf.DataError, match="all rows and their repeats exactly"):
        jf.fit("y ~ 1 + (1 | g)", {"y": [1, 1, 3, 3, 2, 2], "g": [*"aabbcc"]})


@pytest.mark.parametrize("family", ["lognormal", "gamma", "weibull"])
def test_repeated_values_that_the_terms_fit_exactly_are_refused(family):
    # The least-squares line through the one measured value misses the limits, but others fit them.
    table = pd.DataFrame({"y": ["2.5", "<1", "<0.5", "<9"], "x": [1, 0, -1, 2], "n": [60, 3, 3, 3]})
    with pytest.raises(jf.DataError, match="all rows and their repeats exactly"):
        jf.fit("y ~ x", table, family, weights="n", seed=1)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_one_repeat_among_rows_that_group_slopes_can_fit_is_refused(unit):
    """There is a sound local mode, but the likelihood has no bound as sigma falls."""
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"g": np.repeat([*"abcdefgh"], 2), "x": rng.normal(size=16) / unit})
    table["y"] = unit * rng.normal(100, 1, 16)
    repeated = table.iloc[[0, *range(16)]].reset_index(drop=True)
    with pytest.raises(jf.DataError, match="all rows and their repeats exactly"):
        jf.build("y ~ x + (x | g)", repeated, "normal")

    # With no repeat, or one row that no line reaches, the posterior is proper.
    apart = pd.concat([repeated, table[:1].assign(y=table.y[0] + unit)], ignore_index=True)
    for sound in table, apart:
        assert jf.build("y ~ x + (x | g)", sound, "normal").spec.spread_problem is None


def test_a_level_of_equal_values_cannot_have_a_spread_of_its_own():
    values = np.exp(np.random.default_rng(1).normal(size=20))
    table = pd.DataFrame({"y": [*values, *[0.5] * 30], "f": ["a"] * 20 + ["b"] * 30})
    with pytest.raises(jf.ModelError, match="repeated values of rows 20, 21"):
        jf.fit("y ~ f", table, spread="~ f", seed=1)


def test_precise_values_are_not_taken_for_repeats():
    rng, x = np.random.default_rng(2), np.arange(12.0)
    table = pd.DataFrame({"y": 3 * x + 1e-6 * rng.normal(size=12), "x": x, "n": 5})
    fit = jf.fit("y ~ x", table, "normal", weights="n", components=1, seed=1)
    scatter = np.sqrt(np.polyfit(x, table.y, 1, full=True)[1][0] / 12)
    assert fit.summary().loc["sigma", "q50"] == pytest.approx(scatter, rel=0.05)


def test_rounded_values_beside_a_vast_bound_are_not_taken_for_repeats():
    values = np.round(np.random.default_rng(3).normal(size=40))
    table = pd.DataFrame({"lo": [*values, 1], "hi": [*values, 1e12], "g": np.arange(41) % 10})
    fit = jf.fit("interval(lo, hi) ~ (1 | g)", table, "normal", components=1, seed=1)
    assert values.std() / 2 < fit.summary().loc["sigma", "q50"] < 2 * values.std()
