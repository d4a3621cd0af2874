"""Effects integrated out of a bare density, against the closed form. The data are simulated."""

import numpy as np
from scipy import stats

from jagsflow.tuning.effects import Effects
from jagsflow.tuning.marginal import Marginal


def test_normal_effects_are_integrated_out_and_their_sd_is_found():
    rng = np.random.default_rng(1)
    y = rng.normal(0, 2, 30)

    def heights(u):  # y ~ N(effect, 1), and effect ~ N(0, exp(u[0]))
        return stats.norm.logpdf(y, u[:, 1:]) + stats.norm.logpdf(u[:, 1:], 0, np.exp(u[:, :1]))

    effects = Effects(np.arange(1, 31), heights, lambda u: [np.zeros(1), np.exp(-2 * u[:, :1])])
    marginal = Marginal(lambda u: heights(u).sum(axis=1), 31, [effects], np.zeros(31, bool))
    marginal.climb_with_effects(rng.normal(np.append(0, y), 1, (50, 31)), np.empty((0, 1)), [])
    (mode,), log_sd = marginal.modes, np.linspace(-1, 2, 7)[:, None]
    # A climb ends within a gain of 0.01, which is 0.14 sds.
    assert abs(mode.point[0] - np.log((y**2).mean() - 1) / 2) < 0.14 * abs(mode.root[0, 0])
    exact = stats.norm.logpdf(y, 0, np.sqrt(1 + np.exp(2 * log_sd))).sum(axis=1)
    # Each of the 30 is mapped to 1e-3 by its grid, and the rule is exact for a normal.
    assert np.ptp(marginal(log_sd) - exact) < 0.03


def test_effects_are_integrated_out_where_their_data_s_precision_levels_off():
    rng = np.random.default_rng(1)
    y = rng.normal(0, 1.4, 30)

    def heights(u):  # y ~ N(effect, sqrt(0.25 + exp(u[0])^2)), and effect ~ N(0, 1)
        sd = np.sqrt(0.25 + np.exp(2 * u[:, :1]))
        return stats.norm.logpdf(y, u[:, 1:], sd) + stats.norm.logpdf(u[:, 1:])

    effects = Effects(np.arange(1, 31), heights, lambda u: [np.zeros(1), np.ones(1)])
    marginal = Marginal(
        lambda u: heights(u).sum(axis=1) + u[:, 0], 31, [effects], np.arange(31) < 1
    )
    marginal.climb_with_effects(rng.normal(np.append(0, y), 1, (50, 31)), np.empty((0, 1)), [])
    log_t = np.linspace(-7, 1, 9)[:, None]
    exact = -np.log(1 + 1 / (0.25 + np.exp(2 * log_t))) / 2
    # An error of 0.1 in each of 30 log sds halves the share of proposals that are accepted.
    assert abs(marginal.placed(log_t)[2][:, 1:] - exact).max() < 0.1
