"""The flexible family and cure in NumPy, against SciPy. Their BUGS is in test_densities.py."""

import numpy as np
import pytest
from oracle import FlexibleLaw
from scipy import integrate, stats

from jagsflow.families.catalogue import get_family
from jagsflow.results.distribution import Distribution

SHARES = np.array([1e-6, 0.01, 0.5, 0.99])


def random_model(seed):
    rng = np.random.default_rng(seed)
    knots = rng.normal(0, 3) + rng.uniform(0.2, 1.5, rng.integers(3, 8)).cumsum()
    slopes, eta = rng.uniform(0.4, 3, len(knots) - 1), np.median(knots) + rng.normal()
    p = {f"baseline{k}": np.array(slope) for k, slope in enumerate(slopes, start=1)}
    return knots, slopes, p | {"eta": np.array(eta)}


def area_under(curve, knots):
    ends = [knots[0] - 40, *knots, knots[-1] + 40]
    pieces = zip(ends, ends[1:], strict=False)
    return sum(integrate.quad(lambda y: np.exp(y) * curve(np.exp(y)), *each)[0] for each in pieces)


@pytest.mark.parametrize("seed", range(4))
def test_the_spline_is_scipys_inside_and_outside_its_knots(seed):
    knots, slopes, p = random_model(seed)
    family, law = get_family("flexible", knots=knots), FlexibleLaw(knots, slopes, p["eta"])
    y = np.linspace(knots[0] - 2, knots[-1] + 1, 30)
    assert family.logsf(y, p) == pytest.approx(law.logsf(np.exp(y)))
    assert family.logpdf(y, p) == pytest.approx(law.logpdf(np.exp(y)) + y)
    assert law.logcdf(np.exp(family.quantile(SHARES, p))) == pytest.approx(np.log(SHARES), abs=1e-4)
    mean = area_under(lambda t: np.exp(law.logsf(t)), knots)
    assert family.mean(p) == pytest.approx(mean, rel=2e-3)


def test_equal_slopes_are_a_weibull():
    knots, _, p = random_model(1)
    p |= dict.fromkeys(p.keys() - {"eta"}, np.array(1.7))
    middle, y = np.median(knots), np.linspace(knots[0] - 2, knots[-1] + 1, 9)
    law = stats.weibull_min(1.7, scale=np.exp(middle + (p["eta"] - middle) / 1.7))
    assert get_family("flexible", knots=knots).logsf(y, p) == pytest.approx(law.logsf(np.exp(y)))


@pytest.mark.parametrize("sd", [0.5, 2])
def test_a_frailty_is_integrated_out_of_a_flexible_curve_with_cure(sd):
    knots, slopes, p = random_model(2)
    p = {role: value.reshape(1, 1) for role, value in (p | {"cure": np.array(0.3)}).items()}
    family = get_family("flexible", cure=True, knots=knots)
    values = Distribution.of(family, p, np.full((1, 1), sd**2), np.ones(1))
    eta = np.linspace(-8, 8, 2001) * sd
    law, weights = FlexibleLaw(knots, slopes, p["eta"].item() + eta), stats.norm.pdf(eta / sd)
    surviving = 0.3 + 0.7 * np.average(np.exp(law.logsf(np.exp(values.quantile(0.5)))), 0, weights)
    assert surviving == pytest.approx(0.5, abs=0.002)
    assert values.quantile(0.71) == values.mean() == np.inf
