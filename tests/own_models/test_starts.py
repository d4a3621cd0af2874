"""Initial values for models that are hard to start. All data are simulated."""

import pickle

import numpy as np
import pytest

from jagsflow.core.errors import JagsflowWarning, ModelError
from jagsflow.jags.engine import Engine
from jagsflow.own.model import prepare

NA = np.nan
N = 30
rng = np.random.default_rng(1)
x = rng.normal(size=N)
group = np.arange(N) % 3 + 1
normal = 40 + 2 * x + 3 * rng.normal(size=N)
counts = rng.poisson(12, N)
days = 900 * rng.weibull(2, N)
grades = np.digitize(x + rng.normal(size=N), [-1, 0, 1])


def censored(values, limit, side):
    above = values > limit
    hidden = above if side == "right" else ~above
    return {"N": N, "y": np.where(hidden, NA, values), "c": above, "L": limit}


def model(rows, rest):
    return f"model {{\n for (i in 1:N) {{\n {rows}\n }}\n {rest}\n}}"


ORDINAL = "c[i] ~ dinterval(z[i], cut)  z[i] ~ dnorm(b * x[i], 1)"
ORDINAL_DATA = {"N": N, "c": grades, "x": x}
VAGUE = "mu ~ dnorm(0, 1.0E-6)  tau ~ dgamma(0.001, 0.001)"
HARD_TO_START = {
    "poisson latent": (
        model("c[i] ~ dinterval(y[i], L)  y[i] ~ dpois(m)", "m ~ dgamma(0.001, 0.001)"),
        censored(counts, 13, "right"),
    ),
    "binomial latent in bins of width one": (
        model("c[i] ~ dinterval(y[i], L[i, ])  y[i] ~ dbin(p, 40)", "p ~ dbeta(1, 1)"),
        {"N": N, "c": np.ones(N), "L": np.column_stack([counts - 1, counts])},
    ),
    "categorical latent with an impossible class": (
        model("c[i] ~ dinterval(y[i], 2)  y[i] ~ dcat(p[])", "p ~ ddirch(c(1, 1, 0, 1, 1))"),
        {"N": N, "c": x > 0},
    ),
    "truncated latent": (
        model("c[i] ~ dinterval(y[i], L)  y[i] ~ dnorm(mu, tau) T(20, 60)", VAGUE),
        censored(normal, 41, "right"),
    ),
    "truncation at a parameter": (
        model(
            "c[i] ~ dinterval(y[i], L)  y[i] ~ dnorm(mu, tau) T(, top)",
            f"{VAGUE}  top ~ dexp(0.001)",
        ),
        censored(normal, 41, "right"),
    ),
    "support that ends at a parameter": (
        model("c[i] ~ dinterval(y[i], L)  y[i] ~ dunif(0, top)", "top ~ dgamma(0.1, 0.001)"),
        censored(days, 800, "right"),
    ),
    "sum of two latents in a narrow bin": (
        model(
            "c[i] ~ dinterval(u[i] + e[i], L[i, ])  u[i] ~ dlnorm(mu, tau)  e[i] ~ dnorm(0, 1)",
            VAGUE,
        ),
        {"N": N, "c": np.ones(N), "L": np.column_stack([days, days + 0.01])},
    ),
    "power with an unknown exponent": (
        model(
            "c[i] ~ dinterval(pow(y[i], k) * 1000, L[i, ])  y[i] ~ dgamma(2, r)",
            "k ~ dunif(0.5, 2)  r ~ dexp(1)",
        ),
        {"N": N, "c": np.ones(N), "L": np.column_stack([days, days + 5])},
    ),
    "decreasing function behind a deterministic node": (
        model("c[i] ~ dinterval(w[i], L)  w[i] <- 100 - 2 * y[i]  y[i] ~ dnorm(mu, tau)", VAGUE),
        censored(normal, 41, "right") | {"c": normal <= 41, "L": 18},
    ),
    "minimum of competing times": (
        model(
            "c[i] ~ dinterval(min(a[i], b[i]), L[i])  a[i] ~ dexp(r[1])  b[i] ~ dexp(r[2])",
            "for (k in 1:2) { r[k] ~ dgamma(1, 1) }",
        ),
        {"N": N, "c": x > 0, "L": days},
    ),
    "chain of order constraints": (
        model(
            "y[i] ~ dnorm(m[g[i]], 0.1)",
            """for (k in 1:12) { m[k] ~ dnorm(0, 1.0E-4) }
            for (k in 2:12) { one[k] ~ dinterval(m[k] - m[k - 1], 0) }""",
        ),
        {"N": N, "y": normal, "g": np.arange(N) % 12 + 1, "one": [NA] + [1] * 11},
    ),
    "order constraint written with step": (
        model(
            "y[i] ~ dnorm(m[g[i]], 0.1)",
            """for (k in 1:3) { m[k] ~ dnorm(0, 1.0E-4) }
            one ~ dbern(step(m[2] - m[1] - 3) * step(m[3] - m[2]))""",
        ),
        {"N": N, "y": normal, "g": group, "one": 1},
    ),
    "one parameter as the limit of another": (
        model(
            "y[i] ~ dnorm(a + b * x[i], 0.1)",
            "a ~ dnorm(0, 1.0E-4)  b ~ dnorm(50, 1)  one ~ dinterval(a, b)",
        ),
        {"N": N, "y": normal, "x": x, "one": 1},
    ),
    "multivariate probit": (
        model(
            "z[i, 1:2] ~ dmnorm(m, P)  for (j in 1:2) { c[i, j] ~ dinterval(z[i, j], 0) }",
            "for (j in 1:2) { m[j] ~ dnorm(0, 1) }  P ~ dwish(R, 3)",
        ),
        {"N": N, "c": np.column_stack([x > 0, grades > 1]), "R": np.eye(2)},
    ),
    "difference within a multivariate latent": (
        model(
            "z[i, 1:2] ~ dmt(m, R, 4)  c[i] ~ dinterval(z[i, 1] - z[i, 2], 5)",
            "m ~ dmnorm.vcov(c(0, 0), R)",
        ),
        {"N": N, "c": x > 0, "R": np.eye(2)},
    ),
    "sorted cutpoints": (
        model(ORDINAL, "for (k in 1:3) { r[k] ~ dnorm(0, 0.01) }  cut <- sort(r)  b ~ dnorm(0, 1)"),
        ORDINAL_DATA,
    ),
    "cutpoints with no order in their prior": (
        model(ORDINAL, "for (k in 1:7) { cut[k] ~ dnorm(0, 0.01) }  b ~ dnorm(0, 1)"),
        ORDINAL_DATA | {"c": np.arange(N) % 8},
    ),
    "cutpoints truncated at each other": (
        model(
            ORDINAL,
            """cut[1] ~ dnorm(0, 0.01)  b ~ dnorm(0, 1)
            for (k in 2:3) { cut[k] ~ dnorm(0, 0.01) T(cut[k - 1], ) }""",
        ),
        ORDINAL_DATA,
    ),
    "cutpoints as increments": (
        model(
            ORDINAL,
            "cut[1] <- 0  for (k in 2:3) { cut[k] <- cut[k - 1] + d[k]  d[k] ~ dexp(1) } "
            "b ~ dnorm(0, 1)",
        ),
        ORDINAL_DATA,
    ),
    "cutpoints of a positive latent": (
        model(
            "c[i] ~ dinterval(z[i], cut)  z[i] ~ dexp(1)",
            "for (k in 1:3) { r[k] ~ dnorm(-3, 1) }  cut <- sort(r)",
        ),
        {"N": N, "c": grades},
    ),
    "unknown threshold between measured values": (
        model("c[i] ~ dinterval(y[i], edge)", "edge ~ dnorm(0, 1.0E-6)"),
        {"N": N, "y": days, "c": days > 700},
    ),
    "weibull under vague priors": (
        model(
            "c[i] ~ dinterval(y[i], L)  y[i] ~ dweib(v, exp(a + b * age[i]))",
            "v ~ dexp(0.001)  a ~ dnorm(0, 1.0E-4)  b ~ dnorm(0, 1.0E-4)",
        ),
        censored(days, 800, "right") | {"age": 60 + 10 * x},
    ),
    "frailties behind nested indices": (
        model(
            "c[i] ~ dinterval(y[i], L)  y[i] ~ dweib(v, r[i])  log(r[i]) <- u[site[g[i]]]",
            f"for (k in 1:2) {{ u[k] ~ dnorm(mu, tau) }}  {VAGUE}  v ~ dunif(0, 1000)",
        ),
        censored(days, 800, "right") | {"g": group, "site": [1, 2, 2]},
    ),
    "censored autoregression": (
        f"""model {{ y[1] ~ dnorm(40, 0.01)  r ~ dunif(-1, 1)  {VAGUE}
        for (t in 2:N) {{ y[t] ~ dnorm(mu + r * (y[t - 1] - mu), tau) }}
        for (t in 1:N) {{ c[t] ~ dinterval(y[t], L) }} }}""",
        censored(normal, 39, "left"),
    ),
    "censored covariate in a mixture": (
        model(
            "c[i] ~ dinterval(y[i], L)  y[i] ~ dlnorm(m[k[i]], 1)  k[i] ~ dcat(p)  "
            "x[i] ~ dnorm(b * y[i], 1)",
            "p ~ ddirch(c(1, 1))  for (j in 1:2) { m[j] ~ dnorm(0, 0.01) }  b ~ dnorm(0, 1)",
        ),
        censored(days, 500, "right") | {"x": x},
    ),
    "unknown binomial size": (
        model("y[i] ~ dbin(p, n[i])  n[i] ~ dpois(m)", "p ~ dunif(0, 1)  m ~ dgamma(0.01, 0.01)"),
        {"N": N, "y": counts * 10},
    ),
    "occupancy": (
        model("y[i] ~ dbin(z[i] * p, 5)  z[i] ~ dbern(q)", "p ~ dunif(0, 1)  q ~ dbeta(1, 9)"),
        {"N": N, "y": grades},
    ),
    "rounded values": (
        model("y[i] ~ dround(z[i], 1)  z[i] ~ dnorm(mu, tau)", VAGUE),
        {"N": N, "y": normal.round(1)},
    ),
    "probability of a far tail": (
        model("one[i] ~ dbern(1 - pnorm(L[i], mu, tau))", VAGUE),
        {"N": N, "one": np.ones(N), "L": days},
    ),
    "ragged sums of latents": (
        model(
            "y[i] ~ dpois(m)",
            "for (k in 1:3) { c[k] ~ dinterval(sum(y[first[k]:(first[k + 1] - 1)]), 200) } "
            "m ~ dexp(1)",
        ),
        {"N": N, "first": [1, 4, 15, 31], "c": [1, 0, 1]},
    ),
    "product of two counts": (
        model(
            "c[i] ~ dinterval(z[i] * y[i], 3)  z[i] ~ dbern(p)  y[i] ~ dpois(m)",
            "m ~ dexp(1)  p ~ dbeta(1, 1)",
        ),
        {"N": N, "c": x > 0},
    ),
    "one share of a Dirichlet latent": (
        model("p[i, 1:3] ~ ddirch(c(2, 2, 2))  c[i] ~ dinterval(p[i, 1], 0.9)", ""),
        {"N": N, "c": x > 1},
    ),
    "observed sums": (
        model(
            "s[i] ~ dsum(u[i], v[i])  u[i] ~ dbin(p, 5)  v[i] ~ dbin(p, 25)  "
            "t[i] ~ dsum(a[i], b[i])  a[i] ~ dgamma(2, q)  b[i] ~ dgamma(2, r)",
            "q ~ dexp(1)  r ~ dexp(1)  p ~ dbeta(1, 1)",
        ),
        {"N": N, "s": counts, "t": np.exp(x)},
    ),
    "zeros trick": (
        model("zero[i] ~ dpois(10000 - logdensity.norm(y[i], mu, tau))", VAGUE),
        {"N": N, "zero": np.zeros(N), "y": normal},
    ),
    "limits from a data block": (
        "data { n <- length(y)  edge <- log(L)  for (i in 1:N) { c[i] <- 1 - flag[i] } }\n"
        "model { for (i in 1:n) { c[i] ~ dinterval(log(y[i]), edge)  y[i] ~ dgamma(2, r) }\n"
        "r ~ dexp(1) }",
        {"N": N, "y": np.where(days > 600, NA, days), "flag": days <= 600, "L": 600},
    ),
}


def run(code, data, inits, iterations=20):
    engine = Engine(code, data, len(inits))
    engine.initialize(inits)
    engine.update(iterations)
    return engine


@pytest.mark.parametrize("name", HARD_TO_START)
def test_a_model_that_is_hard_to_start_runs_from_dispersed_values(name):
    code, data = HARD_TO_START[name]
    program = prepare(code, data, chains=4, seed=1)
    inits = program.seeded_inits(4, seed=1)
    run(program.code, program.data, inits)
    first = program.monitor[-1]
    assert len({np.asarray(values[first]).tobytes() for values in inits}) == 4


POISSON, POISSON_DATA = HARD_TO_START["poisson latent"]


def test_given_values_are_kept_and_the_rest_made_to_fit_them():
    code, data = HARD_TO_START["sorted cutpoints"]
    z = np.full(N, NA)
    z[np.argmax(grades == 3)] = 80
    program = prepare(code, data, {"r": [50, NA, 70], "z": z}, chains=2, seed=1)
    inits = program.seeded_inits(2, seed=1)
    for values in inits:
        assert values["r"][[0, 2]].tolist() == [50, 70]
        assert values["z"][np.argmax(grades == 3)] == 80
        assert (np.digitize(values["z"], np.sort(values["r"]), right=True) == grades).all()


def test_measured_rows_and_predictions_get_no_initial_value():
    code = POISSON.replace("m ~ dgamma", "next ~ dpois(m)  m ~ dgamma")
    (values,) = prepare(code, POISSON_DATA, chains=1, seed=1).inits(1, seed=1)
    assert set(values) == {"y", "m"}
    assert (np.isnan(values["y"]) == (counts <= 13)).all()


def test_starts_follow_an_informative_prior():
    code = "model { y ~ dnorm(m, 1.0E-4)  m ~ dnorm(500, 0.01) }"
    starts = [values["m"] for values in prepare(code, {"y": 510}, chains=1, seed=1).inits(50, 1)]
    assert 490 < min(starts) < 495 < 505 < max(starts) < 510


def test_the_slope_of_a_large_covariate_is_scattered_less_than_the_intercept():
    code = model("y[i] ~ dbern(ilogit(a + b * x[i]))", "a ~ dnorm(0, 0.01)  b ~ dnorm(0, 0.01)")
    inits = prepare(code, {"N": N, "y": x > 0, "x": days}, chains=1, seed=1).inits(20, seed=1)
    a, b = (np.array([values[name] for values in inits]) for name in "ab")
    assert np.ptp(a) > 1
    assert 0.5 < np.ptp(b) * days.mean() < 10


@pytest.mark.parametrize("seed", range(1, 5))
def test_no_start_is_stranded_in_the_tail_of_a_vague_prior(seed):
    code = model(
        "c[i] ~ dinterval(y[i], L)  y[i] ~ dgen.gamma(a, b, r)",
        "a ~ dgamma(0.01, 0.01)  b ~ dgamma(0.01, 0.01)  r ~ dunif(0, 10)",
    )
    program = prepare(code, censored(days, 800, "right"), chains=4, seed=seed)
    inits = program.seeded_inits(4, seed)
    a, r = (np.array([values[name] for values in inits]) for name in "ar")
    assert a.max() < 100 and r.min() > 0.01  # each prior has about 0.1% of its mass beyond
    assert len(set(a)) == 4
    run(program.code, program.data, inits)


def test_many_censored_counts_start_near_the_measured_ones():
    """Started about their prior, they would hold the rate far from the data."""
    y = np.random.default_rng(1).poisson(900, 1000)
    data = censored(y, 907, "left") | {"N": 1000}
    for values in prepare(POISSON, data, chains=1, seed=1).inits(4, seed=1):
        assert abs(values["m"] - 900) < 8 * 900**0.5  # where the search takes a row to be absurd


@pytest.mark.slow
def test_ten_thousand_narrow_bins_are_all_met():
    code, _ = HARD_TO_START["sum of two latents in a narrow bin"]
    lower = np.random.default_rng(2).lognormal(5, 1, 10_000)
    data = {"N": 10_000, "c": np.ones(10_000), "L": np.column_stack([lower, lower + 0.01])}
    (values,) = prepare(code, data, chains=1, seed=1).inits(1, seed=1)
    excess = values["u"] + values["e"] - lower
    assert ((excess > 0) & (excess <= 0.01)).all()


def test_a_seed_fixes_the_values_and_the_start_pickles():
    program = prepare(POISSON, POISSON_DATA, chains=2, seed=1)
    first = program.inits(2, seed=5)
    np.testing.assert_equal(pickle.loads(pickle.dumps(program)).inits(2, seed=5), first)
    assert program.inits(2, seed=6)[0]["m"] != first[0]["m"]


@pytest.mark.parametrize(
    ("inits", "expected"),
    [
        ({"m": 3}, [3, 3]),
        ([{"m": 3}, {"m": 4}], [3, 4]),
        (lambda: {"m": 5}, [5, 5]),
        (lambda chain: {"m": chain}, [1, 2]),
    ],
)
def test_inits_come_as_a_dict_a_list_or_a_function(inits, expected):
    program = prepare(POISSON, POISSON_DATA, inits, chains=2, seed=1)
    assert [values["m"] for values in pickle.loads(pickle.dumps(program)).inits(2, 1)] == expected


@pytest.mark.parametrize(
    ("inits", "message"), [([{}], "1 set of values for 2 chains"), ([1, 2], "must be a dict")]
)
def test_malformed_inits_are_refused(inits, message):
    with pytest.raises(ModelError, match=message):
        prepare(POISSON, POISSON_DATA, inits, chains=2, seed=1)


def test_unused_inits_warn_and_never_reach_jags():
    with pytest.warns(JagsflowWarning, match="Unused initial values: sigma"):
        program = prepare(POISSON, POISSON_DATA, {"sigma": 1}, chains=1, seed=1)
    assert "sigma" not in program.inits(1, 1)[0]


@pytest.mark.parametrize(
    "generator",
    [
        {".RNG.name": "base::Super-Duper"},
        {".RNG.seed": 7},
        {".RNG.name": "base::Super-Duper", ".RNG.seed": 7},
        {".RNG.name": "base::Wichmann-Hill", ".RNG.state": [1, 2, 3]},
    ],
)
def test_one_generator_for_all_chains_still_gives_each_its_own_stream(generator):
    code = "model { m ~ dnorm(0, 1) }"
    inits = prepare(code, inits=generator, chains=3, seed=1).seeded_inits(3, 1)
    assert generator.items() <= inits[0].items()
    assert len(set(run(code, {}, inits).sample(["m"], 1)["m"].flat)) == 3


def test_rng_seeds_alone_fix_every_initial_value():
    given = [{".RNG.seed": 1}, {".RNG.seed": 2}]
    first, second = (
        prepare(POISSON, POISSON_DATA, given, chains=2, seed=seed).seeded_inits(2, seed)
        for seed in (1, 2)
    )
    np.testing.assert_equal(first, second)


def test_a_class_that_is_not_observed_is_started_where_its_children_need_it():
    code = model(
        "u[i] ~ dnorm(m, 1)  present[i] ~ dinterval(u[i], 0)  y[i] ~ dbin(present[i] * p, 3)",
        "m ~ dnorm(0, 1)  p ~ dunif(0, 1)",
    )
    program = prepare(code, {"N": N, "y": grades}, chains=8, seed=1)
    inits = program.seeded_inits(8, seed=1)
    assert all((values["u"][grades > 0] > 0).all() for values in inits)
    run(program.code, program.data, inits)


def test_a_covariance_matrix_built_from_its_elements_starts_positive_definite():
    code = model(
        "z[i, 1:3] ~ dmnorm.vcov(c(0, 0, 0), S)  c[i] ~ dinterval(z[i, 1], 0)",
        """for (j in 1:3) { S[j, j] <- 1  r[j] ~ dunif(-1, 1) }
        for (j in 1:2) { for (k in (j + 1):3) { S[j, k] <- r[j + k - 2]  S[k, j] <- S[j, k] } }""",
    )
    for values in prepare(code, {"N": N, "c": x > 0}, chains=1, seed=1).inits(40, seed=1):
        a, b, c = values["r"]
        assert np.linalg.eigvalsh([[1, a, b], [a, 1, c], [b, c, 1]]).min() > 0


@pytest.mark.parametrize(
    "curve",
    ["exp(top) / (1 + exp(2 - exp(k[g[i]]) * t[i]))", "exp(top - 2 * exp(-exp(k[g[i]]) * t[i]))"],
)
def test_no_chain_starts_where_a_growth_curve_is_level(curve):
    code = model(
        f"y[i] ~ dnorm({curve}, tau)",
        f"for (j in 1:3) {{ k[j] ~ dnorm(mu, 4) }}  top ~ dnorm(0, 1.0E-4)  {VAGUE}",
    )
    t = np.linspace(150, 1500, N)
    data = {"N": N, "t": t, "g": group, "y": 200 / (1 + np.exp(2 - t / 300)) + 5 * x}
    inits = prepare(code, data, chains=1, seed=1).inits(6, seed=1)
    rates = np.array([values["k"].mean() for values in inits])
    assert (abs(rates - np.log(1 / 300)) < 1).all() and len(set(rates)) == 6
