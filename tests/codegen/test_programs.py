import os
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import LAWS, ROOT, bounds_table

import jagsflow as jf
from jagsflow.jags.engine import Engine

CLASSIC = {"family": "exponential", "priors": {"lambda": "dgamma(0.001, 0.001)"}}
EXAMPLES = {
    "classic": ("x ~ 1", CLASSIC),
    "wells": ("conc ~ zone + (1 | well)", {}),
    "survival": ("Surv(time, status) ~ age", {"family": "weibull"}),
}


@pytest.mark.parametrize("form", ["dinterval", "marginal"])
@pytest.mark.parametrize("example", EXAMPLES)
def test_the_example_models_are_what_jagsflow_writes(example, form):
    formula, options = EXAMPLES[example]
    folder = ROOT / "models" / example
    code = jf.build(formula, pd.read_csv(folder / "results.csv"), form=form, **options).code
    if os.environ.get("RENEW_SNAPSHOTS"):
        (folder / f"{form}.bug").write_text(code)
    assert code == (folder / f"{form}.bug").read_text()


def test_left_censoring_is_written_as_by_hand():
    program = jf.build("y ~ 1", {"y": ["<1", "1", "3", "<2", "4"]})
    assert "isAboveLOD[i] ~ dinterval(x[i], LOD[i])" in program.code
    np.testing.assert_equal(program.data["x"], [np.nan, 1, 3, np.nan, 4])
    np.testing.assert_equal(program.data["LOD"][[0, 3]], [1, 2])
    np.testing.assert_equal(program.data["isAboveLOD"], [0, 0, 1, 0, 1])


def test_the_marginal_form_grows_with_the_limits_and_not_the_rows():
    values = np.random.default_rng(1).lognormal(size=5000)
    data = {"y": jf.Censored.below(values, np.resize([0.5, 1, 2], 5000))}
    for family in "lognormal", "normal", "exponential", "gamma":
        program = jf.build("y ~ 1", data, family, form="marginal", components=1)
        assert len(program.data["left_rows"]) == 3
        assert len(program.data["exact_rows"]) <= 2


ROWS = st.tuples(st.sampled_from("elri"), st.floats(-4, 4), st.floats(1e-9, 3))


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.lists(ROWS, min_size=2, max_size=8), st.sampled_from(list(LAWS)), st.integers(-9, 9))
def test_initial_values_are_inside_their_bounds_and_jags_accepts_them(rows, family, power):
    kinds, logs, widths = map(np.array, zip(*rows, strict=True))
    values = np.exp(logs.round(2)) * 10.0**power
    lower = np.where(kinds == "l", -np.inf, values)
    upper = np.select([kinds == "r", kinds == "i"], [np.inf, values * (1 + widths)], values)
    table = bounds_table(lower, upper)
    try:
        programs = [
            jf.build("interval(lower, upper) ~ 1", table, family, form=form)
            for form in ("dinterval", "marginal")
        ]
    except jf.JagsflowError as error:
        # The only right refusals: one value fits every row, or none lies between the limits.
        beyond = set(kinds) == {"l", "r"}
        overflows = family == "weibull" and "overflows" in str(error)
        assert lower.max() <= upper.min() or beyond or overflows
        assume(False)
    for program in programs:
        engine = Engine(program.code, program.data, 3)
        engine.initialize(program.seeded_inits(3, seed=1))
        engine.update(5)

    first, second = programs[0].inits(2, seed=1)
    for name in first.keys() - {"high"}:  # a few rows' labels of 0 or 1 may well agree
        assert not np.array_equal(first[name], second[name], equal_nan=True)
    if (spec := programs[0].spec).all_censored:  # a trace among non-detects counts as one too
        lower, upper = spec.response.lower, spec.response.upper
    if (censored := lower < upper).any():
        start = np.exp(first["x"]) if family == "loglogistic" else first["x"]
        assert np.isnan(start[~censored]).all()
        assert ((lower < start) & (start < upper))[censored].all()
        assert family == "normal" or (start[censored] > 0).all()


@pytest.mark.parametrize("form", ["dinterval", "marginal"])
def test_written_files_repeat_the_run(form, tmp_path):
    table = pd.read_csv(ROOT / "models" / "survival" / "results.csv")
    program = jf.build("Surv(time, status) ~ age", table, "weibull", form=form)
    program.write(tmp_path, chains=2, seed=3)

    def draws(code, data, inits):
        engine = Engine(code, data, 2)
        engine.initialize(inits)
        return engine.sample(["beta"], 20)["beta"]

    inits = [jf.read_data(tmp_path / f"inits{chain}.R") for chain in (1, 2)]
    np.testing.assert_equal(
        draws((tmp_path / "model.bug").read_text(), jf.read_data(tmp_path / "data.R"), inits),
        draws(program.code, program.data, program.seeded_inits(2, 3)),
    )
    with pytest.raises(jf.JagsflowError, match="Already there"):
        program.write(tmp_path)


@pytest.mark.parametrize("family", ["poisson", "negbinomial"])
def test_counts_under_small_limits_leave_rjags_no_unused_data(family):
    data = {"y": ["<1", "<3", "<3", "<20", "4", "7", "2", "11"]}
    program = jf.build("y ~ 1", data, family, form="marginal")
    assert set(program.data) <= set(re.findall(r"\w+", program.code))


def test_beside_a_mixture_hidden_values_move_in_small_batches():
    """In one batch they hold the slope out of its long tail, though the chains agree."""
    rng = np.random.default_rng(3)
    x = rng.lognormal(size=36)
    y = x**0.4 * rng.lognormal(1.5, 0.9, 36)
    data = {"x": jf.Censored.below(x, 0.6), "y": jf.Censored.below(y, 2.5)}
    code = jf.build("y ~ log(x)", data, priors={"mu_x": "dnorm(10, 100)"}, form="marginal").code
    assert "mixture" in code
    assert int(re.search(r"for \(b in 1:(\d+)", code)[1]) >= (x < 0.6).sum() / 2
