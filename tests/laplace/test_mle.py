import numpy as np
import pandas as pd
import pytest
from oracle import bounds_table, log_likelihood, reference
from scipy import optimize, stats

import jagsflow as jf

CASES, REGRESSION = reference("families")["cases"], reference("regression")
TABLE = pd.DataFrame(REGRESSION["data"])


@pytest.mark.parametrize("case", CASES)
def test_without_predictors_against_r(case):
    r = CASES[case]
    mle = jf.mle(
        "interval(lower, upper) ~ 1", bounds_table(r["lower"], r["upper"]), case.split()[0]
    )
    assert mle.summary()["estimate"].to_dict() == pytest.approx(r["estimate"], abs=1e-4)
    assert mle.summary()["se"].to_dict() == pytest.approx(r["se"], rel=1e-4)
    assert mle.loglik == pytest.approx(r["loglik"], abs=1e-6)


@pytest.mark.parametrize("r", REGRESSION["fixed"], ids=lambda r: f"{r['family']} {r['side']}")
def test_regression_against_survreg(r):
    formula = f"interval(lower, upper) ~ {r['side']}"
    mle = jf.mle(formula, TABLE, r["family"])
    table = mle.summary()
    assert table["estimate"][: len(r["beta"])].tolist() == pytest.approx(r["beta"], abs=1e-5)
    assert table["se"][: len(r["beta"])].tolist() == pytest.approx(r["se"], rel=1e-4)
    scale = table["estimate"].get("sigma", 1 / table["estimate"].get("shape", 1))
    assert (scale, mle.loglik) == pytest.approx((r["scale"], r["loglik"]), abs=1e-5)

    posterior = jf.fit(formula, TABLE, r["family"], spread="~ 1", seed=1).summary()
    assert list(posterior.index) == list(table.index)
    assert table["estimate"].between(posterior["q2.5"], posterior["q97.5"]).all()


@pytest.mark.parametrize("side", REGRESSION["spellings"])
def test_a_right_side_means_what_it_does_in_r(side):
    r, mle = REGRESSION["spellings"][side], jf.mle(f"interval(lower, upper) ~ {side}", TABLE)
    assert mle.loglik == pytest.approx(r["loglik"], abs=1e-6)
    if None not in r["beta"]:
        assert sorted(mle.summary()["estimate"][:-1]) == pytest.approx(sorted(r["beta"]), abs=1e-4)


def test_gamma_regression_acts_on_the_log_mean():
    def cost(values):
        intercept, slope, shape = values
        return -sum(
            log_likelihood(stats.gamma(shape, scale=np.exp(intercept + slope * v) / shape), rows)
            for v, rows in table.groupby("volume")
        )

    table = TABLE[:15]
    best = optimize.minimize(cost, [1.5, 0, 2], method="L-BFGS-B", tol=1e-12)
    mle = jf.mle("interval(lower, upper) ~ volume", table, "gamma")
    assert mle.summary()["estimate"].tolist() == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "data", "error", "words"),
    [
        ("y ~ 1", {"y": ["<1", "<1"]}, jf.DataError, "no maximum"),
        ("y ~ g", {"y": ["<1", "<1", "2", "3"], "g": list("aabb")}, jf.DataError, "g = a"),
        ("y ~ (1 | g)", {"y": [1, 2, 3, 5], "g": list("aabb")}, jf.ModelError, "fixed effects"),
    ],
)
def test_refusals(formula, data, error, words):
    with pytest.raises(error, match=words):
        jf.mle(formula, data)
