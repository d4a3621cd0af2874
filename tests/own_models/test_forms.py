"""Forms, modules, runjags's tags and WinBUGS's censoring. All data are simulated."""

import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import assert_posterior, quadrature
from own_cases import mixed
from scipy import stats
from scipy.special import expit

import jagsflow as jf
from jagsflow import rjags as rj
from jagsflow.cli.commands import run
from jagsflow.jags.engine import Engine
from jagsflow.own.model import prepare

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")

NA = np.nan
rng = np.random.default_rng(1)
x = rng.normal(50, 1, 30)
# The dsum rules out a rewrite, and the uncentred x needs glm's joint update.
RIDGE = """model { for (i in 1:30) { y[i] ~ dnorm(a + b * x[i], 1) }
  a ~ dnorm(0, 1.0E-4)  b ~ dnorm(0, 1.0E-4)  k ~ dpois(3)  l ~ dpois(3)  n ~ dsum(k, l) }"""
RIDGE_DATA = {"x": x, "y": x + rng.normal(size=30), "n": 4}
SHORT = {"chains": 1, "adapt": 0, "burnin": 0, "draws": 5, "seed": 1}


def program(code=RIDGE, data=RIDGE_DATA, **options):
    return prepare(code, data, chains=4, seed=1, **options)


def test_glm_is_chosen_where_it_is_faster_and_the_output_says_so():
    fit = jf.sample(RIDGE, RIDGE_DATA, seed=1)
    assert (fit.program.code, fit.program.modules, fit.converged) == (RIDGE, ("glm",), True)
    assert "as written, with JAGS's glm module" in str(fit) and "distribution dsum" in str(fit)
    assert fit.summary().equals(jf.sample(RIDGE, RIDGE_DATA, seed=1).summary())
    assert not rj.list_factories("sampler")["factory"].str.startswith("glm").any()


@pytest.mark.parametrize(
    ("relation", "law", "counts"),
    [
        ("dpois(exp({}))", lambda e: stats.poisson(np.exp(e)), [5] * 16 + [26] * 4),
        ("dbin(ilogit({}), 500)", lambda e: stats.binom(500, expit(e)), [3] * 17 + [450] * 3),
    ],
)
def test_glm_is_not_chosen_for_counts_that_it_approximates_badly(relation, law, counts):
    rows = f"m[j] ~ {relation.format('c + d')}  w[j] ~ {relation.format('c - d')}"
    rest = "e <- c + d  c ~ dnorm(0, 0.02)  d ~ dnorm(0, 0.02)"
    code = RIDGE.replace("a ~", f"for (j in 1:20) {{ {rows} }}  {rest}  a ~")
    even = RIDGE_DATA | dict.fromkeys("mw", [40] * 20)
    assert program(code, even, form="auto").modules == ("glm",)

    def density(e):
        return sum(law(e).logpmf(each) for each in counts) - e**2 / 200

    fit = jf.sample(code, even | {"m": counts}, monitor=["b", "e"], seed=1, draws=1000)
    assert_posterior(fit, ["e"], *quadrature(density, [(-3, 5)], 4000))


def test_glm_is_not_chosen_for_a_logistic_outcome():
    assert program(RIDGE.replace("dnorm(a", "dlogis(a"), form="auto").modules == ()


def test_glm_is_chosen_for_a_censored_mixed_model_with_its_precisions_in_one_array():
    case = mixed(np.random.default_rng(1))
    assert program(case.code, case.data, form="auto").modules == ("glm",)


@pytest.mark.parametrize("form", ["auto", "written"])
def test_a_truncated_binomial_keeps_its_truncation(form, tmp_path):
    code = "model { for (i in 1:8) { y[i] ~ dbin(p, 5) T(1, ) }  p ~ dunif(0, 1) }"
    counts = [1, 1, 2, 1, 1, 3, 1, 2]

    def density(p):
        return sum(stats.binom.logpmf(k, 5, p) - stats.binom.logsf(0, 5, p) for k in counts)

    fit = jf.sample(code, {"y": counts}, seed=1, form=form)
    assert_posterior(fit, ["p"], *quadrature(density, [(1e-6, 0.9)], 2000))
    script = (fit.program.write(tmp_path) / "run.R").read_text()
    assert ("BinomSlice" in script) == (fit.program.form == "written")


def test_modules_are_asked_for_by_argument_tag_or_rjags():
    assert program().modules == program(form="auto", modules=[]).modules == ()
    assert program(modules="glm").modules == ("glm",)
    assert program(RIDGE + "#modules# glm on, mix off, dic").modules == ("glm",)
    rj.load_module("glm", quiet=True)
    try:
        assert (program().modules, program(modules=[]).modules) == (("glm",), ())
    finally:
        rj.unload_module("glm", quiet=True)


def test_a_module_brings_its_distributions():
    code = "model { y ~ dnormmix(c(m, 5), c(1, 1), c(1, 1))  m ~ dnorm(0, 1) }"
    assert jf.sample(code, {"y": 1}, modules=["mix"], form="written", **SHORT).program.modules == (
        "mix",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "writen"}, "Did you mean 'written'"),
        ({"modules": ["gml"]}, "no JAGS module 'gml'"),
        ({"modules": 1}, "list of names"),
    ],
)
def test_a_bad_form_or_module_is_refused(options, message):
    with pytest.raises(jf.ModelError, match=message):
        jf.sample(RIDGE, RIDGE_DATA, **options)


def test_the_command_line_gives_pythons_draws(tmp_path):
    (tmp_path / "m.bug").write_text(RIDGE)
    (tmp_path / "d.json").write_text(
        json.dumps({k: np.array(v).tolist() for k, v in RIDGE_DATA.items()})
    )
    for flags, options in [
        ([], {}),
        (["--form", "written", "--module", "glm"], {"form": "written", "modules": "glm"}),
    ]:
        files = [str(tmp_path / "m.bug"), "--data", str(tmp_path / "d.json")]
        result = CliRunner().invoke(run, [*files, "--seed", "1", "--json", *flags])
        expected = jf.sample(RIDGE, RIDGE_DATA, seed=1, **options).summary()
        assert json.loads(result.stdout)["summary"] == expected.to_dict(orient="index")


def test_monitor_tags_name_the_monitors():
    code = RIDGE.replace("dsum(k, l)", "dpois(k + l)")  # which has a deviance
    tagged = code.replace("\n", " #monitor# b, y[1:2] #data# x\n") + "\n#Monitors# dic"
    assert program(tagged).monitor == ("b", "y[1:2]", "deviance")
    assert program(tagged, monitor="a").monitor == ("a", "b", "y[1:2]", "deviance")
    assert program(RIDGE + "\n# monitor # a & b;k").monitor == ("a", "b", "k")


def test_factory_tags_switch_samplers_off(tmp_path):
    def samplers(tag):
        ran = program(f"{RIDGE} {tag}")
        engine = Engine.started(ran.code, ran.data, ran.modules, ran.seeded_inits(1, 1))
        return {name for name, *nodes in engine.samplers() if "a" in nodes}

    tag = "# factories # bugs::Conjugate sampler off, base::Finite(sampler FALSE)"
    assert samplers(tag) == {"base::RealSlicer"}
    assert samplers("#factories# bugs::Conjugate sampler on") == {"bugs::ConjugateNormal"}
    program(f"{RIDGE} {tag}").write(tmp_path)
    assert 'set.factory("base::Finite", "sampler", FALSE)' in (tmp_path / "run.R").read_text()
    with pytest.raises(jf.ModelError, match="no sampler 'bugs::Conjugat'.*bugs::Conjugate"):
        samplers("#factories# bugs::Conjugat sampler off")


TIMES = np.array([0.2, 0.4, NA, 0.7, NA, 1.3, 0.1, NA])
LOWER = np.where(np.isnan(TIMES), 3, 0)


@pytest.mark.parametrize("form", ["auto", "written"])
@pytest.mark.parametrize("letter", "IC")
def test_winbugs_bounds_censor(letter, form):
    code = f"model {{ for (i in 1:8) {{ t[i] ~ dexp(r) {letter}(lower[i], ) }}  r ~ dgamma(1, 1) }}"
    fit = jf.sample(code, {"t": TIMES, "lower": LOWER}, seed=1, form=form)
    exact = stats.gamma(6, scale=1 / (1 + np.nansum(TIMES) + 9))
    assert_posterior(fit, ["r"], [exact.mean()], [exact.std()])
    assert f"{letter}(,) on line 1 is censoring" in str(fit) and "3 rows of t above 3" in str(fit)
    assert [set(part) for part in fit.program.source.observed()] == [{"t"}, {"lower"}]
    assert fit.program.source.written == code


def test_winbugs_bounds_on_counts_in_a_matrix_include_their_ends():
    code = """model { for (i in 1:2) { for (j in 1:2) { y[i, j] ~ dpois(r)I(a[i, j],
      b[i, j]) } }  r ~ dexp(0.1) }"""
    data = {"y": [[3, NA], [NA, 4]], "a": [[3, 2], [5, 4]], "b": [[3, 4], [5, 4]]}

    def density(r):
        law = stats.poisson(r)
        return sum(law.logpmf(k) for k in (3, 4, 5)) + np.log(law.cdf(4) - law.cdf(1)) - r / 10

    assert_posterior(jf.sample(code, data, seed=1), ["r"], *quadrature(density, [(0.1, 15)]))


def test_bounds_on_a_fixed_prior_stay_truncation_and_rjags_never_rewrites():
    fixed = "model { y ~ dnorm(0, t)  t ~ dnorm(0, 1) I(0, ) }"
    assert program(fixed, {"y": 1}).code == fixed
    with pytest.raises(jf.ModelError, match="does not censor with I.*jagsflow.sample"):
        rj.jags_model("model { y ~ dnorm(m, 1) I(0, )  m ~ dnorm(0, 1) }", quiet=True)


def test_a_users_model_loads_no_heavy_library():
    script = (
        "import sys, jagsflow as jf\n"
        "jf.sample('model { c ~ dinterval(y, 1)  y ~ dgamma(2, r)  r ~ dexp(1) }', {'c': 1})\n"
        "print(*{'scipy.stats', 'xarray', 'matplotlib', 'arviz'} & sys.modules.keys())"
    )
    assert not subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True
    ).stdout.strip()
