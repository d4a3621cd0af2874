import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import reference

import jagsflow as jf
from jagsflow.core import limits

TABLE = pd.DataFrame(reference("regression")["data"])
Y = "interval(lower, upper)"


def terms(side, table=TABLE):
    return jf.build(f"{Y} ~ {side}", table).spec.design.terms


@pytest.mark.parametrize(
    ("side", "expected"),
    [
        ("zone", ["Intercept", "zone[north]", "zone[west]"]),
        ("0 + zone", ["zone[east]", "zone[north]", "zone[west]"]),
        ("factor(volume)", ["Intercept", "factor(volume)[2]", "factor(volume)[3]"]),
        ("depth:dose + offset(dose)", ["Intercept", "depth:dose"]),
        (
            "I((depth-1)**2) + poly(dose,2)",
            ["Intercept", "I((depth - 1)^2)", "poly(dose, 2)[1]", "poly(dose, 2)[2]"],
        ),
        ("I(depth > 70) + (dose - 1 | well)", ["Intercept", "I(depth > 70)[True]"]),
        (
            "factor(volume, levels=c(3, 1))",
            ["Intercept", *(f"factor(volume, levels = c(3, 1))[{k}]" for k in (1, 2))],
        ),
        ("depth + I(depth^2)", ["Intercept", "depth", "I(depth^2)"]),
    ],
)
def test_terms(side, expected):
    assert terms(side) == expected


def test_a_categorical_keeps_its_reference_level():
    table = TABLE.assign(zone=pd.Categorical(TABLE.zone, ["west", "unused", "east", "north"]))
    assert terms("zone", table) == ["Intercept", "zone[east]", "zone[north]"]


def test_levels_sort_as_in_r():
    table = TABLE.assign(zone=TABLE.zone.replace({"north": "North"}))
    assert terms("zone", table) == ["Intercept", "zone[North]", "zone[west]"]


def test_dates_are_years_since_the_first():
    assert "date is in years since 2010-01-01." in jf.build(f"{Y} ~ date", TABLE).notes


def test_nested_groups():
    summary = jf.fit(f"{Y} ~ (1 | site / volume)", TABLE, seed=1).summary()
    assert {"sd_site", "sd_site:volume", "site:volume_effect[2:3]"} <= set(summary.index)


def test_rows_with_a_missing_predictor_are_dropped_and_counted():
    table = TABLE.assign(depth=TABLE.depth.mask(TABLE.index.isin([3, 9])))
    program = jf.build(f"{Y} ~ depth", table)
    assert program.data["N"] == len(table) - 2
    assert "2 rows dropped for a missing predictor (depth): rows 3, 9." in program.notes


def test_a_level_found_only_in_dropped_rows_makes_no_term():
    table = TABLE.assign(depth=TABLE.depth.mask(TABLE.zone == "east"))
    assert terms("zone + depth", table) == ["Intercept", "zone[west]", "depth"]


def test_a_narrow_interval_counts_as_a_measurement():
    values = np.array([1.0, 2, 4, 9])
    narrow = jf.mle("y ~ 1", {"y": jf.Censored(values, values * (1 + 1e-13))}).summary()
    np.testing.assert_allclose(narrow, jf.mle("y ~ 1", {"y": values}).summary(), rtol=1e-5)


@pytest.mark.parametrize("form", ["dinterval", "marginal"])
def test_no_name_or_level_alters_the_code(form):
    attack = "x\n}\nsigma <- 1 # */"
    plain = TABLE.assign(zone=TABLE.zone.replace({"west": "z"}))
    odd = plain.assign(zone=plain.zone.replace({"z": f"z{attack}"}))
    odd = odd.rename(columns={"well": "my well; }"})
    codes = [
        jf.build(f"{Y} ~ zone + (1 | `{group}`)", table, form=form).code
        for group, table in [("a b", plain.rename(columns={"well": "a b"})), ("my well; }", odd)]
    ]
    first, second = ([line.partition("#")[0] for line in code.splitlines()] for code in codes)
    assert first == second


@pytest.mark.parametrize("name", ["chain", "term", "sigma", "sd", "x", "a/b"])
def test_a_grouping_may_share_a_name_with_anything(name, tmp_path):
    fit = jf.fit(f"{Y} ~ (1 | `{name}`)", TABLE.rename(columns={"well": name}), seed=1)
    assert jf.load(fit.save(tmp_path / "fit.nc")).summary().equals(fit.summary())


@pytest.mark.parametrize(
    ("side", "words"),
    [
        ("detph", "Did you mean 'depth'"),
        ("depth + twice", "twice is collinear with depth"),
        ("log(depth - 50)", "undefined in rows"),
        ("eval(depth)", "cannot call eval"),
        ("depth +", "right side"),
        ("one", "only one level"),
        ("(1 | one)", "nothing to vary over"),
        ("text", "looks like numbers"),
        ("0", "no fixed term"),
        ("depth dose", "operator is missing"),
        ("depth, dose", ", cannot stand there"),
        ("depth + dose)", "do not pair up"),
        ("depth + 2", "2 cannot stand there"),
        ("depth + depth^2", r"I\(x\^2\)"),
        ("depth - offset(dose)", "must be added"),
        ("depth * (1 | well)", "must be added"),
        ("depth | well", "needs brackets"),
        ("I(depth.__class__)", "no column"),
        ("I(depth[0])", "only arithmetic"),
        ("log(zone)", "their types"),
    ],
)
def test_bad_right_sides(side, words):
    table = TABLE.assign(twice=2 * TABLE.depth, one="a", text=["3.1.2", *map(str, TABLE.depth[1:])])
    with pytest.raises(jf.JagsflowError, match=words):
        jf.build(f"{Y} ~ {side}", table)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "lognorm"}, "Did you mean 'lognormal'"),
        ({"form": "latent"}, "no form"),
        ({"priors": {"tau": "dgamma(1, 1)"}}, "no parameter 'tau'"),
        ({"priors": {"mu": "normal(0, 1)"}}, "unknown distribution"),
        ({"priors": {"mu": "dnorm(0, 0)"}}, "positive precision"),
        ({"priors": {"mu": "dnorm(0, 1) } y <- 1"}}, "one BUGS distribution"),
        ({"priors": {"sigma": "dunif(-2, -1)"}}, "no possible value"),
    ],
)
def test_bad_models(options, words):
    with pytest.raises(jf.ModelError, match=words):
        jf.build(f"{Y} ~ 1", TABLE, **options)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["2"] * 9, "All values are equal"),
        (["2", "2", "<5"], "same value fits every row"),
        (["<1", "<1", ">3"], "spread has no bound"),
    ],
)
def test_data_that_cannot_identify_the_model(values, words):
    with pytest.raises(jf.DataError, match=words):
        jf.fit("y ~ 1", {"y": values})


@pytest.mark.parametrize("family", ["lognormal", "weibull", "loglogistic", "gamma"])
def test_the_default_prior_does_not_swamp_tight_data(family):
    data = {"y": [7.01, 7.02, 7.00, 7.03, 7.01, 7.02]}
    estimate, found = (
        jf.mle("y ~ 1", data, family).summary()["estimate"],
        jf.fit("y ~ 1", data, family, seed=1),
    )
    assert estimate.between(found.summary()["q2.5"], found.summary()["q97.5"]).all()


def test_a_stated_prior_may_stand_in_for_the_data():
    priors = {"mu": "dnorm(0, 1)", "sigma": "dlnorm(0, 4)"}
    with pytest.warns(jf.JagsflowWarning, match="rests on your prior"):
        fit = jf.fit("y ~ 1", {"y": ["<1"] * 9}, priors=priors, seed=1)
    assert fit.summary().loc["mu", "mean"] < -0.5


def test_a_level_censored_throughout_is_bounded_on_one_side():
    data = {"y": ["<1"] * 5 + ["2", "3", "5", "4", "<1"], "site": ["b"] * 5 + ["a"] * 5}
    with pytest.warns(jf.JagsflowWarning) as caught:
        fit = jf.fit("y ~ site", data, seed=1)
    assert "site = b (5 rows) is below its limit" in str(caught[0].message)
    assert "bounded above only" in repr(fit)


def test_size_limits_refuse_before_allocating():
    rows = 30_000
    data = {"y": np.linspace(1, 2, rows), "id": [f"w{k % 25_000}" for k in range(rows)]}
    with pytest.raises(jf.ModelError, match=r"GB.*\(1 \| factor\)"):
        jf.build("y ~ id", data)
    with pytest.raises(jf.ModelError, match="1,000 columns"):
        jf.build("y ~ bs(y, df=1000)", data)
    with pytest.raises(jf.ModelError, match="25,000 group effects"):
        jf.build("y ~ (1 | id)", data)
    with pytest.raises(jf.DataError, match="limit is 5,000,000"):
        jf.build("y ~ 1", {"y": np.ones(limits.MAX_ROWS + 1)})
    with pytest.raises(jf.ModelError, match="form='auto'"):
        jf.build("y ~ 1", {"y": np.linspace(1, 2, limits.MAX_ROW_NODES + 1)})


def test_a_predictor_of_lists_is_refused():
    with pytest.raises(jf.DataError, match="tags holds lists"):
        terms("tags", TABLE.assign(tags=[[n % 2] for n in range(len(TABLE))]))


def test_new_rows_may_give_a_predictor_as_a_censored():
    x = jf.Censored.parse(["1", "<0.5", "3", "4", "2", "7"])
    fit = jf.fit("y ~ x", {"y": [1.2, 0.7, 3.1, 2.5, 1.9, 5.5], "x": x}, seed=1, cores=1)
    as_text = fit.estimates(at={"x": ["1", "<0.5"]})
    assert np.allclose(fit.estimates(at={"x": x[:2]})["estimate"], as_text["estimate"])


PIECES = [
    "depth",
    "zone",
    "well",
    "date",
    "log(",
    "I(",
    "offset(",
    "factor(",
    "poly(",
    *"()+-*/:|,`^01 ",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_right_side_builds_or_raises_our_error(side):
    try:
        assert jf.build(f"{Y} ~ {side}", TABLE).code.startswith("model")
    except jf.JagsflowError as error:
        assert str(error)
