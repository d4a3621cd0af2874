import arviz as az
import numpy as np
import pytest
from scipy.signal import lfilter

from jagsflow.core.chains import to_datatree
from jagsflow.sampling.diagnostics import Diagnostics, diagnose, mcse_mean


@pytest.mark.parametrize(("chains", "length"), [(4, 400), (3, 101), (2, 2000)])
def test_the_estimators_are_arvizs(chains, length):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(chains, length))
    draws = np.stack(
        [
            noise,
            lfilter([1], [1, -0.95], noise),
            lfilter([1], [1, 0.5], noise),
            noise + np.arange(chains)[:, None],
            rng.standard_cauchy((chains, length)),
            rng.poisson(3, (chains, length)),
        ]
    )
    expected = az.summary(to_datatree({"x": draws.transpose(1, 2, 0)}), round_to="none")
    found = vars(diagnose(draws)) | {"mcse_mean": mcse_mean(draws)}
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9, err_msg=name)


def test_a_constant_converges_and_chains_stuck_apart_do_not():
    draws = np.ones((2, 4, 500))
    draws[1, 0] = 2
    assert diagnose(draws).failing.tolist() == [False, True]


def test_each_criterion_alone_fails_a_parameter():
    bulk, tail = np.array([[1000, 1000, 999, 1000], [1000, 1000, 1000, 999]])
    found = Diagnostics(bulk, tail, r_hat=np.array([1.01, 1.011, 1.01, 1.01]))
    assert found.failing.tolist() == [False, True, True, True]
