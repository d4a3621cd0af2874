import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jagsflow as jf
from jagsflow.jags import library
from jagsflow.jags.engine import Engine
from jagsflow.jags.library import JagsError

CODE = """model {
  for (i in 1:3) { y[i] ~ dnorm(a + b * i, 1) }
  a ~ dnorm(0, 1)
  b ~ dnorm(0, 1)
  for (j in 2:3) { M[1, j] <- a * j }
}"""
SEEDS = [{".RNG.name": "base::Mersenne-Twister", ".RNG.seed": seed} for seed in (1, 2)]


def started(y=(1, 2, 3), **options):
    model = Engine(CODE, {"y": y, "spare": "text"}, 2, **options)
    model.initialize(SEEDS)
    return model


def sampler_modules(model):
    return {name.partition("::")[0] for name, *_ in model.samplers()}


@pytest.mark.parametrize(
    "y",
    [[1, np.nan, 3], [1, None, 3], pd.array([1, pd.NA, 3]), np.ma.masked_equal([1, 9, 3], 9)],
)
def test_every_spelling_of_na_is_an_unobserved_node(y):
    model = started(y)
    draws = model.sample(["y"], 20)["y"]
    assert_array_equal(model.data()["y"], [1, np.nan, 3])
    assert np.isfinite(draws).all() and draws[1].std() > 0.5 and draws[0].std() == 0


def test_shapes_and_undefined_cells():
    model = started()
    assert model.unused == ["spare"]
    assert model.shapes() == {"y": (3,), "a": (1,), "b": (1,), "M": (1, 3)}
    draws = model.sample(["M", "a"], 10, thin=2)
    assert draws["M"].shape == (1, 3, 5, 2)
    assert np.isnan(draws["M"][0, 0]).all()
    assert_array_equal(draws["M"][0, 2], 3 * draws["a"][0])


def test_splitting_a_run_changes_no_draw():
    whole, split, steps = started(), started(), []
    parts = [split.sample(["a"], n, after_chunk=steps.append)["a"] for n in (1, 299, 200)]
    assert_array_equal(np.concatenate(parts, axis=1), whole.sample(["a"], 500)["a"])
    assert sum(steps) == split.iteration == 500


def test_several_kinds_of_monitor_see_the_same_draws():
    found = started().record({"trace": ["a"], "mean": ["a", "b"]}, 50)
    assert_allclose(found["mean"]["a"], found["trace"]["a"].mean(axis=1))
    assert list(found["trace"]) == ["a"]


def test_a_failed_or_interrupted_run_leaves_no_monitor():
    def interrupt(_):
        raise KeyboardInterrupt

    model = started()
    with pytest.raises(JagsError, match="Variable nope not found"):
        model.sample(["a", "nope"], 5)
    with pytest.raises(KeyboardInterrupt):
        model.sample(["a"], 5, after_chunk=interrupt)
    assert model.sample(["a"], 7)["a"].shape == (1, 7, 2)


def test_threads_can_share_a_model():
    model = started()
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: model.sample(["a"], 500)["a"], range(8)))
    expected = started().sample(["a"], 4000)["a"]
    assert_array_equal(np.sort(np.concatenate(parts, axis=1), axis=1), np.sort(expected, axis=1))


def test_modules_of_one_model_reach_no_other():
    assert sampler_modules(started(modules=["glm"])) == {"glm"}
    assert sampler_modules(started()) == {"bugs"}
    library.reload_module("glm")
    try:
        assert sampler_modules(started(modules=[])) == {"bugs"}
        live = started()
    finally:
        library.unload_module("glm")
    assert sampler_modules(live) == {"glm"}
    assert np.isfinite(live.sample(["b"], 10)["b"]).all()


@pytest.mark.parametrize("code", ["model { a ~ dnorm(0, 1) ", "model { a ~ dnorm(\u22121, 1) }"])
def test_syntax_errors_are_jagsflow_errors_that_pickle(code):
    with pytest.raises(JagsError, match="syntax error on line") as caught:
        Engine(code, {})
    copy, _ = pickle.loads(pickle.dumps([caught.value, caught.value.__context__]))
    assert str(copy) == str(caught.value)


def test_bad_module_calls_are_refused():
    with pytest.raises(jf.ModelError, match="Did you mean 'glm'"):
        library.load_module("glmm")
    with pytest.raises(jf.ModelError, match="Every model needs bugs"):
        library.unload_module("bugs")
    with pytest.raises(jf.ModelError, match="Did you mean 'sampler'"):
        library.factories("samplers")


def test_errors_are_still_caught_after_the_user_imports_pyjags():
    script = (
        "from jagsflow.jags.engine import Engine; Engine('model { a ~ dexp(1) }', {});"
        "import pyjags; Engine('model {', {})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "jagsflow.jags.library.JagsError" in done.stderr
