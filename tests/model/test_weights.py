"""A row of weight n gives what n rows give, at the cost of one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, stats

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")

Y = "censored(y, left=nd)"
LIFE = "interval(lo, hi) ~ 1"
LIFE_TABLE = pd.DataFrame(
    {"lo": [0, 1, 2, 3], "hi": [1, 2, 3, np.inf], "n": [30_000, 90_000, 140_000, 5_800_000]}
)


def sample(rows=36):
    """Weights depend on the values and the predictors, so that no figure can ignore them."""
    rng = np.random.default_rng(1)
    x, g, zone = rng.normal(size=rows), np.arange(rows) % 6, np.arange(rows) // 6 % 2
    y = np.exp(0.5 * x + 0.4 * zone + rng.normal(0, 0.5, 6)[g] + rng.normal(0, 0.6, rows))
    n = rng.integers(0, 3, rows) + 5 * (x > 0.5) + 3 * (y > 1.5) * zone
    columns = {"y": np.maximum(y, 0.6), "nd": y < 0.6, "x": x, "g": g, "n": n}
    columns |= {"zone": np.array(["a", "b"])[zone], "entry": 0.55 * rng.random(rows)}
    columns |= {"c": np.exp(np.maximum(x, -0.7)), "c_nd": x < -0.7, "k": np.floor(2 * y)}
    date = pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta((x * 300).round(), "D")
    return pd.DataFrame(columns | {"date": date, "u": rng.random(rows)})


def repeated(table):
    return table.loc[table.index.repeat(table.n)].drop(columns="n")


def assert_same(found, expected, rtol=1e-6):
    pd.testing.assert_frame_equal(found, expected, rtol=rtol, atol=1e-9)


def assert_same_posterior(found, expected):
    assert found.program.spec.priors == expected.program.spec.priors
    one, other = found.summary(), expected.summary()
    assert (abs(one["mean"] - other["mean"]) < 4 * np.hypot(one.mcse_mean, other.mcse_mean)).all()


def drawn(figure):
    """Every coordinate, however often and in whatever order it was drawn, and every title."""
    points = [line.get_xydata() for axes in figure.axes for line in axes.lines]
    points += [p.vertices for axes in figure.axes for c in axes.collections for p in c.get_paths()]
    distinct = pd.DataFrame(np.vstack(points)).round(9).drop_duplicates()
    return np.sort(distinct, axis=0), [axes.get_title() for axes in figure.axes]


TABLE = sample()
MODELS = {
    "plain": (f"{Y} ~ 1", TABLE, {}, ["cdf", "qq"]),
    "outlier": (f"{Y} ~ 1", TABLE.assign(y=TABLE.y.mask(TABLE.index == 1, 900)), {}, []),
    "groups": (f"{Y} ~ u + date + zone + (1 | g)", TABLE, {}, ["trend", "cdf"]),
    "spread": (f"{Y} ~ x + zone", TABLE, {"family": "loglogistic", "spread": "~ u"}, []),
    "entry": ("Surv(entry, y, !nd) ~ zone", TABLE, {}, ["survival", "qq"]),
    "counts": ("k ~ x", TABLE[["k", "x", "n"]], {"family": "poisson", "zeros": True}, ["qq"]),
    "one level censored": (
        f"{Y} ~ zone",
        TABLE.assign(nd=TABLE.nd | (TABLE.zone == "a")),
        {"family": "gamma"},
        [],
    ),
    "all censored": (f"{Y} ~ 1", TABLE.assign(nd=True), {}, []),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_and_every_result_are_those_of_the_repeated_rows(name):
    formula, table, options, plots = MODELS[name]
    copies = jf.fit(formula, repeated(table), seed=1, cores=1, **options)
    weighted = jf.fit(formula, table, weights="n", seed=2, cores=1, **options)
    assert len(weighted.program.spec.response) == (table.n > 0).sum()
    assert_same_posterior(weighted, copies)

    fit = replace(copies, program=weighted.program)  # the same draws, so no Monte Carlo error
    for result in "estimates", "verdicts", "kaplan_meier":
        assert_same(*(getattr(each, result)(threshold=2) for each in (fit, copies)), rtol=1e-4)
    assert fit.cautions == copies.cautions
    assert str(fit).splitlines()[1] == str(copies).splitlines()[1]
    assert fit.dic().to_dict() == pytest.approx(copies.dic().to_dict())
    mine, expected = fit.loo(), copies.loo()
    for figure in "elpd", "se", "p", "n_data_points":
        assert getattr(mine, figure) == pytest.approx(getattr(expected, figure))
    if "zone" in formula:
        assert_same(fit.contrasts("zone", "mean"), copies.contrasts("zone", "mean"), rtol=1e-4)
    for kind in plots:
        (points, titles), expected = drawn(fit.plot(kind)), drawn(copies.plot(kind))
        assert titles == expected[1]
        np.testing.assert_allclose(points, expected[0], rtol=1e-6, err_msg=kind)


@pytest.mark.parametrize(
    "side",
    [
        "scale(x) + center(u)",
        "scale(x, center=FALSE) + scale(u, 1)",
        "poly(x, 3) + poly(u, 2, raw=TRUE)",
        "bs(x, df=5) + bs(u, 4, degree=2)",
        "scale(log(censored(c, left=c_nd))) + zone",
    ],
)
def test_the_mle_is_that_of_the_repeated_rows(side):
    formula = f"{Y} ~ {side}"
    found, expected = jf.mle(formula, TABLE, weights="n"), jf.mle(formula, repeated(TABLE))
    assert found.loglik == pytest.approx(expected.loglik)
    assert_same(found.summary(), expected.summary(), rtol=1e-4)


@pytest.mark.parametrize("side", ["x + (1 | g)", "log(censored(c, left=c_nd)) + (1 | g)"])
def test_the_dinterval_form_has_a_node_for_each_copy(side):
    found = jf.build(f"{Y} ~ {side}", TABLE, weights="n", form="dinterval")
    expected = jf.build(f"{Y} ~ {side}", repeated(TABLE), form="dinterval")
    assert found.code == expected.code
    for key, cells in expected.data.items():
        np.testing.assert_allclose(found.data[key], cells, atol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    ("more", "options"), [("", {"family": "weibull", "truncated": (0.1, None)}), (" + (1 | g)", {})]
)
def test_a_censored_predictor_gives_the_posterior_of_the_repeated_rows(more, options):
    formula = f"{Y} ~ log(censored(c, left=c_nd)){more}"
    found = jf.fit(formula, TABLE, weights="n", seed=1, cores=1, **options)
    expected = jf.fit(formula, repeated(TABLE), seed=2, cores=1, **options)
    assert found.program.form == "marginal"
    assert_same_posterior(found, expected)


def test_the_trend_holds_other_predictors_at_the_median_of_the_copies():
    fit = jf.fit(f"{Y} ~ u + date + factor(g)", TABLE, weights="n", seed=1, cores=1)
    copies = repeated(TABLE)
    title = fit.plot("trend", x="u", at={"date": copies.date[:1]}).legends[0].get_title().get_text()
    assert f"g = {copies.g.mode()[0]}" in title
    title = fit.plot("trend", x="u").legends[0].get_title().get_text()
    assert f"date = {copies.date.median():%Y-%m-%d}" in title


def test_families_compare_as_for_the_repeated_rows():
    options = {"seed": 1, "cores": 1}
    families = "lognormal", "gamma", "loglogistic"
    fits = {name: jf.fit(f"{Y} ~ 1", TABLE, name, weights="n", **options) for name in families}
    copies = {
        name: replace(fit, program=jf.build(f"{Y} ~ 1", repeated(TABLE), name))
        for name, fit in fits.items()
    }
    expected = jf.compare(copies)
    for found in jf.compare(fits), jf.compare(fits | {"gamma": copies["gamma"]}):
        # The search for the stacking weights stops at about two decimals.
        assert found["weight"].to_dict() == pytest.approx(expected["weight"].to_dict(), abs=0.01)
        assert_same(found.drop(columns="weight"), expected.drop(columns="weight"))
    terms = [each["gamma"].idata["log_likelihood"]["reported"] for each in (fits, copies)]
    np.testing.assert_allclose(*terms)


def life_table_mle(law):
    def loss(p):
        life, (lo, hi, n) = law(np.exp(p[0]), scale=np.exp(p[1])), LIFE_TABLE.to_numpy().T
        return -n @ np.log(life.sf(lo) - life.sf(hi))

    return np.exp(optimize.minimize(loss, [0.5, 2.5], method="Nelder-Mead", tol=1e-8).x)


@pytest.mark.parametrize("times", [1, 1000])
def test_a_life_table_of_millions_or_billions(times):
    table, expected = LIFE_TABLE.assign(n=times * LIFE_TABLE.n), life_table_mle(stats.weibull_min)
    mle = jf.mle(LIFE, table, "weibull", weights="n").summary()
    assert (abs(mle["estimate"] - expected) < 0.2 * mle["se"]).all()
    found = jf.fit(LIFE, table, "weibull", weights="n", seed=1, cores=1).summary()
    assert (abs(found["mean"] - expected) < 0.2 * mle["se"]).all()
    assert found["sd"].to_numpy() == pytest.approx(mle["se"], rel=0.1)


def test_no_call_makes_the_copies(tmp_path):
    """They would take terabytes."""
    table, formula = TABLE.assign(n=TABLE.n * 10**8), f"{Y} ~ scale(x) + zone"
    fit = jf.fit(formula, table, weights="n", seed=1, cores=1)
    fit = jf.load(fit.save(tmp_path / "fit.nc")).extend(10)
    total, rows = table.n.sum(), (table.n > 0).sum()
    assert fit.loo().n_data_points == total
    assert len(fit.predict()) == len(fit.impute(2).dropna()) == rows
    assert fit.idata["constant_data"]["weight"].sum() == total
    assert fit.idata["log_likelihood"]["reported"].sum("row").mean() == pytest.approx(
        -fit.dic()["deviance"] / 2
    )
    assert f"{total:,} rows" in str(fit)
    fit.report(tmp_path / "report.html", threshold=2)
    assert f"{table.n[table.nd].sum():,} below 1 limit" in (tmp_path / "report.html").read_text()


def test_batches_count_the_copies():
    table = pd.concat([LIFE_TABLE.assign(lot="a"), LIFE_TABLE.assign(lot="b", n=[5, 0, 20, 30])])
    found = jf.fit_each(
        LIFE, table, by="lot", family="weibull", weights="n", seed=1, cores=1
    ).table()
    assert found["status"].tolist() == ["ok", "ok"]
    assert found["above"].tolist() == [5_800_000, 30]
    assert found["left_out"].tolist() == [0, 1]
    assert found["rows"].tolist() == [6_060_000, 56]


def test_the_command_line_takes_a_life_table(tmp_path):
    LIFE_TABLE.to_csv(path := tmp_path / "life.csv", index=False)
    options = "--family", "weibull", "--weights", "n", "--seed", "1"
    result = CliRunner().invoke(main, ["fit", str(path), LIFE, *options])
    assert result.exit_code == 0, result.output
    assert "6,060,000 rows: 0 measured" in result.output


@pytest.mark.parametrize(
    ("formula", "times", "options", "message"),
    [
        (f"{Y} ~ 1", 10**7, {"form": "dinterval"}, "weight n counts n times. Use form='auto'"),
        (f"{Y} ~ censored(c, left=c_nd)", 10**8, {}, "limit is 50,000. Each copy of a weighted"),
        (f"{Y} ~ 1", 1e30, {}, "The weights in n add up to"),
    ],
)
def test_what_needs_every_copy_is_refused_past_its_limit(formula, times, options, message):
    with pytest.raises(jf.JagsflowError, match=message):
        jf.build(formula, TABLE.assign(n=TABLE.n * times), weights="n", **options)
