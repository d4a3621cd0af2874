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
OUTLIER = pd.concat([TABLE, TABLE[:1].assign(y=3e4, nd=False, n=2)], ignore_index=True)
UNEQUAL = TABLE.assign(y=TABLE.y ** np.where(TABLE.zone == "b", 4, 1))
MODELS = {
    "plain": (f"{Y} ~ 1", TABLE, {}, ["cdf", "qq"]),
    "outlier": (f"{Y} ~ 1", OUTLIER, {}, []),
    "groups": (f"{Y} ~ u + date + zone + (1 | g)", TABLE, {"smooth": False}, ["trend", "cdf"]),
    "spread": (f"{Y} ~ x + zone", TABLE, {"family": "loglogistic", "spread": "~ u"}, []),
    "auto spread": (f"{Y} ~ zone", UNEQUAL, {}, []),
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
    options = options | {"components": "auto" if name == "outlier" else 1}
    copies = jf.fit(formula, repeated(table), seed=1, cores=1, **options)
    weighted = jf.fit(formula, table, weights="n", seed=2, cores=1, **options)
    assert len(weighted.program.spec.response) == (table.n > 0).sum()
    assert_same_posterior(weighted, copies)

    # The same draws, so no Monte Carlo error.
    pairs = zip(copies.models, weighted.models, strict=True)
    models = tuple((share, replace(own, program=of.program)) for (share, own), (_, of) in pairs)
    fit = replace(copies, program=weighted.program, models=models)
    for result in "estimates", "verdicts", "kaplan_meier":
        assert_same(*(getattr(each, result)(threshold=2) for each in (fit, copies)), rtol=1e-4)
    # Only as rows of their own can the copies be seen to agree with their neighbours in time.
    of_copies = [each for each in copies.cautions if "are copies of each other" in each]
    assert len(of_copies) == ("date" in formula)
    assert [*fit.cautions] == [each for each in copies.cautions if each not in of_copies]
    assert name != "outlier" or "high_share" in weighted.summary().index
    assert name != "auto spread" or "beta_spread[zone[b]]" in weighted.summary().index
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
    formula, options = f"{Y} ~ log(censored(c, left=c_nd)){more}", options | {"components": 1}
    found = jf.fit(formula, TABLE, weights="n", seed=1, cores=1, **options)
    expected = jf.fit(formula, repeated(TABLE), seed=2, cores=1, **options)
    assert found.program.form == "marginal"
    assert_same_posterior(found, expected)


def test_serial_correlation_of_copies_is_refused():
    with pytest.raises(jf.ModelError, match="Keep one row of each"):
        jf.build(f"{Y} ~ date", repeated(TABLE), serial="date")


def test_the_trend_holds_other_predictors_at_the_median_of_the_copies():
    fit = jf.fit(f"{Y} ~ u + date + factor(g)", TABLE, weights="n", seed=1, cores=1)
    copies = repeated(TABLE)
    for at, held in [
        (None, f"date = {copies.date.median():%Y-%m-%d}"),
        ({"date": copies.date[:1]}, f"g = {copies.g.mode()[0]}"),
    ]:
        assert held in fit.plot("trend", x="u", at=at).legends[0].get_title().get_text()


def test_families_compare_as_for_the_repeated_rows():
    options = {"seed": 1, "cores": 1, "components": 1}
    families = "lognormal", "gamma", "loglogistic"
    fits = {name: jf.fit(f"{Y} ~ 1", TABLE, name, weights="n", **options) for name in families}
    copies = {
        name: replace(fit, program=jf.build(f"{Y} ~ 1", repeated(TABLE), name, components=1))
        for name, fit in fits.items()
    }
    expected = jf.compare(copies)
    for found in jf.compare(fits), jf.compare(fits | {"gamma": copies["gamma"]}):
        # The search for the stacking weights stops at about two decimals.
        assert found["weight"].to_dict() == pytest.approx(expected["weight"].to_dict(), abs=0.01)
        assert_same(found.drop(columns="weight"), expected.drop(columns="weight"))
    terms = [each["gamma"].idata["log_likelihood"]["reported"] for each in (fits, copies)]
    np.testing.assert_allclose(*terms)


@pytest.mark.parametrize(
    ("family", "law", "table"),
    [
        ("weibull", stats.weibull_min, LIFE_TABLE),
        ("weibull", stats.weibull_min, LIFE_TABLE.assign(n=1000 * LIFE_TABLE.n)),
        # JAGS computes these rows poorly: one far in the upper tail, and three narrow intervals.
        ("gamma", stats.gamma, LIFE_TABLE.assign(n=[3e9, 5e8, 3e7, 1e6])),
        ("weibull", stats.weibull_min, LIFE_TABLE.assign(lo=[0.99999, 1.99999, 2.99999, 3], n=1e6)),
    ],
)
def test_a_life_table_of_millions_or_billions(family, law, table):
    lo, hi, n = table.to_numpy().T

    def loss(p):
        life = law(np.exp(p[0]), scale=np.exp(p[1]))
        return -n / n.sum() @ np.log(life.sf(lo) - life.sf(hi))

    best = optimize.minimize(loss, [0.5, 1], method="Nelder-Mead", tol=1e-10)
    shape, scale = np.exp(best.x)
    expected = [shape, 1 / scale if family == "gamma" else scale]
    mle = jf.mle(LIFE, table, family, weights="n").summary()
    assert (abs(mle["estimate"] - expected) < 0.05 * mle["se"]).all()
    found = jf.fit(LIFE, table, family, weights="n", seed=1, cores=1).summary()
    assert (abs(found["mean"] - expected) < 4 * found["mcse_mean"]).all()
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


def test_copies_too_far_out_for_jags_are_refused_past_their_limit():
    table = {"lo": [-1, 0, 1e4], "hi": [0, 1, np.inf], "n": [1e9, 1e9, 1e6]}
    with pytest.raises(jf.ModelError, match="1,000,000 censored values lie so far out"):
        jf.fit(LIFE, table, "normal", weights="n")
