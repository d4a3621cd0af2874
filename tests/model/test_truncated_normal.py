"""The normal between two bounds, from which hidden values are proposed."""

import numpy as np
import pytest
from scipy import stats

from jagsflow.model.hidden import truncated

SHARES = np.array([0.01, 0.3, 0.5, 0.99])


@pytest.mark.parametrize(("lower", "upper"), [(-np.inf, 1), (2, np.inf), (-1, 0.5), (40, 41)])
def test_quantiles_and_densities_are_scipys(lower, upper):
    law = stats.truncnorm((lower - 0.3) / 2, (upper - 0.3) / 2, 0.3, 2)
    values, logs = truncated.quantile(SHARES, *np.array([lower, upper, 0.3, 2]))
    assert values == pytest.approx(law.ppf(SHARES))
    assert logs == pytest.approx(law.logpdf(values))


@pytest.mark.parametrize("sds", [5e3, 2e4, 1e9, 1e17, 1e90])
def test_a_far_tail_has_the_density_of_an_exponential(sds):
    """Rounding error there would pass for a second mode."""
    _, logs = truncated.quantile(SHARES, *np.array([-np.inf, 0, 2 * sds, 2]))
    assert logs == pytest.approx(np.log(SHARES * sds / 2), abs=1e-5)
