"""JAGS's log density of each formula's program is SciPy's of the model, up to a constant.

The Jacobian comes from differences through JAGS itself, so a program may use any coordinates.
The data are simulated.
"""

from dataclasses import dataclass, field
from functools import partial
from zlib import crc32

import formula_forms
import numpy as np
import pandas as pd
import pytest
from formula_density import ALONE, COUNTS, REAL, SPREADS, Model
from marks import slow
from scipy import stats

import jagsflow as jf

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::jagsflow.JagsflowWarning"
)
TOLERANCE = 1e-5  # central differences are off by about their step squared for each coordinate
DEPTH = 100  # this far under the best point, either side may lose digits, but must stay under
KINDS = "left right interval"
WINDOW = {"truncated": ("floor", "ceiling")}
WEIGHTS = {"weights": "n"}
TWO = {"components": 2}


@dataclass
class Case:
    """`censored` names the censored predictors, or without a `family` the correlated variables."""

    family: str | None
    side: str = "1"
    options: dict = field(default_factory=dict)
    kinds: str = KINDS
    censored: tuple = ()
    rows: int = 36
    levels: int = 4
    first: dict = field(default_factory=dict)  # cells of the first row
    retuned: int = 0  # times

    def __str__(self):
        default = vars(Case(self.family))
        own = [str(value) for name, value in vars(self).items() if value != default[name]]
        return " ".join([self.family or "correlate", *own])


def with_priors(family, side="1", censored=(), **priors):
    given = {name.replace("beta_x", "beta[x]"): text for name, text in priors.items()}
    return Case(family, side, {"priors": given}, censored=censored)


def of_each_family(family):
    yield Case(family)
    spread = {"spread": "~ f + x"} if family in SPREADS else {}
    if family in ("gamma", "negbinomial", "student"):  # together, these take seconds to search
        yield Case(family, "f + x + offset(offset)", spread | WEIGHTS)
        yield Case(family, "1", WINDOW)
    else:
        yield Case(family, "f + x + offset(offset)", spread | WINDOW | WEIGHTS)


def wrapped(family):
    """In what is written once around every family."""
    yield Case(family, "log(w)", censored=("w",))
    if family not in REAL:
        yield Case(family, "1", {"zeros": True})
    if family not in COUNTS:
        yield Case(family, "1", TWO)


CASES = [
    *(case for family in ALONE for case in of_each_family(family)),
    *wrapped("lognormal"),
    *wrapped("poisson"),
    Case("lognormal", kinds=""),
    Case("normal", "0 + f", kinds="left"),
    Case("lognormal", "f * x", {"spread": "~ f"} | WEIGHTS, kinds="right"),
    Case("gamma", "f", {"spread": "~ f"} | WEIGHTS, kinds="left"),
    # Counts under a limit that is summed, and under one that is not
    Case("poisson", "x", kinds="left", first={"lower": -np.inf, "upper": 40}),
    Case("negbinomial", "(1 | g)", {"spread": "~ f"}, first={"lower": -np.inf, "upper": 1}),
    # Truncation and zeros
    Case("lognormal", "1", {"truncated": ("floor", None)}),
    Case("normal", "1", {"truncated": (None, "ceiling")}),
    Case("poisson", "1", {"truncated": ("floor", None)}),
    Case("weibull", "x", kinds="right entry"),
    Case("loglogistic", "1", WEIGHTS, kinds="right entry"),
    Case("exponential", "(1 | g)", WINDOW),
    Case("lognormal", "x", {"zeros": "~ f + v", "spread": "~ f"} | WEIGHTS),
    Case("poisson", "(1 | g)", {"zeros": "~ f"}),
    # Two populations
    Case("lognormal", "f + x", TWO | WEIGHTS | {"spread": "~ f", "zeros": True}),
    Case("gamma", "x", TWO | {"spread": "~ f"}, kinds="left"),
    Case("weibull", "1", TWO | WINDOW),
    Case("loglogistic", "x", TWO, kinds="right entry"),
    Case("normal", "(1 | g)", TWO),
    Case("lognormal", "log(w)", TWO, censored=("w",)),
    Case("lognormal", "1", TWO | {"priors": {"high_ratio": "dlnorm(3, 1)"}}),
    Case("weibull", "1", TWO | WEIGHTS, first={"lower": 1e12, "upper": 1e12}),
    # A flexible baseline, and a share who are cured
    Case("flexible", rows=90),
    Case("flexible", "f + x + offset(offset)", {"spread": "~ f"} | WINDOW | WEIGHTS),
    Case("flexible", "x + (1 | g)", {"cure": "~ f"}, kinds="right entry"),
    Case("flexible", "log(w)", censored=("w",), first={"lower": 5, "upper": 5 + 1e-5}),
    Case("weibull", "x", {"cure": "~ f + v", "spread": "~ f"} | WEIGHTS),
    Case("gamma", "1", {"cure": True}, first={"lower": 1000, "upper": np.inf}),
    Case("lognormal", "1", {"cure": True} | TWO, kinds="right entry"),
    # Rows whose probability JAGS cannot compute
    Case("gamma", rows=300, first={"lower": 1000, "upper": np.inf}),
    Case("lognormal", "1", WEIGHTS, first={"lower": 5, "upper": 5 + 1e-7, "n": 3}),
    Case("lognormal", "x", first={"lower": 5, "upper": 5 + 1e-7}),
    Case("lognormal", rows=2500, kinds="", first={"lower": -np.inf, "upper": 1e-20}),
    # Groups
    Case("lognormal", "x + (1 | g)", WEIGHTS),
    Case("lognormal", "(1 | g)", {"spread": "~ f"}, kinds="left"),
    Case("lognormal", "f + (x | g)", {"spread": "~ f + x"} | WEIGHTS),
    Case("weibull", "(1 | g)", rows=60, levels=20),
    Case("normal", "x + (x | g)", rows=48),
    Case("gamma", "x + (x || g)", kinds="left", rows=48),
    Case("lognormal", "(x + v | g)", rows=60),
    Case("lognormal", "(1 | g) + (1 | h)"),
    Case("poisson", "(x | g) + (1 | h)"),
    Case("loglogistic", "(1 | g / k)", rows=48),
    Case("lognormal", "(x | g / k)", kinds="left", rows=64, levels=3),
    # Priors
    with_priors("lognormal", mu="dt(1, 0.5, 3)", sigma="dunif(0.4, 0.7)"),
    with_priors("normal", mu="dlogis(8, 0.2) T(8.5, )", sigma="dlnorm(1, 2)"),
    with_priors("weibull", shape="dgamma(2, 1)", scale="dpar(0.5, 1)"),
    with_priors("gamma", shape="dexp(0.2)", rate="dweib(1.5, 2) T(, 0.9)"),
    with_priors("negbinomial", mu="dchisqr(6)", size="dgen.gamma(1, 0.1, 2)"),
    with_priors("lognormal", "x + (x | g)", beta_x="ddexp(0, 2)", cor_g="dbeta(2, 3)"),
    with_priors("lognormal", "log(w)", ("w",), mu_w="dt(0, 1, 4)", sigma_w="dgamma(2, 2)"),
    # Censored predictors and correlations
    Case("lognormal", "log(w) * f + x", WEIGHTS, censored=("w",)),
    Case("lognormal", "log(w)", kinds="left", censored=("w",)),
    Case("normal", "plain + w", censored=("plain", "w"), rows=100),  # w is clearly lognormal
    Case("weibull", "log(w) + offset(offset)", {"spread": "~ f"} | WINDOW, censored=("w",)),
    Case("lognormal", "log(w)", {"zeros": "~ f"} | WEIGHTS, censored=("w",)),
    Case("poisson", "log(w)", {"zeros": True}, censored=("w",)),
    Case("lognormal", "log(w) + (x | g)", censored=("w",), rows=48),
    Case("lognormal", "log(w) + log(s) + (1 | g)", censored=("w", "s")),
    Case("lognormal", "log(w) + (1 | g) + (1 | h)", WEIGHTS, kinds="left", censored=("w",)),
    Case("gamma", "log(w) + (1 | g / k)", kinds="left", censored=("w",), rows=48),
    Case("lognormal", "log(w)", censored=("w",), first={"lower": 5, "upper": 5 + 1e-7}),
    Case(None, censored=("w", "s", "t")),
    Case(None, kinds="", censored=("w", "s")),
    Case(None, kinds="left right", censored=("w", "s")),
    Case(None, options={"family": "normal"}, censored=("plain", "also_plain")),
    Case(None, options={"priors": {"cor[w, s]": "dnorm(0.3, 4)"}}, censored=("w", "s")),
]
REPEATS = [case for family in ALONE for case in wrapped(family) if case not in CASES]
# Fitted again from a pilot's draws.
RETUNED = [
    Case("weibull", "x", retuned=True),
    Case("lognormal", "(1 | g)", retuned=True),
    Case("lognormal", "log(w)", censored=("w",), retuned=True),
    Case("lognormal", "(1 | g)", retuned=4),  # each part of a mixture has its own map
    Case("weibull", "log(w)", censored=("w",), retuned=4),
]


def simulated(case, rng):
    """The table, and the bounds of the censored variables where they are normal."""
    n, level = case.rows, np.arange(case.rows) % case.levels
    table = pd.DataFrame({name: rng.normal(1, 1, n).round(1) for name in "xv"})
    table["f"], table["n"] = rng.permutation(np.resize(list("ab"), n)), rng.integers(1, 4, n)
    table["g"] = [f"g{k}" for k in level]
    table["h"], table["k"] = rng.choice(list("pqr"), n), rng.choice(list("st"), n)
    table["g:k"], table["offset"] = table.g + ":" + table.k, rng.random(n) * ("offset" in case.side)
    y = 1.5 + 0.3 * (table.f == "b") + 0.2 * table.x + table.offset + rng.normal(0, 0.5, n)
    y += rng.normal(0, 0.4, case.levels)[level] * ("|" in case.side)
    bounds, shared = {}, rng.normal(size=n)
    for name in case.censored:
        value = 0.7 * shared + rng.normal(0, 0.8, n)
        bounds[name], y = with_own_limits(value, case.kinds, rng), y + 0.2 * value
    y += 2 * (np.arange(n) % 7 == 0) * ("components" in case.options)
    y = 4 * y.to_numpy() + 2 if case.family in REAL else np.exp(y.to_numpy())
    y = rng.poisson(y).astype(float) if case.family in COUNTS else y.round(2)
    y[rng.random(n) < 0.25 * ("zeros" in case.options)] = 0

    low, high = np.quantile(y[y > 0], [0.2, 0.8]).round()
    kind = np.resize(["exact", "exact", *case.kinds.split()], n)
    where = [(kind == "left") & (y < high), (kind == "right") & (y > low)]
    where.append((kind == "interval") & (y > 2))
    table["lower"] = np.select(where, [-np.inf, low, np.floor(y) - 1], y)
    table["upper"] = np.select(where, [high, np.inf, np.floor(y) + 2], y)
    if "floor" in case.options.get("truncated", ()) or "entry" in case.kinds:
        table["floor"] = np.floor(np.minimum(y, low) * rng.uniform(0, 0.9, n))
    if "ceiling" in case.options.get("truncated", ()):
        table["ceiling"] = np.ceil(np.maximum(y, high) * rng.uniform(1.2, 4, n))
    for column, cell in case.first.items():
        table.loc[0, column] = cell
    return table, bounds


def with_own_limits(value, kinds, rng):
    """The four lowest are below a limit, the two highest above one, and two are in an interval."""
    rank, (less, more) = stats.rankdata(value), rng.uniform(0.1, 0.5, (2, len(value)))
    where = [rank <= 4, rank > len(rank) - 2, np.isin(rank, [10, 20])]
    where = [rows & (kind in kinds) for rows, kind in zip(where, KINDS.split(), strict=True)]
    lower = np.select(where, [-np.inf, value - less, value - less], value)
    return lower, np.select(where, [value + more, np.inf, value + more], value)


def written(case, form, rng):
    """The program, and the model that it should be."""
    table, bounds = simulated(case, rng)
    data, left = dict(table.drop(columns=["lower", "upper"]).items()), "y"
    data["y"] = jf.Censored(table.lower, table.upper)
    for name, ends in bounds.items():
        data[name] = jf.Censored(*np.where(np.isinf(ends) | ("plain" in name), ends, np.exp(ends)))
    if "entry" in case.kinds:
        data |= {"exit": table.lower, "status": 1 * (table.lower == table.upper)}
        left = "Surv(floor, exit, status)"
    asked = f"{left} ~ {case.side}" if case.family else case.censored, data
    options = {"family": case.family, "spread": "~ 1", "components": 1} if case.family else {}
    options |= case.options | {"form": form}
    run = partial(jf.fit if case.family else jf.correlate, *asked, seed=1, cores=1, **options)
    if case.retuned:
        pilot = run(draws=150)
        program = pilot.program
        for _ in range(case.retuned):
            program = program.source.retuned(pilot.run.posterior)
    else:
        program = jf.build(*asked, **options) if case.family else run(draws=1).program
    assert program.form == form

    stated = (program.spec or program.source.correlation).stated
    priors = {each.name: str(each.prior) for each in stated} | case.options.get("priors", {})
    rows = np.repeat(np.arange(len(table)), table.n if "weights" in case.options else 1)
    bounds = {name: (lower[rows], upper[rows]) for name, (lower, upper) in bounds.items()}
    knots = program.spec.family.baseline.knots if case.family == "flexible" else None
    return program, Model(case.family, table.iloc[rows], priors, bounds, knots)


@pytest.mark.parametrize(
    ("form", "case"),
    [("marginal", case) for case in CASES + RETUNED]
    + [("dinterval", case) for case in CASES]
    + [slow(form, case) for form in ("marginal", "dinterval") for case in REPEATS],
    ids=str,
)
def test_jags_has_the_density_of_the_model(form, case):
    rng = np.random.default_rng(crc32(str(case).encode()))
    theirs, ours = getattr(formula_forms, form)(*written(case, form, rng), rng)
    best = ours.argmax()
    theirs, ours = (np.maximum(each - each[best], -DEPTH) for each in (theirs, ours))
    assert (ours > -DEPTH).sum() > 2
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("family", ["weibull", "student"])
def test_sheared_proposals_keep_that_density(family, monkeypatch):
    monkeypatch.setattr("jagsflow.tuning.shear._WORTH_IT", 0)  # however little they gain
    case, rng = Case(family, "x", rows=240), np.random.default_rng(1)
    program, model = written(case, "marginal", rng)
    assert "z_shear" in program.data
    theirs, ours = formula_forms.marginal(program, model, rng)
    np.testing.assert_allclose(theirs - theirs[0], ours - ours[0], rtol=0, atol=TOLERANCE)
