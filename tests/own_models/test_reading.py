"""The grammar, and expressions evaluated against JAGS itself."""

import numpy as np
import pytest
from jags_density import to_bugs
from scipy import stats

from jagsflow.bugs.distributions import DISTRIBUTIONS
from jagsflow.bugs.syntax import parse
from jagsflow.core.errors import ModelError
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError
from jagsflow.own.model import prepare
from jagsflow.own.parsed import OwnModel
from jagsflow.own.text import read_code

DATA = {
    "v": np.array([3.0, 1.0, 2.0]),
    "M": np.array([[2.0, 0.5], [0.5, 1.0]]),
    "A": np.arange(24.0).reshape(2, 3, 4),
}
EXPRESSIONS = """
1 + 2 * 3 - 4 / 8; -2^2; 2^-1 * 4; 2^3^2; 2**3; 1:4 - 1; 2 * 1:3; -1:2; 1. + .5 + 1.0E-1 - -1
1 < 2 && 2 <= 1 || 3 != 4; v[1] == 3; v >= 2; v[v[2] + 1]; v[c(3, 1)]; v[2:3]; v[]; M[, 2]
A[2, , 2:3]; A[, 2, ]; c(A[1, , ], 7); dim(A); length(v); rep(v, 2); rep(v, v); sum(A, v); prod(v)
mean(A); sd(v); max(v, 5); min(M); sort(v); rank(v); order(v); inprod(v, v); t(A[1, , ])
M %*% A[, , 1]; v %*% A[1, , ]; A[, , 1] %*% v; v %*% v; inverse(M); logdet(M); 2 * M / M[1, 2]
round(2.5); round(-2.5); trunc(-1.7); step(0); equals(1, 1); ifelse(0, 1, 2); abs(-2); pow(2, 0.5)
logit(0.2); ilogit(1); probit(0.2); phi(1); cloglog(0.2); icloglog(1); loggam(2.5); logfact(4)
arcsin(0.3) + acosh(2) + tanh(1); exp(1) + log(2) + sqrt(3); interp.lin(1.5, sort(v), v)
pnorm(v, 1, 4); qgamma(0.3, 2, 3); dweib(1, 2, 3); logdensity.pois(2, 3)
"""
PARAMETERS = {
    "dbeta": "2, 3", "dbern": "0.3", "dbin": "0.3, 5", "dnegbin": "0.3, 4", "dunif": "-1, 3",
    "dpar": "2, 0.5", "dhyper": "5, 6, 4, 2",
}  # fmt: skip


def in_jags(code, data, name):
    engine = Engine(code, data)
    engine.initialize([{}])
    return engine.sample([name], 1)[name][..., 0, 0]


def assert_agrees(code, data=DATA):
    graph = OwnModel(code, data).graph
    assert not graph.skipped
    np.testing.assert_allclose(graph.values[graph.cells["a"]], in_jags(code, data, "a"), rtol=1e-9)
    np.testing.assert_equal(in_jags(to_bugs(parse(code)), data, "a"), in_jags(code, data, "a"))


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_an_expression_has_the_value_that_jags_gives_it(expression):
    assert_agrees(f"model {{ a <- {expression} }}")


@pytest.mark.parametrize(
    "name", [name for name, law in DISTRIBUTIONS.items() if not any(law.ranks)]
)
def test_a_distribution_has_scipys_tails(name):
    law = DISTRIBUTIONS[name]
    parameters = PARAMETERS.get(name, ", ".join(["1.5", "2.5", "4"][: len(law.ranks)]))
    values = [np.array([float(each)]) for each in parameters.split(",")]
    points = np.array([-np.inf, -1.5, 0, 0.7, 1, 2, 3.5, 5, 30, np.inf])
    reference = getattr(stats, law.scipy_name)(*law.to_scipy(*values))
    with np.errstate(all="ignore"):
        steps = np.floor(points) if law.discrete else points
        np.testing.assert_allclose(np.exp(law.log_cdf(points, *values)), reference.cdf(steps))
        np.testing.assert_allclose(np.exp(law.log_sf(points, *values)), reference.sf(steps))


@pytest.mark.parametrize(
    "body",
    [
        "for (i in 1:3) { for (j in 1:v[i]) { a[i, j] = i + 10 * j; } }",
        "for (i in 1:3) { a[i] <- sum(v[1:i]) }",
        "for (i in c(1, 3)) { a[i] <- i }  for (i in 1:0) { a[i] <- 0 }",
        "for (t in 2:30) { a[t] <- a[t - 1] * 1.1 }  a[1] <- 1",
        "for (i in 1:2) { a[i, 1:2, 1:2] <- i * M }",
        "log(a[1]) <- 1  logit(a[2]) <- 1  probit(a[3]) <- 1  cloglog(a[4]) <- 1",
        "a <- T[1] /* a * b\n # c */ T[1] <- 2 # T(\n I <- 3",
        "a<-x.y_1< -0.5+2  x.y_1<-1",
    ],
)
def test_a_model_has_the_values_that_jags_gives_it(body):
    assert_agrees(f"model {{ {body} }}")


def test_declarations_and_a_data_block_give_the_sizes():
    code = "var a[3, 2], b; data { n <- v[3] } model { for (i in 1:n) { a[i, ] <- M[i, ] } }"
    assert_agrees(code)


def test_an_unknown_index_selects_by_its_current_value():
    graph = OwnModel("model { k ~ dcat(v)  a <- A[2, k, 2:3] }", DATA).graph
    state = graph.values.copy()
    state[graph.cells["k"]] = 3
    graph.evaluate(state)
    assert state[graph.cells["a"]].tolist() == DATA["A"][1, 2, 1:3].tolist()


@pytest.mark.parametrize("code", ["a <- 1", "model { a <- 1", "model { a ~ dnorm(0, 1) Q(1, ) }"])
def test_what_does_not_parse_is_not_bugs(code):
    assert parse(code) is None
    with pytest.raises(JagsError, match="syntax error"):
        Engine(code, {})


CODE = "model {\n  # µg/L\n  m ~ dnorm(0, 1)\n}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_hard_spaces_make_no_difference(tmp_path, encoding, line_end):
    text = CODE.replace("\n", line_end).replace("m ~ ", "m\xa0~\xa0")
    (tmp_path / "m.bug").write_bytes(text.encode(encoding))
    assert read_code(tmp_path / "m.bug") == read_code(str(tmp_path / "m.bug")) == CODE
    assert read_code("\ufeff" + text) == CODE


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"Cannot read the model file .*absent\.bug"):
        read_code(str(tmp_path / "absent.bug"))


@pytest.mark.parametrize("body", ["for (i in 1:1e12) { a[i] <- 1 }", "a[1e5, 1e5] <- 1"])
def test_a_huge_model_is_refused_before_any_allocation(body):
    with pytest.raises(ModelError, match="the limit is 20,000,000"):
        prepare(f"model {{ {body} }}", chains=1, seed=1)


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "m.bug").write_text("# µ\n" * 300_000, encoding="utf-8")
    with pytest.raises(ModelError, match="longer than the limit"):
        read_code(tmp_path / "m.bug")


def test_what_cannot_be_followed_is_reported_and_still_runs():
    long_sum = " + ".join(["m"] * 2000)
    code = f"model {{\n m ~ dnorm(0, 1)\n s <- {long_sum}\n y ~ dnorm(s, 1) }}"
    program = prepare(code, {"y": 1}, chains=1, seed=1)
    assert program.code == code
    assert "Checks skipped for line 3" in program.notes[-1]
    Engine(program.code, program.data).initialize(program.seeded_inits(1, 1))
