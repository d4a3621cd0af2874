"""What an rjags user expects of the calls, and the traps that rjags leaves open."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jagsflow as jf
from jagsflow import rjags as rj

CODE = """model {
  for (i in 1:3) { y[i] ~ dnorm(mu, 1) }
  mu ~ dnorm(0, 0.01)
  for (j in 2:3) { B[2, j] <- mu * j }
}"""
SLICED = CODE.replace("dnorm(mu, 1)", "dt(mu, 1, 4)")
DATA = {"y": [1, 2, 3]}


def seeded(chain):
    return {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": chain}


def compiled(code=CODE, data=DATA, inits=seeded, n_chains=2, **options):
    return rj.jags_model(code, data, inits, n_chains, **options)


def draws(model):
    return rj.coda_samples(model, "mu", 10).values[:, :, 0]


def test_inits_as_a_dict_a_list_or_a_function():
    def starts(inits):
        return [chain["mu"] for chain in compiled(inits=inits).state()]

    assert starts({"mu": 5}) == [5, 5]
    assert starts([{"mu": 5}, {"mu": 6}]) == [5, 6]
    assert starts(lambda chain: {"mu": 10 * chain}) == [10, 20]
    values = iter([7, 8])
    assert starts(lambda: {"mu": next(values)}) == [7, 8]


@pytest.mark.parametrize("na", [np.nan, None, pd.NA])
def test_na_in_data_and_inits(na):
    model = compiled(data={"y": [1, na, 3]}, inits=lambda chain: seeded(chain) | {"y": [na, 9, na]})
    assert_array_equal(rj.coef(model)["y"], [np.nan, 9, np.nan])
    assert_array_equal(model.data()["y"], [1, np.nan, 3])
    assert np.isfinite(draws(model)).all()


def test_a_path_a_bom_and_a_data_frame(tmp_path):
    path = tmp_path / "model.bug"
    path.write_bytes((CODE + " # µg/L").replace("\n", "\r\n").encode("utf-8-sig"))
    assert_array_equal(draws(compiled(path, pd.DataFrame(DATA))), draws(compiled()))


def test_unused_data_and_inits_warn():
    with pytest.warns(jf.JagsflowWarning, match='Unused variable "site" in data'):
        compiled(data=DATA | {"site": "north"})
    with pytest.warns(
        jf.JagsflowWarning, match="Unused initial value for \"Mu\". Did you mean 'mu'"
    ):
        compiled(inits={"Mu": 1})


@pytest.mark.parametrize("inits", [None, {".RNG.name": "base::Super-Duper"}])
def test_unseeded_chains_all_differ(inits):
    chains = np.concatenate([draws(compiled(inits=inits, n_chains=5)) for _ in range(2)])
    assert len(np.unique(chains, axis=0)) == 10


def test_one_seed_for_all_chains_is_repaired_reproducibly():
    with pytest.warns(jf.JagsflowWarning, match="identical chains, so chain 2, 3"):
        first, again = (draws(compiled(inits=seeded(1), n_chains=3)) for _ in range(2))
    assert_array_equal(first, again)
    assert_array_equal(first[0], draws(compiled())[0])
    assert len(np.unique(first, axis=0)) == 3


def test_one_seed_with_different_values_keeps_rjags_draws_and_warns():
    with pytest.warns(jf.JagsflowWarning, match="Chain 2 has the generator and seed"):
        _, second = draws(compiled(inits=lambda chain: seeded(1) | {"mu": chain}))
    assert_array_equal([second], draws(compiled(inits=seeded(1) | {"mu": 2}, n_chains=1)))


def test_a_saved_state_continues_the_chains():
    model = compiled()
    rj.update(model, 1e2)
    assert_array_equal(draws(compiled(inits=model.state(internal=True))), draws(model))


@pytest.mark.parametrize("factory", ["base::BaseRNG", "lecuyer::RngStream"])
def test_parallel_seeds_can_be_inits(factory):
    rj.load_module("lecuyer")
    seeds = rj.parallel_seeds(factory, 5)
    first, again = (draws(compiled(inits=seeds, n_chains=5)) for _ in range(2))
    assert_array_equal(first, again)
    assert len(np.unique(first, axis=0)) == 5


def test_adapt_runs_only_while_the_model_adapts():
    model = compiled(SLICED, n_adapt=0)
    assert (rj.adapt(model, 5), model.iter()) == (False, 5)
    assert (rj.adapt(model, 95, end_adaptation=True), model.iter()) == (True, 100)
    assert (rj.adapt(model, 5), model.iter()) == (True, 100)


def test_set_factory_changes_new_models():
    def sampler():
        return rj.list_samplers(compiled())

    rj.set_factory("bugs::Conjugate", "sampler", False)
    try:
        assert not rj.list_factories("sampler").set_index("factory")["status"]["bugs::Conjugate"]
        assert sampler() == [("base::RealSlicer", ["mu"])]
    finally:
        rj.set_factory("bugs::Conjugate", "sampler", True)
    assert sampler() == [("bugs::ConjugateNormal", ["mu"])]


def test_the_last_module_loaded_ranks_first():
    for first, last in [("glm", "mix"), ("mix", "glm")]:
        rj.load_module(first)
        rj.load_module(last)
        assert rj.list_factories("sampler")["factory"][0].startswith(last)
        rj.unload_module(first)
        rj.unload_module(last)
    with pytest.warns(jf.JagsflowWarning, match="glm is not loaded"):
        rj.unload_module("glm")


def test_undefined_cells_and_empty_indices():
    model = compiled()
    assert rj.coda_samples(model, "B", 2).varnames == ["B[2,2]", "B[2,3]"]
    assert rj.coda_samples(model, "B[2, ]", 2, na_rm=False).varnames == [
        "B[2,1]",
        "B[2,2]",
        "B[2,3]",
    ]
    assert list(rj.jags_samples(model, "mu", 2, force_list=True)) == ["trace"]


def test_an_unknown_monitor_among_others_warns():
    with pytest.warns(jf.JagsflowWarning, match="Cannot monitor b.*Did you mean 'B'"):
        assert rj.coda_samples(compiled(), ["b", "mu", "mu"], 2).varnames == ["mu"]


def test_draws_that_are_not_numbers_warn():
    with pytest.warns(jf.JagsflowWarning, match="mu.*(NaN|not finite)"):
        rj.coda_samples(compiled(data={"y": [1, 2, np.inf]}, check=False), "mu", 5)


def test_data_files(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("list(M = structure(.Data = c(1, 2, 3, 4), .Dim = c(2, 2)))")
    assert_array_equal(rj.read_bugsdata(path)["M"], [[1, 2], [3, 4]])
    assert_array_equal(rj.read_jagsdata(path)["M"], [[1, 3], [2, 4]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inits": [{}]}, "1 set of values for 2 chains.*n_chains=1"),
        ({"inits": lambda: [1]}, "returns a dict"),
        ({"inits": {".RNG.seed": 1}}, "needs the name of one generator"),
        ({"inits": seeded(0.5)}, ".RNG.seed must be a whole number"),
        ({"inits": {".RNG.name": "base::Twister"}}, "base::Twister"),
        ({"n_chains": 10**6}, "n_chains must be a whole number from 1 to 256"),
        ({"n_adapt": -1}, "n_adapt must be"),
        ({"data": "data.R"}, "read_jagsdata"),
        ({"data": {"y": ["1", "2", "3"]}}, "numbers only"),
        ({"code": CODE.replace("dnorm(0,", "dnrom(0,")}, "dnrom"),
    ],
)
def test_bad_models_are_refused(options, message):
    with pytest.raises(jf.JagsflowError, match=message):
        compiled(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: rj.update(m, 0), "n_iter must be"),
        (lambda m: rj.coda_samples(m, "mu", 3, thin=5), "n_iter must be a whole number from 5"),
        (lambda m: rj.coda_samples(m, "mu", 10**9), "Raise thin"),
        (lambda m: rj.coda_samples(m, [], 5), "list of strings"),
        (lambda m: rj.coda_samples(m, "sigma", 5), "no such variable"),
        (lambda m: rj.coda_samples(m, "B[3,1]", 5), r"subset of B\[1:2,1:3\]"),
        (lambda m: rj.coda_samples(m, "y[0:1]", 5), r"subset of y\[1:3\]"),
        (lambda m: rj.coda_samples(m, "B[1]", 5), "subset of B"),
        (lambda m: rj.coda_samples(m, "y[c(1,2)]", 5), "subset such as"),
        (lambda m: rj.coda_samples(m, "pD", 5), "Use dic_samples"),
        (lambda m: rj.jags_samples(m, "mu", 5, type=["mean", "trace"]), "one type"),
        (lambda m: rj.dic_samples(m, 5, type="PD"), "Did you mean 'pD'"),
        (lambda m: rj.dic_samples(compiled(n_chains=1), 5), "two chains"),
        (lambda m: rj.coef(m, 0), "chain must be a whole number from 1 to 2"),
        (lambda m: rj.set_factory("glm::Generic", "sampler", False), "load_module"),
        (lambda m: rj.parallel_seeds("lecuyer::RngStream", 2), "load_module"),
        (pickle.dumps, "cannot be copied or pickled"),
    ],
)
def test_bad_calls_are_refused_and_leave_the_chains_alone(call, message):
    model = compiled()
    with pytest.raises(jf.ModelError, match=message):
        call(model)
    assert_array_equal(draws(model), draws(compiled()))
