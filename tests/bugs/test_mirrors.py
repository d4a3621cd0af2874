"""Every function and distribution that is mirrored in NumPy, against JAGS itself.

A row gives, for each argument, the values to try, and every combination of them is compared.
"""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.bugs.domains import OF_FUNCTIONS
from jagsflow.bugs.functions import ARRAY_FUNCTIONS, ELEMENTWISE, FUNCTIONS
from jagsflow.bugs.multivariate import JOINT_DENSITIES
from jagsflow.bugs.syntax import ALIASES, Call, Reference
from jagsflow.families.links import IDENTITY
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.model.priors import CHOICES as PRIORS
from jagsflow.model.priors import read_prior
from jagsflow.own.modules import make_known
from jagsflow.own.parsed import OwnModel

INF = np.inf
ANY = [-INF, -2.5, -1, -0.5, 0, 1e-20, 0.3, 0.1 * 3, 0.5, 1, 1 + 1e-14, 1.5, 2, 2.5, 40, INF]
LINK = [*ANY, -800, -40, -37.6, -37.5, -9, 8.2, 8.3, 800]
TRIGONOMETRY = [
    prefix + name + h
    for prefix in ("", "a", "arc")
    for name in ("sin", "cos", "tan")
    for h in ("", "h")
]
SCALARS = {
    **dict.fromkeys(
        [
            "+",
            "-",
            "*",
            "/",
            "^",
            "**",
            "pow",
            "==",
            "!=",
            "<",
            "<=",
            ">",
            ">=",
            "&&",
            "||",
            "equals",
            "dsum",
        ],
        (ANY, ANY),
    ),
    **dict.fromkeys(
        ["abs", "sqrt", "log", "logit", "probit", "cloglog", "loggam", "logfact"], (ANY,)
    ),
    **dict.fromkeys(["step", "round", "trunc"], (ANY,)),
    **dict.fromkeys(TRIGONOMETRY, ([-2.5, -1, -0.5, 0, 0.3, 1, 1.5, 40, INF],)),
    **dict.fromkeys(["exp", "ilogit", "phi", "icloglog"], (LINK,)),
    "ifelse": ([-1, 0, 1e-20, 1], [2, INF], [3, -INF]),
    "dround": ([*ANY, 0.15, 1.15, -1.15, 2.675, 1.005, 25, 35, 149.9], [-2, -1, 0, 0.5, 1, 2]),
}

V, TIES, ZEROS = [3, 1, 2], [2, -1, 2], [0, 0, 0]
SQUARE = [[[2, 0.5], [0.5, 1]], [[1e-12, 0], [0, 1e12]], [[1, 2], [2, 1]], [[-1, 0], [0, -1]]]
WIDE, TALL = [[1, 2, 3], [4, 5, 7]], [[1, 2], [3, 5], [8, 13]]
ARRAYS = {
    **dict.fromkeys(["sum", "prod", "max", "min", "c"], ([V, ZEROS, WIDE], [TIES, 5, INF])),
    **dict.fromkeys(["mean", "sd"], ([V, ZEROS, WIDE],)),
    **dict.fromkeys(["sort", "order", "rank"], ([V, TIES, ZEROS, [INF, 0, -INF]],)),
    "inprod": ([V, TIES], [V, ZEROS]),
    "%*%": ([V, WIDE], [TIES, TALL]),
    "t": ([WIDE, TALL],),
    **dict.fromkeys(["inverse", "logdet"], ([*SQUARE, 4, 0],)),
    "dinterval": ([-INF, 1, 1.5, 2, 3, INF], [[1, 2, 3], V, TIES, [-INF, INF], 2]),
    "interp.lin": ([-INF, 0, 1, 1.5, 4, 9], [[1, 2, 4], V], [TIES]),
}

X = [-INF, -1.5, 0, 0.3, 1, 2, 7, INF]
COUNTS = [-1, 0, 1, 2, 4, 5, 30]
SHARES = [0, 1e-4, 0.31, 0.77, 1]
MEAN, SHAPE, RATE, CHANCE = [-1, 2], [0, 0.5, 1, 2, 3.5], [-1, 0, 0.4], [-0.1, 0, 0.3, 1, 1.1]
LAWS = {
    **dict.fromkeys(["norm", "lnorm", "logis", "dexp"], (MEAN, [*RATE, 3])),
    **dict.fromkeys(["gamma", "weib"], (SHAPE, RATE)),
    **dict.fromkeys(["beta", "f"], (SHAPE, [0, 0.5, 1, 3])),
    "t": ([2], RATE, [0, 0.5, 4, 1e12, INF]),
    "nt": ([-1, 0, 60], [0, 0.4], [0, 4]),
    "unif": ([-1, 1], [-2, 1, 3]),
    "par": (RATE, [0, 0.3, 1.5]),
    "exp": (RATE,),
    "gen.gamma": ([0, 0.5, 2], [0, 0.4], [0, 0.7, 3]),
    "chisqr": (SHAPE,),
    "nchisqr": ([0, 1, 2, 5], RATE),
    "bern": (CHANCE,),
    "bin": (CHANCE, [-1, 0, 1, 5]),
    "pois": ([*RATE, 12],),
    "negbin": (CHANCE, [-1, 0, 0.5, 4]),
    "hyper": ([0, 5], [4, 6], [0, 4], [1, 2]),
}
# At these edges JAGS is wrong or arbitrary, and no posterior depends on the value.
UNLIKE = {
    "pnegbin": lambda x, p, size: x < 0 and size == 0,  # it gives 1
    "qbin": lambda share, p, size: share == 1 and p == 0,  # it gives the size, which cannot occur
    "dnchisqr": lambda x, k, delta: x == 0 and k < 2,  # infinite
    "logdensity.nchisqr": lambda x, k, delta: x == 0 and k < 2,
}
WEIGHTS = [V, [0, 1, 3], ZEROS, TIES]
VECTOR_LAWS = {
    "cat": ([0, 1, 2, 3, 4], WEIGHTS),
    "multi": ([V, [0, 2, 4], ZEROS, [3, 1.5, 1.5], [7, -1, 0]], WEIGHTS, [-1, 0, 6]),
    "dirch": ([[0.2, 0.3, 0.5], [0, 0.4, 0.6]], WEIGHTS),
    **dict.fromkeys(["mnorm", "mnorm.vcov"], ([[1, -2]], [[0, 3]], SQUARE)),
    "mt": ([[1, -2]], [[0, 3]], SQUARE, [1.9, 2, 7]),
    "wish": ([[[3, 1], [1, 2]]], SQUARE, [1.9, 2, 7]),
}


def in_jags(code, data, name="value"):
    """The node's value, or None if JAGS refuses the arguments."""
    try:
        engine = Engine(code, data)
        engine.initialize([{}])
    except JagsError as error:
        assert "Invalid parent" in str(error) or "positive definite" in str(error)
        return None
    return engine.sample([name], 1)[name][..., 0, 0].squeeze()


def called(name, *arguments):
    data = dict(zip("abcde", arguments, strict=False))
    return in_jags(f"model {{ value <- {Call(name, tuple(map(Reference, data)))} }}", data)


@np.errstate(all="ignore")
def mirrored(function, *arguments):
    return np.asarray(function(*(np.array([each], float) for each in arguments)), float).squeeze()


def is_refused(name, arguments):
    restrictions = OF_FUNCTIONS.get(name, [])
    margins = (mirrored(margin, *(arguments[i] for i in at)) for at, margin in restrictions)
    return any((each < 0).any() for each in margins)


def differences(name, rows, function=None, refusals_are_nan=True, rtol=1e-12):
    """The arguments at which the two differ in their value or in refusing them."""
    found, compared = [], 0
    atol = 0 if name[0] == "p" else 1e-14  # a small probability must be right in proportion
    for arguments in (row for row in rows if not (name in UNLIKE and UNLIKE[name](*row))):
        theirs, ours = called(name, *arguments), mirrored(function or FUNCTIONS[name], *arguments)
        if theirs is None:
            same = np.isnan(ours).all() or not refusals_are_nan
        else:
            compared += 1
            same = ours.shape == theirs.shape and np.allclose(ours, theirs, rtol, atol, True)
            if name.endswith((".f", "df", "gen.gamma")) and np.isnan(theirs):
                same = ours in (0, -INF)  # their formulas fail at the ends of the support
        if name in FUNCTIONS and not (name.endswith("weib") and arguments[1] == 0):  # it gives NaN
            same = same and is_refused(name, arguments) == (theirs is None)
        found += [] if same else [(name, arguments, theirs, ours)]
    assert compared
    return "\n".join(map(str, found))


def test_every_mirrored_name_has_a_row():
    of_laws = {name for law in LAWS for name in functions_of(law)}
    assert set(ELEMENTWISE) == {*SCALARS, *of_laws}
    assert set(ARRAY_FUNCTIONS) == set(ARRAYS)
    assert {name[1:] for name in DISTRIBUTIONS} | {*JOINT_DENSITIES} == {*LAWS, *VECTOR_LAWS}
    assert {name[1:] for name in PRIORS} <= set(LAWS)


@pytest.mark.parametrize("name", [*SCALARS, *ARRAYS])
def test_a_function_has_jagss_value(name):
    rows = product(*(SCALARS | ARRAYS)[name])
    assert not differences(name, rows, refusals_are_nan=name in ("inverse", "logdet"))


def functions_of(law):
    names = [f"logdensity.{law}", f"d{law}", f"p{law}", f"q{law}"]
    return names[:1] if law in ("bern", "unif") else names


@pytest.mark.parametrize("law", LAWS)
def test_a_distribution_has_jagss_density_cdf_and_quantiles(law):
    points = COUNTS if DISTRIBUTIONS[f"d{law}"].discrete else X
    for name in functions_of(law):
        rows = product(SHARES if name[0] == "q" else points, *LAWS[law])
        assert not differences(name, rows, rtol=1e-7)


def test_a_hypergeometric_refuses_what_jags_does():
    """Only the density: JAGS's other functions of it crash before they check."""
    assert not differences("logdensity.hyper", product([2], [-1, 5], [3], [4, 9], [0, 2]))


@pytest.mark.parametrize("law", VECTOR_LAWS)
def test_a_distribution_of_vectors_has_jagss_density(law):
    function = JOINT_DENSITIES.get(law) or DISTRIBUTIONS[f"d{law}"].log_density
    assert not differences(f"logdensity.{law}", product(*VECTOR_LAWS[law]), function)


def deviances(relation, data):
    """JAGS's, and the one from jagsflow's reading."""
    make_known(["dic"])
    model = OwnModel(f"model {{ {relation}  spare ~ dnorm(0, 1) }}", data)
    with np.errstate(all="ignore"):
        (factor,) = model.factors.measured
        ours = -2 * factor.log_density.value(model.graph.values).item()
    return in_jags(model.code, data, "deviance"), ours


def usual(law):
    """Valid parameters, as text and as data."""
    values = {
        "bin": [0.3, 9],
        "negbin": [0.3, 2.5],
        "bern": [0.3],
        "unif": [-1, 3],
        "par": [2, 0.1],
    }
    values |= {"hyper": [5, 6, 4, 2], "multi": [V, 6], "dirch": [V]}
    chosen = values.get(law) or [1.5, 2.5, 4][: len(LAWS[law])]
    return ", ".join("abcd"[: len(chosen)]), dict(zip("abcd", chosen, strict=False))


@pytest.mark.parametrize("law", sorted(set(LAWS) - {"bern", "unif", "hyper"}))  # those with T(,)
def test_a_truncated_distribution_has_jagss_density(law):
    names, data = usual(law)
    y = 2 if DISTRIBUTIONS[f"d{law}"].discrete else 0.75
    lowers = ["", 0, 0.25 * y, 0.5 * y, 0.75 * y, 0.5 * y - 1e-12, y]
    for lower, upper in product(lowers, ["", y + 0.2, y + 1 - 1e-12, y + 1, 1e4]):
        relation = f"y ~ d{law}({names}) T({lower}, {upper})"
        assert_allclose(
            *deviances(relation, data | {"y": y}), rtol=1e-7, atol=1e-14, err_msg=relation
        )


@pytest.mark.parametrize("alias", ALIASES)
def test_an_alias_has_jagss_density(alias):
    names, data = usual(ALIASES[alias][1:])
    y = {"ddirich": [0.2, 0.3, 0.5], "dmultinom": [1, 2, 3]}.get(alias, 2)
    assert_allclose(*deviances(f"y ~ {alias}({names})", data | {"y": y}), rtol=1e-9)


@pytest.mark.parametrize("name", PRIORS)
def test_the_prior_of_a_formula_has_jagss_density_up_to_a_constant(name):
    law = name[1:]
    values = list(usual(law)[1].values())
    prior = read_prior("b", f"{name}({', '.join(map(str, values))})", IDENTITY)
    x = np.array([-2, -0.5, 0.05, 0.3, 0.6, 0.9, 2, 7])
    theirs = np.array([called(f"logdensity.{law}", each, *values) for each in x])
    inside = (x > prior.support[0]) & (x < prior.support[1])
    assert (np.isfinite(theirs) == inside).all()
    assert np.ptp(prior.log_kernel(x[inside]) - theirs[inside]) < 1e-10
