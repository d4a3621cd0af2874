"""rjags's own draws, to the last bit."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jagsflow import rjags as rj
from jagsflow.jags.engine import Engine

ROOT = Path(__file__).parents[2]
CASES = json.loads((ROOT / "tests/reference/rjags_draws.json").read_text())
del CASES["versions"]
CLASSIC = json.loads((ROOT / "tests/reference/rjags_classic.json").read_text())


def run(name):
    case = CASES[name]
    for module in case["modules"]:
        rj.load_module(module)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = rj.jags_model(
            case["code"], case["data"], case["inits"], len(case["inits"]), case["n_adapt"]
        )
        rj.update(model, case["burn_in"])
        samples = rj.coda_samples(model, case["monitor"], case["n_iter"], case["thin"])
    expected = ["Adaptation incomplete"] * case["incomplete"]
    assert [str(warning.message).split(".")[0] for warning in caught] == expected
    return model, samples, case


def assert_same_array(found, expected):
    cells = np.array(expected["by_column"], dtype=float)
    assert_array_equal(found, cells.reshape(expected["dim"], order="F"), strict=True)


@pytest.mark.parametrize("name", CASES)
def test_draws_are_identical(name):
    model, samples, case = run(name)
    assert samples.varnames == case["varnames"]
    assert_array_equal(samples.values.ravel(), case["draws"])
    assert [samples.start, samples.end, samples.thin] == case["mcpar"]
    assert model.iter() == case["iter"]
    assert [sampler for sampler, _ in rj.list_samplers(model)] == case["samplers"]
    assert rj.variable_names(model) == case["variables"]


def test_coef():
    model, _, case = run("slice")
    assert rj.coef(model, chain=2) == {name: value for name, (value,) in case["extra"].items()}


def test_jags_samples():
    model, _, case = run("matrices")
    trace = rj.jags_samples(model, ["one", "B", "B[2,2:3]", "B[1,1]"], 4, 2)
    kinds = rj.jags_samples(model, ["B", "one"], 10, type=["mean", "variance"])
    assert list(trace) == list(case["extra"]["trace"])
    for name, expected in case["extra"]["trace"].items():
        assert_same_array(trace[name], expected)
    assert_same_array(kinds["mean"]["B"], case["extra"]["kinds"]["mean"]["B"])
    assert_same_array(kinds["variance"]["one"], case["extra"]["kinds"]["variance"]["one"])


def test_dic_samples():
    model, _, case = run("deviance")
    expected = case["extra"]
    found = {"pD": rj.dic_samples(model, 103, 5), "popt": rj.dic_samples(model, 100, type="popt")}
    for kind, dic in found.items():
        assert_array_equal(dic.deviance, expected[kind]["deviance"])
        assert_array_equal(dic.penalty, expected[kind]["penalty"])
    difference = found["pD"] - rj.dic_samples(model, 100)
    assert_allclose(difference.values, expected["difference"], rtol=1e-12)
    assert f"{found['pD']}\n{difference}".split() == " ".join(expected["printed"]).split()
    assert model.iter() == expected["iter"]


def test_a_module_that_another_fit_loaded_stays_out_until_asked_for():
    case = CASES["glm_linear"]
    Engine(case["code"], case["data"], modules=["glm"]).initialize([{}])
    assert rj.list_modules() == ["basemod", "bugs"]
    assert not rj.list_factories("sampler")["factory"].str.startswith("glm").any()
    for name in ("conjugate", "glm_linear"):
        assert_array_equal(run(name)[1].values.ravel(), CASES[name]["draws"])
    assert rj.list_modules() == ["basemod", "bugs", "glm"]


@pytest.mark.parametrize("length", ["short", pytest.param("full", marks=pytest.mark.slow)])
def test_the_classic_left_censored_example(length):
    expected = CLASSIC[length]
    N = 10_000
    x = np.full(N, np.nan)
    x[np.array(CLASSIC["measured_rows"]) - 1] = CLASSIC["measured"]
    LOD = np.full(N, np.log(29))
    isAboveLOD = x > LOD

    bugsData = {"N": N, "x": x, "LOD": LOD, "isAboveLOD": isAboveLOD}
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": 35202}
    bugsInits = [{"lambda": 1, "x": np.where(isAboveLOD, np.nan, LOD / 2), **generator}]
    model = rj.jags_model(CLASSIC["code"], data=bugsData, inits=bugsInits, quiet=True)
    rj.update(model, expected["burn_in"])
    samples = rj.coda_samples(model, "lambda", n_iter=expected["n_iter"])

    assert_array_equal(samples[0]["lambda"].iloc[-10:], expected["last"])
    assert_allclose(rj.summary(samples).statistics.iloc[0], expected["statistics"], rtol=1e-9)
    assert_allclose(rj.summary(samples).quantiles.iloc[0], expected["quantiles"], rtol=1e-9)


def test_the_python_on_the_docs_page_matches_its_r(tmp_path, monkeypatch, capsys):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/rjags.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("model.bug").write_text(dict(blocks)["bugs"])
    names = {}
    exec("".join(text for language, text in blocks if language == "python"), names)
    samples, expected = names["samples"], CLASSIC["documented"]
    assert_array_equal(samples[1]["lambda"].iloc[-10:], expected["last"])
    assert_allclose(rj.summary(samples).statistics.iloc[0], expected["statistics"], rtol=1e-9)
    assert dict(blocks)["text"] in capsys.readouterr().out
