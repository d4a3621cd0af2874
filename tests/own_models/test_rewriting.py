"""Rewritten programs against quadrature and their written form. All data are simulated."""

import pickle
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from generated_models import LAWS, generate
from marks import slow
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Z, assert_posterior, quadrature
from scipy import special, stats

import jagsflow as jf
from jagsflow.core.chains import elements
from jagsflow.jags.engine import Engine
from jagsflow.own.geometry.target import Target
from jagsflow.own.graph.terms import Unresolved
from jagsflow.own.model import prepare, record, restore
from jagsflow.own.parsed import OwnModel
from jagsflow.own.rewrite.verify import AnnotatedModel
from jagsflow.sampling.runner import resume
from jagsflow.sampling.sampler import Sampler
from jagsflow.sampling.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

NA = np.nan
rng = np.random.default_rng(3)
x, times = rng.normal(size=40), rng.exponential(2, 40)
y = 1 + 0.5 * x + rng.normal(size=40)
LEFT = {"y": np.where(y > 0.5, y, NA), "c": y > 0.5, "L": 0.5}
RIGHT = {"y": np.where(times > 2, NA, times), "c": times > 2, "L": 2}


def model(law, rest, value="y[i]"):
    rows = f"c[i] ~ dinterval({value}, L)  y[i] ~ {law}"
    return f"model {{ for (i in 1:length(c)) {{ {rows} }}\n{rest} }}"


NORMAL = model("dnorm(m, 1 / s^2)", "m ~ dnorm(0, 0.01)  s ~ dunif(0, 10)")


def rewritten(code, data, monitor=None, draws=4000, **options):
    fit = jf.sample(
        code,
        data,
        monitor=monitor,
        **{"seed": 1, "draws": draws, "cores": 1, "form": "auto"} | options,
    )
    assert fit.program.form == "rewritten", fit.notes
    return fit


def assert_same_posterior(first, second):
    """The mass below the 5%, 50% and 95% points of every value."""
    (names, a), (other_names, b) = (elements(fit.run.posterior) for fit in (first, second))
    assert names == other_names
    for share in 0.05, 0.5, 0.95:
        cut = np.quantile(a, share, axis=(1, 2), keepdims=True)
        below = [(draws <= cut).astype(float) for draws in (a, b)]
        varying = np.ptp(below[0], axis=(1, 2)) > 0
        ess = [
            np.minimum(
                array_stats.ess(each[varying], method="mean"), array_stats.ess(draws[varying])
            )
            for each, draws in zip(below, (a, b), strict=True)
        ]
        p, q = (each[varying].mean(axis=(1, 2)) for each in below)
        assert (abs(p - q) < Z * np.sqrt(p * (1 - p) * (1 / ess[0] + 1 / ess[1]))).all()


def normal_posterior(measured, log_censored):
    def log_density(m, s):
        return sum(stats.norm.logpdf(v, m, s) for v in measured) + log_censored(m, s) - m**2 / 200

    return log_density


def test_left_censored_rows_give_the_exact_posterior():
    density = normal_posterior(
        y[y > 0.5], lambda m, s: (y <= 0.5).sum() * stats.norm.logcdf(0.5, m, s)
    )
    fit = rewritten(NORMAL, LEFT)
    assert_posterior(fit, ["m", "s"], *quadrature(density, [(-2, 3), (0.4, 4)]))
    assert "dinterval" not in fit.program.code
    assert f"{(y <= 0.5).sum()} censored values integrated out" in str(fit)


@pytest.mark.parametrize("form", ["auto", "written"])
def test_a_count_truncated_at_a_fraction_has_jagss_posterior_and_a_warning(form):
    """JAGS rules out 0 and 1, and divides by P(y >= 1)."""
    data = {"y": [NA] * 6 + [4, 5, 4, 6], "c": [0] * 6 + [1] * 4, "L": 3}

    def density(m):
        measured = sum(stats.poisson.logpmf(each, m) for each in data["y"][6:])
        censored = 6 * np.log(stats.poisson.pmf(2, m) + stats.poisson.pmf(3, m))
        return measured + censored - 10 * stats.poisson.logsf(0, m) - m / 10

    with pytest.warns(jf.JagsflowWarning, match=r"Write T\(2, \)"):
        code = model("dpois(m) T(1.5, )", "m ~ dexp(0.1)")
        fit = jf.sample(code, data, form=form, seed=1, draws=4000, cores=1)
    assert fit.program.form == form.replace("auto", "rewritten")
    assert_posterior(fit, ["m"], *quadrature(density, [(0.5, 8)]))


def test_a_censored_bernoulli_is_integrated_out():
    data = {"c": y > 0.5, "L": 0.5}
    fit = rewritten(model("dbern(p)", "p ~ dunif(0, 1)"), data, draws=20_000, chains=1)
    exact = stats.beta(1 + data["c"].sum(), 41 - data["c"].sum())
    assert_posterior(fit, ["p"], *quadrature(exact.logpdf, [(0.01, 0.99)]))


def test_a_row_twelve_deviations_out_keeps_its_probability():
    values = np.random.default_rng(1).normal(size=500)
    data = {"y": [*values, NA], "c": [0] * 500 + [1], "L": 12}
    density = normal_posterior(values, lambda m, s: stats.norm.logsf(12, m, s))
    assert_posterior(
        rewritten(NORMAL, data), ["m", "s"], *quadrature(density, [(-0.4, 0.4), (0.8, 1.4)])
    )


def test_a_tail_that_jags_cannot_compute_stays_as_written():
    data = {"y": [*(times / 10 + 0.1), NA], "c": [0] * 40 + [1], "L": 60}
    code = model("dgamma(4, m)", "m ~ dexp(1)")
    program = prepare(code, data, chains=4, seed=1, form="auto", settings=Settings(1, draws=10**5))
    assert program.form == "written"
    assert "density differs in JAGS" in program.notes[-1]


def test_a_misreading_of_the_text_is_caught():
    own = OwnModel(NORMAL, LEFT)
    inits = prepare(NORMAL, LEFT, chains=1, seed=1).seeded_inits(1, 1)

    def verify(text, data=own.data, inits=inits):
        reading = AnnotatedModel(text, Target(own.factors))
        engine = Engine(reading.code, data)
        engine.initialize(inits)
        reading.verify(engine)

    verify(NORMAL)
    for right, wrong in ("s^2", "s^3"), ("0.01", "0.02"), ("y[i], L", "y[i], 1"):
        with pytest.raises((Unresolved, jf.ModelError)):
            verify(NORMAL.replace(right, wrong))
    with pytest.raises(Unresolved, match="other limits"):
        verify(NORMAL, own.data | {"c": np.ones(40)}, [inits[0] | {"y": np.where(y > 0.5, NA, 1)}])


def test_parameters_that_jags_works_out_otherwise_are_caught(monkeypatch):
    """The density alone would not show them."""

    class Shifted(Engine):
        def sample(self, *arguments):
            traces = super().sample(*arguments)
            return traces | {"m": traces["m"] + 0.01}

    options = {"chains": 4, "seed": 1, "form": "auto", "settings": Settings(1, draws=10**5)}
    assert prepare(NORMAL, LEFT, **options).form == "rewritten"
    monkeypatch.setattr("jagsflow.own.rewrite.verify.Engine", Shifted)
    program = prepare(NORMAL, LEFT, **options)
    assert program.form == "written" and "differs in JAGS" in program.notes[-1]


@pytest.mark.parametrize("options", [{}, {"cores": 2}, {"chains": 3}, {"thin": 2}, {"draws": 20}])
def test_a_fit_that_carries_on_from_its_pilot_is_the_one_that_a_new_start_gives(options):
    fit = jf.sample(NORMAL, LEFT, monitor=["m", "y", "deviance"], seed=1, **options)
    again = jf.sample(fit.program, seed=1, **options | {"cores": 1})
    assert fit.program.form == "rewritten" and fit.program.pilot is None
    assert fit.run.settings == replace(again.run.settings, cores=options.get("cores"))
    for name, each in fit.run.posterior.items():
        np.testing.assert_array_equal(each.values, again.run.posterior[name].values)


def test_no_draw_of_a_winning_rewrite_is_thrown_away(monkeypatch):
    begun, warm_up = [], Sampler.warmed_up
    monkeypatch.setattr(Sampler, "warmed_up", lambda self: begun.append(self) or warm_up(self))
    fit = jf.sample(NORMAL, LEFT, seed=1)
    rewrites = [sampler for sampler in begun if sampler.program.form == "rewritten"]
    assert [each.length for each in rewrites] == [fit.run.length]


def test_a_long_ridge_is_followed():
    """Below its upper bound, a Weibull with a huge scale fits nearly as well as the best."""
    values = np.sort(np.random.default_rng(4).weibull(1.2, 60) * 1.6)[:50]
    top = np.ceil(values.max())
    code = f"""model {{ for (i in 1:50) {{ y[i] ~ dweib(v, exp(a)) T(, {top}) }}
      a ~ dnorm(0, 0.04)  v ~ dexp(0.5) }}"""

    def density(a, v):
        rows = sum(np.log(v) + a + (v - 1) * np.log(t) - np.exp(a) * t**v for t in values)
        return rows - 50 * np.log(-np.expm1(-np.exp(a) * top**v)) - a**2 / 50 - v / 2

    assert_posterior(
        rewritten(code, {"y": values}), ["a", "v"], *quadrature(density, [(-28, 2), (0.3, 4)], 600)
    )


@pytest.mark.parametrize(
    ("relation", "values", "log_likelihood"),
    [
        ("dnorm(m * m, 1)", [3.5, 4, 4.5], lambda v, m: stats.norm.logpdf(v, m * m)),
        ("dt(m, 1, 1)", [-10, -9, 20, 21.5], lambda v, m: stats.cauchy.logpdf(v, m)),
    ],
)
def test_each_of_two_modes_gets_its_share(relation, values, log_likelihood):
    code = f"model {{ for (i in 1:length(y)) {{ y[i] ~ {relation} }}  m ~ dnorm(3, 0.01) }}"

    def density(m):
        return sum(log_likelihood(v, m) for v in values) - (m - 3) ** 2 / 200

    assert_posterior(rewritten(code, {"y": values}), ["m"], *quadrature(density, [(-40, 50)], 9000))


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
def test_modes_far_apart_are_both_sampled_or_else_the_run_has_not_converged():
    model = "model { y ~ dnorm(m * m, 100)  m ~ dnorm(0, 1.0E-4) }", {"y": 1e4}, {"m": 100}
    fit, written = (jf.sample(*model, seed=1, form=form) for form in ("auto", "written"))
    above = 1.0 * (fit.run.posterior["m"].values > 0)
    assert fit.converged and above.mean() == pytest.approx(0.5, abs=4 * (0.25 / 1000) ** 0.5)
    assert written.run.missed[0].high < 100 and not written.converged
    for (caution,) in fit.cautions, written.cautions[:1]:
        assert "near 100 in 50%" in caution and "near -100 in 50%" in caution


def test_a_posterior_beyond_floating_point_stays_as_written():
    data = {"y": [NA] * 5, "c": [1] * 5, "L": 2}
    program = prepare(
        model("dexp(r)", "r ~ dgamma(0.001, 0.001)"), data, chains=4, seed=1, form="auto"
    )
    assert program.form == "written"


def test_a_rate_that_could_turn_negative_is_still_ruled_out():
    """Only censored rows have the lowest x, and their formula alone would allow it."""
    z = np.where(RIGHT["c"], -2.0, np.abs(x))

    def density(a, b):
        rates = [a + b * v for v in z]
        rows = sum(np.log(r) * (t <= 2) - r * min(t, 2) for r, t in zip(rates, times, strict=True))
        return np.where(a > 2 * b, rows, -np.inf) - a**2 / 2 - b**2 / 2

    fit = rewritten(
        model("dexp(a + b * x[i])", "a ~ dnorm(0, 1)  b ~ dnorm(0, 1)"), RIGHT | {"x": z}
    )
    assert_posterior(fit, ["a", "b"], *quadrature(density, [(0, 2), (-0.2, 1)], 900))


def test_a_funnel_gives_the_exact_posterior():
    """Rubin's (1981) eight schools."""
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    code = """model { for (j in 1:8) { y[j] ~ dnorm(t[j], pow(e[j], -2))  t[j] ~ dnorm(m, 1 / s^2) }
      m ~ dnorm(0, 1.0E-4)  s ~ dunif(0, 30) }"""

    def density(m, s):
        rows = zip(effects, errors, strict=True)
        return sum(stats.norm.logpdf(v, m, np.hypot(s, e)) for v, e in rows) - m**2 / 2e4

    fit = rewritten(code, {"y": effects, "e": errors})
    assert_posterior(fit, ["m", "s"], *quadrature(density, [(-50, 60), (0, 30)], 400))


def test_censored_values_and_what_reads_them_are_delivered():
    rest = "m ~ dnorm(0, 0.01)  s ~ dunif(0, 10)  lowest <- min(y)  next ~ dnorm(mean(y), 1)"
    data = LEFT | {"c": y <= 0.5, "L": 2}
    code, monitor = (
        model("dnorm(m, 1 / s^2)", rest, "3 - 2 * y[i]"),
        ["m", "s", "y", "lowest", "next", "L"],
    )
    fit = rewritten(code, data, monitor, 2000)
    m, s, values, lowest = (fit.run.posterior[name].pooled for name in monitor[:4])
    assert_array_equal(values[:, y > 0.5], np.tile(y[y > 0.5], (len(values), 1)))
    assert_array_equal(lowest, values.min(axis=1))
    shares = special.ndtr((values[:, y <= 0.5].T - m) / s) / special.ndtr((0.5 - m) / s)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-5
    assert_same_posterior(
        fit, jf.sample(code, data, monitor=monitor, seed=1, draws=2000, form="written")
    )


SHAPES = {
    "limits that are parameters": (
        "model { for (i in 1:40) { c[i] ~ dinterval(z[i], cut)  z[i] ~ dnorm(b * x[i], 1) }"
        " cut[1] ~ dnorm(0, 0.25)  cut[2] <- cut[1] + gap  gap ~ dexp(1)  b ~ dnorm(0, 1) }",
        {"c": np.digitize(y, [0.5, 1.5]), "x": x},
        ["cut", "b", "z[1:3]"],
    ),
    "a censored value with a child": (
        model(
            "dnorm(m, 1)  x[i] ~ dnorm(b * y[i], t)",
            "m ~ dnorm(0, 1)  b ~ dnorm(0, 1)  t ~ dexp(1)",
        ),
        LEFT | {"x": x},
        ["m", "b", "t", "y"],
    ),
    "two loops and nested indexes": (
        "model { for (i in 1:40) { y[i] ~ dweib(v, r[g[i]]) }  v ~ dexp(1)"
        " for (k in 1:K) { c[k] ~ dinterval(y[at[k]], L[g[at[k]]]) }"
        " for (j in 1:2) { r[j] ~ dexp(1) }  ordered ~ dinterval(r[1] - r[2], 0) }",
        {
            "y": RIGHT["y"],
            "at": (at := np.flatnonzero(times > 2) + 1),
            "K": len(at),
            "c": 0 * at + 1,
        }
        | {"L": [2, 2.5], "g": 1 + (x > 0), "ordered": 1},
        ["v", "r"],
    ),
    "rounded values, and a counter from 0": (
        "model { for (i in 0:39) { r[i + 1] ~ dround(z[i + 1], 0)  z[i + 1] ~ dnorm(jf_u, t) }"
        " jf_u ~ dnorm(0, 1)  t ~ dexp(1) }",
        {"r": y.round()},
        ["jf_u", "t", "deviance"],
    ),
    "a matrix product, a data block and classes": (
        "var y[40]; data { n <- length(k) }"
        " model { eta <- X %*% b  for (i in 1:n) { k[i] ~ dcat(c(1, exp(eta[i]), w)) }"
        " for (j in 1:2) { b[j] ~ dnorm(0, 0.25) }  w ~ dexp(1) }",
        {"k": np.digitize(y, [0.5, 1.5]) + 1, "X": np.column_stack([1 + 0 * x, x])},
        ["b", "w", "deviance"],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_of_model_keeps_its_posterior(name):
    code, data, monitor = SHAPES[name]
    written = jf.sample(code, data, monitor=monitor, seed=1, draws=2500, form="written")
    assert_same_posterior(rewritten(code, data, monitor, 5000), written)


@pytest.mark.filterwarnings("ignore:Unused data")
@pytest.mark.parametrize(
    "mean",
    [
        "max(b[1] * x[i], b[2]) + sum(b) + mean(b) + prod(b) / 9 + B[1, 1] + B[2, 1]",
        "b[1] + B[g[i], 3 - g[i]]",
    ],
)
def test_normal_vectors_and_functions_of_arrays_are_rewritten(mean):
    """Which means that JAGS gave both programs the same density."""
    priors = "b ~ dmnorm(c(0, 0), P)  for (j in 1:2) { B[j, 1:2] ~ dmnorm.vcov(b, P) }"
    data = LEFT | {"x": x, "g": 1 + np.arange(40) % 2, "P": [[2, 0.5], [0.5, 1]]}
    code = model(f"dnorm({mean}, 1)", priors)
    options = {"chains": 4, "seed": 1, "form": "auto", "settings": Settings(1, draws=10**6)}
    assert prepare(code, data, **options).form == "rewritten"
    unknown = code.replace("0), P)", "0), P * s)  s ~ dexp(1)")
    assert "it has dmnorm with such parameters" in prepare(unknown, data, **options).notes[-1]


def compare_generated(seed, law, draws):
    case = generate(seed, law)
    fits = [
        jf.sample(case.code, case.data, monitor=case.monitor, seed=seed, draws=draws, form=form)
        for form in ("auto", "written")
    ]
    assert_same_posterior(*fits)
    return fits[0].program.form == "rewritten"


@pytest.mark.parametrize(("step", "least"), [(2, 5), slow(1, 9)])
def test_generated_models_keep_their_posteriors(step, least):
    cases = [*enumerate(LAWS)][::step]
    assert sum(compare_generated(seed, law, 400) for seed, law in cases) >= least


@pytest.mark.slow
def test_many_generated_models_keep_their_posteriors():
    assert sum(compare_generated(seed, None, 10_000) for seed in range(100, 160)) >= 50


def test_a_seed_repeats_on_any_number_of_cores():
    first, again, other = (
        rewritten(NORMAL, LEFT, draws=50, seed=s, cores=c) for s, c in [(1, 1), (1, 2), (2, 1)]
    )
    assert first.summary().equals(again.summary())
    assert not first.summary().equals(other.summary())


def test_the_chains_own_seeds_alone_repeat_a_run():
    inits = [{".RNG.name": "base::Super-Duper", ".RNG.seed": k} for k in range(4)]
    first, again = (rewritten(NORMAL, LEFT, draws=50, inits=inits, seed=seed) for seed in (1, 2))
    assert first.summary().equals(again.summary())


def test_a_restored_program_goes_on_with_its_deviance_and_likelihood():
    fit = rewritten(NORMAL, LEFT, ["m", "s", "deviance"], 20, adapt=100)
    program = pickle.loads(pickle.dumps(fit.program))
    source = restore(program.code, program.data, program.monitor, record(program.source))
    run = resume(replace(program, source=source), fit.run, 10)
    longer = jf.sample(fit.program, seed=1, draws=30).run
    m, s, deviance = (run.posterior[name].pooled for name in ("m", "s", "deviance"))
    assert_array_equal(m, longer.posterior["m"].pooled)
    rows = np.where(
        y[:, None] > 0.5, stats.norm.logpdf(y[:, None], m, s), stats.norm.logcdf(0.5, m, s)
    )
    assert_allclose(deviance, -2 * rows.sum(axis=0))
    found = source.log_likelihood(run.posterior, run.states)
    assert_allclose(np.concatenate(list(found.blocks))[found.distinct], rows)
    assert source.written == NORMAL and set(source.observed()[0]) == {"y", "c"}


def test_a_rewritten_program_samples_on_for_what_was_not_monitored():
    whole, part = (
        rewritten(NORMAL, LEFT, monitor, 1000) for monitor in (["m", "s", "deviance"], "m")
    )
    found = part.program.source.log_likelihood(part.run.posterior, part.run.states)
    deviance = -2 * np.concatenate(list(found.blocks))[found.distinct].sum(axis=0)
    error = np.sqrt(2) * whole.summary().loc["deviance", "mcse_mean"]
    assert abs(deviance.mean() - whole.summary().loc["deviance", "mean"]) < Z * error


@pytest.mark.parametrize("form", ["auto", "written"])
@pytest.mark.parametrize("monitor", [None, ["m", "deviance"]])
def test_arviz_gets_the_likelihood_and_prior_of_the_draws_beside_them(monitor, form, tmp_path):
    fit = jf.sample(NORMAL, LEFT, monitor=monitor, seed=1, draws=50, form=form)
    fit = jf.load(fit.save(tmp_path / "fit.nc"))
    assert ("log_likelihood" in fit.idata.children) == (monitor is None)
    tree = fit.to_arviz() if monitor else fit.idata
    m, s = (tree["posterior"][name].values[..., None] for name in "ms")
    rows = np.where(y > 0.5, stats.norm.logpdf(y, m, s), stats.norm.logcdf(0.5, m, s))
    assert_allclose(tree["log_likelihood"]["reported"], rows)
    assert_allclose(tree["log_prior"]["m"], stats.norm.logpdf(m[..., 0], 0, 10))
    assert_array_equal(fit.idata["posterior"]["m"], fit.run.posterior["m"].values)


def test_a_model_with_no_likelihood_by_row_still_has_idata():
    code, data, _ = SHAPES["a censored value with a child"]
    fit = jf.sample(code, data, monitor=["m", "b", "t", "y"], seed=1, draws=20)
    assert "log_prior" in fit.idata.children and "log_likelihood" not in fit.idata.children
    with pytest.raises(jf.ModelError, match="other nodes depend on the censored values of y"):
        fit.to_arviz()


def test_a_program_is_run_again_from_the_users_text():
    program = rewritten(NORMAL, LEFT, draws=10).program
    assert "y[1]" in rewritten(program, None, "y", 10).summary().index
    assert jf.sample(program, form="written", draws=10, seed=1).program.code == NORMAL


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R and rjags")
def test_the_exported_program_runs_in_rjags(tmp_path):
    case = SHAPES["limits that are parameters"]
    fit = rewritten(case[0], case[1], ["b", "z"], 2000)
    fit.program.write(tmp_path, seed=1)
    done = subprocess.run(["Rscript", "run.R"], cwd=tmp_path, capture_output=True, text=True)
    if "no package called" in done.stderr:
        pytest.skip("needs rjags")
    assert not done.stderr.count("Warning") and not done.returncode, done.stderr
    mean, _, _, error = next(
        map(float, line.split()[1:]) for line in done.stdout.splitlines() if line.startswith("b ")
    )
    ours = fit.summary().loc["b"]
    assert abs(mean - ours["mean"]) < Z * np.hypot(error, ours["mcse_mean"])


def test_effects_centred_on_other_effects_stay_as_written():
    """Their maps would miss the neck of the funnel at s = 0."""
    code = """model { for (j in 1:40) { y[j] ~ dnorm(u[j], 4)  u[j] ~ dnorm(v[g[j]], 1 / s^2) }
      for (k in 1:5) { v[k] ~ dnorm(0, 1 / t^2) }  s ~ dexp(1)  t ~ dexp(1) }"""
    data = {"y": y, "g": np.arange(40) % 5 + 1}
    program = prepare(code, data, chains=4, seed=1, form="auto", settings=Settings(1, draws=10**6))
    assert program.form == "written" and "centred on another" in program.notes[-1]
